package web_test

import (
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node"
)

// TestPage shares one browser, which is slow to start.
func TestPage(t *testing.T) {
	b := newBrowser(t)
	run := func(name string, test func(*testing.T, *browser)) {
		t.Run(name, func(t *testing.T) {
			b.t = t
			test(t, b)
		})
	}
	run("shows the zone, and never a partial answer as a whole one", testOverview)
	run("drills down by keyboard", testKeyboard)
	run("lists events, newest first", testEvents)
	run("never lets silence pass for calm", testSilence)
	run("says what contexts have done to an answer", testContexts)
	run("looks back", testHistory)
	run("stays at a time, in a link", testStaying)
	run("holds no connection while hidden, and catches up", testCatchingUp)
	run("keeps the figures under a resting mouse", testRestingMouse)
	run("goes back to the present", testGoingBack)
	run("has a headline that agrees with its coverage", testHeadline)
	run("names the sites that a sign lacks", testPartialSign)
	run("says what widens an answer", testDoubts)
	run("shows in and out once they are known", testDirections)
	run("moves nothing when a banner shows", testStillness)
	run("cuts no number on a phone", testPhone)
	run("fits a phone, in dark and light", testLooks)
	run("rounds outward and leaves gaps", testFigures)
	run("draws a question's gaps, and quotes its command", testBreakdown)
	run("explores a moment or a stretch of any chart", testMoments)
	run("shows a question's progress, and cancels it", testProgress)
	run("shows raised areas on a phone's first screen, and why at a click", testAreas)
	run("leads from a flood to its incident, and on to what changed", testIncidents)
	run("draws a peak between two points, and stays at it", testPeaks)
	run("thins a long chart, and keeps its extremes", testThinning)
	run("asks for a token", testToken)
	run("with real nodes", testCluster)
}

func testDirections(t *testing.T, b *browser) {
	s := newStage(t)
	b.visit(s.URL)
	b.awaitText("#signs", "Retransmissions")
	b.await(`"cards: " + document.querySelectorAll("#signs .card").length`, "cards: 4")
	s.isServed.Store(true)
	b.awaitText(`#signs [data-key="In"]`, "800 to 810 kbit/s")
	b.awaitText(`#signs [data-key="Out"]`, "0 to 500 bit/s")
}

func testOverview(t *testing.T, b *browser) {
	s := newStage(t)
	b.visit(s.URL)
	b.awaitText("#verdict", "west/a is congested 3 of 3 sites")
	b.awaitText("#notices", "Congested west/a RTT 812 ms, against 41.0 ms in calm time")
	b.awaitText("#sites", "west 1 congested, 1 normal")
	b.awaitText("#signs", "Traffic 0.98 to 1.02 Mbit/s 1.12 to 1.15 kpps 0.98 to 1.02 MB in 8 s 1.20 Mbit/s 3 of 3 sites")
	b.awaitText("#signs", "Handshake RTT unknown")
	b.awaitText("#metric", markup+" 500 to 505 kbit/s 500 to 505 kB 49.5 to 51.1% No other key is above 1.01 kB (1.01 kbit/s)")
	b.awaitText("#tree", "west west/b 2 of 2 1.60%")
	b.awaitText("#savings", "130 kB saved, or 90.0%")

	s.eastIsDown.Store(true)
	b.awaitText("#notices", "Partial The answer for traffic covers only 2 of 3 sites. Missing: east/c.")
	b.awaitText("#metric", "2 of 3 sites Partial")
	b.awaitText("#notices", "Down east/c Gossip has lost the node.")
	b.await(`document.querySelectorAll("#signs .band.warn").length`, "1")

	b.visit(s.URL + "#metric=" + url.QueryEscape(markup))
	b.awaitText("#metric", "There is no metric “"+markup+"”")
	b.visit(s.URL + "#metric=congested_sites")
	b.awaitText("#metric", "west/a congested 1 site normal")
	b.visit(s.URL + "#metric=own")
	b.awaitText("#metric", "1,200 to 1,234")
	s.end()
	b.awaitText("#trouble", "Not live The node does not answer")
}

func testKeyboard(t *testing.T, b *browser) {
	b.visit(newStage(t).URL)
	b.focus(`.tile[href="#zone=west/b"]`)
	b.awaitText("#savings", "saved") // so the page has been drawn again since
	b.press("Enter")
	b.awaitText("#verdict", "west/b is normal 1 of 1 site")
	b.awaitText("#sites", "Input: "+markup)

	b.focus(`#path a[href="#zone=west"]`)
	b.press("Enter")
	b.awaitText("#verdict", "2 of 2 sites")
	b.focus("#choice")
	b.press("ArrowDown")
	b.await("location.hash", "#zone=west&metric=own")
	b.eval("window.old = true")
	b.call("Page.reload", nil)
	b.await(`"old" in window`, "false") // or the page that is leaving could take the keys
	b.awaitText("#metric", "retransmits 1,200 to 1,234 over 8 s 1,600 2 of 2 sites")

	b.focus("#signs svg")
	b.press("ArrowLeft")
	b.await(`document.querySelectorAll(".cursor").length`, "5")
}

func testHistory(t *testing.T, b *browser) {
	b.visit(newStage(t).URL + "#since=6h")
	b.awaitText("#verdict", "congested")
	b.focus("#since")
	b.press("ArrowDown")
	b.await("location.hash", "#since=24h")
	b.await(`[...document.querySelector("#signs svg").querySelectorAll(".band.warn")].map(band => band.points.length / 2 - 2).join() + "."`, "11,12.")
	b.focus("#signs svg")
	for range 10 {
		b.press("ArrowLeft")
	}
	b.awaitText("#signs", "Traffic 7.00 to 8.00 Mbit/s")
	b.awaitText("#metric", "last night's")
}

func testStaying(t *testing.T, b *browser) {
	s := newStage(t)
	b.visit(s.URL + "#since=24h")
	b.await(`document.querySelectorAll("#signs .band.warn").length > 0`, "true")
	b.tap("#signs svg", 0.25)
	b.awaitText("#past", "The charts and keys are as at")
	b.focus(`.tile[href^="#zone=west/b&since=24h&at="]`)
	b.awaitText("#metric", "last night's")
	b.focus("#signs svg")
	b.press("Escape")
	b.awaitText("#metric", markup)
	b.press("ArrowLeft")
	b.press("Enter")
	b.await("location.hash", "&at=")

	b.visit(s.URL + "#zone=west&at=" + time.Now().Add(-450*time.Minute).In(time.FixedZone("", 9*3600)).Format(time.RFC3339))
	b.awaitText("#signs", "Traffic 7.00 to 8.00 Mbit/s")
	b.focus("#past a")
	b.press("Enter")
	b.awaitText("#signs", "Traffic 0.98 to 1.02 Mbit/s")
}

func testCatchingUp(t *testing.T, b *browser) {
	const hide = `Object.defineProperty(document, "hidden", { value: %t, configurable: true }).dispatchEvent(new Event("visibilitychange"))`
	const charts = 5
	s := newStage(t)
	b.visitAnew(s.URL)
	b.await("document.title", "west/a is congested")
	until(t, "history is read", func() bool { return s.reads.Load() >= charts })

	b.eval(fmt.Sprintf(hide, true))
	until(t, "the watch has ended", func() bool { return s.watches.Load() == 0 })
	b.await(`"<" + document.title + ">"`, "<Treeline>")
	before := s.reads.Load()
	b.eval(fmt.Sprintf(hide, false))
	b.await("document.title", "west/a is congested")
	until(t, "history is read on return", func() bool { return s.reads.Load() >= before+charts })

	before = s.reads.Load()
	s.CloseClientConnections()
	until(t, "history is read after a lost connection", func() bool { return s.reads.Load() >= before+charts })
}

func testLooks(t *testing.T, b *browser) {
	const background = "getComputedStyle(document.body).backgroundColor"
	b.resize(360, 740)
	b.call("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": "dark"}}})
	s := newStage(t)
	s.rules.play("edge", 0, &treelinev1.EventTick{Events: derived("Long", "text", strings.Repeat("w", 1024), "site", "west/a")})
	b.visit(s.URL)
	b.awaitText("#events", "Long west/a")
	b.await(`(list => list.scrollWidth <= list.clientWidth)(document.querySelector("#events"))`, "true")
	b.awaitText("#metric", markup)
	b.awaitText("#tree", "west")
	b.await("document.documentElement.scrollWidth <= innerWidth", "true")
	b.await(`[...document.querySelectorAll(".chart .top")].every(top => top.scrollWidth <= top.clientWidth)`, "true")
	b.await(background, "rgb(14, 19, 21)")
	b.focus("#theme")
	b.press("Enter")
	b.await(background, "rgb(243, 245, 244)")
}

func testFigures(t *testing.T, b *browser) {
	b.visit(newStage(t).URL)
	b.awaitText("#verdict", "congested")
	b.await(`import("./format.js").then(({ span }) => {
		let seed = 1;
		const random = () => (seed = seed * 48271 % 2147483647) / 2147483647;
		const powers = { "%": -2, k: 3, M: 6, G: 9, T: 12 };
		for (let i = 0; i < 2000; i++) {
			const unit = ["count", "bytes", "bit/s", "packets/s", "ms", "ratio", null][i % 7], lo = 10 ** (18 * random() - 6), hi = lo * (1 + random() ** 8);
			const text = span(unit, { lo, hi }), power = powers[text.match(/[%kMGT]/)?.[0]] ?? 0;
			const ends = text.replaceAll(",", "").match(/[\d.]+/g).map(figure => Number(figure + "e" + power));
			if (ends[0] > lo || ends.at(-1) < hi) return [lo, hi, text].join();
		}
		return "all hold";
	})`, "all hold")
	b.await(`Promise.all([import("./series.js"), import("./chart.js")]).then(([{ Series }, { runsOf }]) => {
		const series = new Series();
		for (const [second, sites, hi] of [[0, 2, 1], [5, 2, 1], [15, 2, 1], [20, 2, 1], [20, 2, 1], [25, 2, null], [30, 2, 1], [35, 1, 1]]) {
			series.add({ time: new Date(1000 * second).toISOString(), coverage: { sites, expected: 2, missing: [] }, hi });
		}
		return runsOf(series, { of: ({ hi }) => hi && { lo: 0, hi } }, 0).map(run => run.tone + run.marks.length).join() + ".";
	})`, "good2,good2,good1,warn1.")
	b.await(`import("./series.js").then(({ Series }) => {
		const series = new Series();
		series.setPast([600, 1200].map(second => ({ answer: { time: new Date(1000 * second).toISOString(), second }, after_gap: true })));
		return [400, 590, 650, 900, 1150, 1400].map(second => series.at(1000 * second, 100_000)?.second ?? "gap").join() + ".";
	})`, "gap,600,600,gap,1200,gap.")
}

func testToken(t *testing.T, b *browser) {
	file := filepath.Join(t.TempDir(), "secret")
	ring := must(secret.Create(file))
	n := startNode(t, node.Config{Site: "jp/a", SecretFile: file})

	enter := func(ring secret.Ring, roles ...secret.Roles) {
		b.focus("#token")
		b.call("Input.insertText", object{"text": "\ufeff# the wall's " + must(ring.NewToken(time.Now().Add(time.Hour), "bulk", roles...)).Reveal() + " "})
		b.press("Enter")
	}
	b.visit(fmt.Sprintf("http://%s/#zone=jp", n.HTTPAddress()))
	b.awaitText("#login", "This cluster has a secret")
	b.focus("#token")
	b.call("Input.insertText", object{"text": ring[0].Reveal()})
	b.press("Enter")
	b.awaitText("#refusal", "That is no token")
	b.await("sessionStorage.length", "0")
	b.call("Input.insertText", object{"text": must(ring.NewToken(time.Now().Add(time.Hour), "bulk")).Reveal()[:60]})
	b.press("Enter")
	b.awaitText("#refusal", "Refused: that is no whole token: it is cut short or mistyped; copy it again")
	enter(secret.Ring{secret.New()})
	b.awaitText("#refusal", "the token is of another cluster")
	enter(ring)
	b.awaitText("#signs", "of 1 site")
	b.awaitText("#footer", "Served by jp/a")
	b.awaitText("#events-state", "The rules are done through")
	b.await(`JSON.stringify([location.hash, document.cookie, localStorage.length])`, `["#zone=jp","",0]`)

	b.follow("#modes a:last-child")
	b.awaitText("#login", "treeline token create --role ask")
	b.awaitText("#refusal", "may not ask about kept flows")
	enter(ring, secret.Ask)
	b.awaitText("#ask-reasons", "Nothing kept No site covers any of this period.")
	b.awaitText("#ask-reasons", "at jp/a: ")
	b.await(`document.querySelector("#ask-answer").hidden`, "true")
	admin := must(api.Dial(n.Address().String(), api.WithSecretFile(file)))
	defer admin.Close()
	must(admin.SetMask(t.Context(), &treelinev1.SetMaskRequest{Mask: "24,48"}))
	b.enter("#ask-where", `src == "192.0.2.7"`)
	b.awaitText("#ask-mistake", "which hides it; write 192.0.2.0/24")
}
