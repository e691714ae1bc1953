package web_test

import "testing"

const (
	pastTraffic    = "Traffic 7.00 to 8.00 Mbit/s"
	presentTraffic = "Traffic 0.98 to 1.02 Mbit/s"
)

func testRestingMouse(t *testing.T, b *browser) {
	const figures = `[...document.querySelectorAll("#signs .chart:first-child > p, #metric td.key")].map(e => e.innerText)`
	s := newStage(t)
	b.resize(1280, 900)
	b.visit(s.URL + "#since=24h")
	b.await(`document.querySelectorAll("#signs svg .band.warn").length > 0`, "true")
	b.awaitText("#metric", markup)
	x, y := b.spot("#signs svg", 0.25)
	b.mouse(x, y, "mouseMoved")
	b.awaitText("#signs", pastTraffic)
	b.awaitText("#metric", "last night's")
	pointedAt := b.eval(figures + ".join()")

	// Neither the ticks nor a banner take them away, and a click stays at the same ones.
	s.eastIsDown.Store(true)
	b.throughout(2, figures, pointedAt)
	b.mouse(1, 1, "mouseMoved")
	b.awaitText("#signs", presentTraffic)
	b.mouse(x, y, "mouseMoved", "mousePressed", "mouseReleased")
	b.mouse(1, 1, "mouseMoved")
	b.awaitText("#past", "Back to the present")
	b.await(figures+".join()", pointedAt)
}

func testGoingBack(t *testing.T, b *browser) {
	b.visit(newStage(t).URL + "#since=24h")
	b.await(`document.querySelectorAll("#signs svg .band.warn").length > 0`, "true")
	b.focus("#signs svg")
	for range 10 {
		b.press("ArrowLeft")
	}
	b.awaitText("#past", "The charts and keys are as at")
	b.press("Enter")
	b.awaitText("#past", "Back to the present")
	b.press("ArrowLeft")
	b.awaitText("#signs", pastTraffic)
	b.eval("history.back()")
	b.awaitText("#signs", presentTraffic)
	b.await(`"<" + document.querySelector("#past").innerText + ">"`, "<>")

	b.eval(`location.hash = "since=week"`)
	b.awaitText("#notices", "Bad period The page looks back 15m, since “week” is none of")
}
