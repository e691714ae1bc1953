package web_test

import "testing"

// The old spec ticked each second, and the new one ticks every five.
func TestAChartHoldsOneSpec(t *testing.T) {
	b := newBrowser(t)
	b.visit(newStage(t).URL)
	b.awaitText("#verdict", "congested")
	b.await(`Promise.all([import("./series.js"), import("./chart.js")]).then(([{ Series }, { runsOf }]) => {
		const series = new Series(), answer = (second, spec_hash) => ({ time: new Date(1000 * second).toISOString(), coverage: { sites: 1, expected: 1, missing: [] }, spec_hash });
		series.setPast([{ answer: answer(1, "old") }]);
		for (const second of [2, 3, 4]) series.add(answer(second, "old"));
		for (const second of [5, 10, 15]) series.add(answer(second, "new"));
		return "<" + runsOf(series, { of: () => ({ lo: 0, hi: 1 }) }, 0).map(run => run.marks.map(mark => mark.at / 1000)).join(" | ") + ">";
	})`, "<5,10,15>")
}

// A peak and a dip that share a column with other ticks stay in its band.
func testThinning(_ *testing.T, b *browser) {
	b.await(`import("./chart.js").then(({ thinned }) => {
		const marks = [5, 9, 5, 5, 1, 5, 5, 5].map((lo, at) => ({ at, lo, hi: lo + 1 }));
		return "<" + thinned(marks, 3).map(({ at, lo, hi }) => at + ": " + lo + " to " + hi).join(", ") + ">";
	})`, "<0: 5 to 10, 3: 1 to 6, 6: 5 to 6, 7: 5 to 6>")
}
