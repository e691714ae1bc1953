package scrape

import (
	"math"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// addAnswer takes a nil answer for a query that has failed.
func (s *samples) addAnswer(request *treelinev1.QueryRequest, a *treelinev1.Answer) {
	gaugeOf := func(name, help string, value float64, with labels) {
		with["metric"], with["zone"] = request.GetMetric(), request.GetZone()
		s.gauge("answer_"+name, help, value, with)
	}
	gauge := func(name, help string, value float64) { gaugeOf(name, help, value, labels{}) }
	gauge("up", "Whether the node had an answer for this metric and zone.", oneIf(a != nil))
	if a == nil {
		return
	}
	c := a.GetCoverage()
	gauge("tick_timestamp_seconds", "The end of the answer's window.", float64(a.GetTime().GetSeconds()))
	gauge("window_seconds", "The length of the answer's window.", float64(a.GetWindowS()))
	gauge("covered_sites", "The sites that the answer includes.", float64(c.GetSites()))
	gauge("expected_sites", "The sites that ought to report.", float64(c.GetExpected()))
	gauge("dormant_sites", "Sites outside the contexts in which the metric runs.", float64(c.GetDormant()))
	if api.Unit(a, "severity") == aggregate.Severity {
		gauge("unjudged_sites", "Sites that have no verdict, and are neither covered nor expected.", float64(c.GetUnjudged()))
	}
	for _, v := range api.Columns(a) {
		if v.GetUnit() != "" {
			gaugeOf("unit_info", "1, with the unit of a value.", 1, labels{"value": v.GetName(), "unit": v.GetUnit()})
		}
	}
	if c.GetSites()+c.GetDormant() > 0 {
		gauge("warming_sites", "Sites whose window is not full yet, or that may be dormant wrongly.", float64(c.GetWarming()))
	}
	if c.GetSites() == 0 {
		return
	}
	for _, in := range c.GetContexts() {
		gaugeOf("context_sites", "Covered sites at which a context with a tolerance of its own holds.",
			float64(in.GetSites()), labels{"context": in.GetContext()})
	}
	gauge("within_tolerance", "Whether every range is as narrow as the metric's spec asks.", oneIf(a.GetWithinTolerance()))
	addDoubts(a, gaugeOf)
	gauge("sampled_sites", "Covered sites whose counts are scaled up from samples.", float64(c.GetSampled()))
	gauge("overlong_sites", "Covered sites with flow records that span more than the window.", float64(c.GetOverlong()))
	gauge("late_packets", "Packets in the window that belonged to an earlier tick.", float64(c.GetLatePackets()))
	gauge("dropped_packets", "Packets of the window that were lost before they were counted.",
		float64(c.GetDroppedPackets()))
	if a.Floor != nil {
		gauge("floor", "The most that any key outside treeline_answer_key can be.", float64(a.GetFloor()))
	}

	bounds := func(name, help string, r *treelinev1.Range, with labels) {
		if r == nil {
			return
		}
		for bound, value := range map[string]float64{"lo": r.GetLo(), "hi": r.GetHi()} {
			with["bound"] = bound
			gaugeOf(name, help, value, with)
		}
	}
	for _, v := range a.GetValues() {
		bounds("value", "The bounds of a value, over the window and the covered sites.",
			v.GetRange(), labels{"value": v.GetName()})
		addRate(api.Pace(a, v), v, gaugeOf)
	}
	for _, k := range a.GetTop() {
		r := &treelinev1.Range{Lo: float64(k.GetLo()), Hi: float64(k.GetHi())}
		bounds("key", "The bounds of one of the largest keys, over the window and the covered sites.",
			r, labels{"key": k.GetKey()})
	}
	for _, d := range a.GetDistributions() {
		for _, v := range d.GetValues() {
			bounds("key_value", "The bounds of a value of one key of a distribution or a ratio.",
				v.GetRange(), labels{"key": d.GetKey(), "value": v.GetName()})
		}
	}
}

// An answerGauge adds a series about one answer.
type answerGauge func(name, help string, value float64, with labels)

// addRate leaves out the upper bound of a window that is not full.
func addRate(pace aggregate.Pace, v *treelinev1.Value, gauge answerGauge) {
	if !pace.HasRate() || v.GetRange() == nil {
		return
	}
	lo, hi := pace.Rate(v.GetRange().GetLo(), v.GetRange().GetHi())
	for bound, rate := range map[string]float64{"lo": lo, "hi": hi} {
		if !math.IsInf(rate, 1) {
			gauge("rate", "The bounds of a value's mean rate over the window.", rate,
				labels{"value": v.GetName(), "unit": string(pace.Unit), "bound": bound})
		}
	}
}

// addDoubts says how surely an answer's ranges hold, and what widens them.
func addDoubts(a *treelinev1.Answer, gauge answerGauge) {
	if a.Confidence == nil {
		return
	}
	gauge("certain", "Whether the ranges rest on no sample, and on no exporter that lags.",
		oneIf(api.Certain(a)), labels{})
	gauge("confidence", "The least chance that a range holds the traffic.", a.GetConfidence(), labels{})
	gauge("lag_seconds", "The most by which a packet is counted after it passed.",
		float64(a.GetCoverage().GetLagS()), labels{})
	causes := []aggregate.Cause{aggregate.ByBudget, aggregate.BySampling, aggregate.ByLoss, aggregate.ByOverlap}
	for _, cause := range causes {
		widens := slices.Contains(a.GetWideBy(), string(cause))
		gauge("wide_by", "Whether a cause widens the ranges.", oneIf(widens), labels{"cause": string(cause)})
	}
	for _, site := range a.GetOverlapping() {
		gauge("overlapping_info", "1, with a site that sees the same flows as another.", 1, labels{"site": site})
	}
}
