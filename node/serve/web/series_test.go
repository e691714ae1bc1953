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
