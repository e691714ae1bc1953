package web_test

import (
	"fmt"
	"testing"
)

// The roster and the answers come apart while a node starts or is cut off.
func testHeadline(t *testing.T, b *browser) {
	const verdict = `document.querySelector("#verdict").innerText.replace(/\s+/g, " ")`
	s := newStage(t)
	s.isCalm.Store(true)
	s.down.Store(&[]string{"east/c", "west/a", "west/b"})
	b.visit(s.URL)
	b.awaitText("#verdict", "All 3 sites are normal 3 of 3 sites")

	s = newStage(t)
	s.isCalm.Store(true)
	b.visit(s.URL)
	b.awaitText("#verdict", "All 3 sites are normal 3 of 3 sites")
	s.uncovered.Store(&[]string{"west/a", "west/b"})
	b.throughout(2, fmt.Sprintf(`/3 of 3/.test(%s) !== /2 sites are missing 1 of 3/.test(%[1]s)`, verdict), "true")
	b.awaitText("#verdict", "2 sites are missing 1 of 3 sites")
}

func testDoubts(t *testing.T, b *browser) {
	s := newStage(t)
	s.isCalm.Store(true)
	s.isDoubtful.Store(true)
	b.resize(390, 844)
	b.visit(s.URL)
	b.awaitText("#verdict", "3 of 3 sites Overlap Sampled 60 s lag 99.9% confidence")
	b.awaitText("#notices", "west/a, "+markup+" see the same flows. “treeline serves” narrows the ranges.")
	b.awaitText("#metric", "500 to 505 kbit/s")
	b.eval(`document.querySelector("#metric").scrollIntoView()`)
	b.awaitUncut("#metric", "500 to 505 kbit/s")
	s.isWarming.Store(true)
	b.awaitText("#signs", "Traffic 989 kbit/s or more")
}

func testPartialSign(t *testing.T, b *browser) {
	s := newStage(t)
	b.resize(1280, 900)
	s.uncovered.Store(&[]string{"west/b"})
	b.visit(s.URL)
	b.awaitUncut("#signs .chart:last-child", "Missing: west/b")
	b.awaitUncut("#metric", "Missing: west/b")
	b.await(`Promise.all([import("./series.js"), import("./chart.js")]).then(([{ Series }, { runsOf }]) => {
		const series = new Series();
		for (const [second, site] of [..."aabba"].entries()) {
			series.add({ time: new Date(1000 * second).toISOString(), coverage: { sites: 2, expected: 3, missing: [site] } });
		}
		return "<" + runsOf(series, { of: () => ({ lo: 0, hi: 1 }) }, 0).map(run => run.marks.length) + ">";
	})`, "<2,2,1>")
}

func testStillness(t *testing.T, b *browser) {
	const tops = `[...document.querySelectorAll("#signs svg, .tile, .card, #metric table, #events-reach")].map(e => e.getBoundingClientRect().top)`
	for _, width := range []int{1280, 390} {
		s := newStage(t)
		s.isCalm.Store(true)
		s.rules.install(installed("edge", nil))
		b.resize(width, 844)
		b.visit(s.URL)
		b.awaitText("#notices", "Whole")
		b.awaitText("#metric", markup)
		b.awaitText("#savings", "saved")
		b.awaitText("#tree", "west")
		before := b.eval(tops + ".join()")

		s.isCalm.Store(false)
		s.eastIsDown.Store(true)
		b.awaitText("#notices", "Congested")
		b.awaitText("#notices", "Partial")
		b.awaitText("#signs", "Missing: east/c")
		b.awaitText("#metric", "Missing: east/c")
		b.await(tops+".join()", before)
		s.end()
		b.awaitText("#trouble", "Not live")
		b.await(tops+".join()", before)
	}
}

func testPhone(t *testing.T, b *browser) {
	s := newStage(t)
	b.resize(390, 664)
	for _, zone := range []string{"/", "west/a"} {
		b.visit(s.URL + "#zone=" + zone)
		b.awaitUncut("#notices", "west/a")
		b.awaitUncut("#notices", "RTT 812 ms, against 41.0 ms in calm time; Retransmissions 13.1%, against 1.02%")
	}
	b.awaitText("#sites", "82,000")
	b.awaitText("#tree", "west")
	b.eval(`document.querySelector("#sites").scrollIntoView()`)
	b.awaitUncut("#sites", "82,000")
	b.await(`[...document.querySelectorAll("table, .scrolls, .card")].some(e => e.scrollWidth > e.clientWidth)`, "false")
}
