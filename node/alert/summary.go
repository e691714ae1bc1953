package alert

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/config/units"
)

// summary is a notice in one line, for a person.
func (r *rule) summary(i judge.Incident) string {
	e, zone := latest(i), r.topic.Zone
	switch {
	case i.Withdrawn && e.Dormant > 0:
		return fmt.Sprintf("%s in %s is dormant: its context has ended at every site", r.topic.Metric, zone)
	case i.Withdrawn && e.Sites > 0:
		return fmt.Sprintf("%s of %s in %s has too little traffic to be listed", i.Key, r.topic.Metric, zone)
	case i.Withdrawn:
		return "its alert was deleted or replaced"
	case r.On == judge.Event:
		return r.eventSummary(i)
	case r.On == judge.Flood:
		return floodSummary(i)
	case r.On == judge.Coverage:
		return fmt.Sprintf("%s in %s lacks %d of %d sites", r.topic.Metric, zone, e.Expected-e.Sites, e.Expected)
	case r.On == judge.Congestion:
		return stateSummary(i.Key, int(max(0, min(e.Hi, 2))))
	}
	subject := fmt.Sprintf("%s of %s in %s", cmp.Or(i.Key, r.Value), r.topic.Metric, zone)
	if i.Key != "" && r.Value != "" {
		subject = fmt.Sprintf("%s of %s for %s in %s", r.Value, r.topic.Metric, i.Key, zone)
	}
	return fmt.Sprintf("%s is %s%s (%s)%s", subject, r.valueText(e), r.verdict(e), basisText(e), r.advice(i))
}

// stateSummary calls no area normal: one that is not listed may be too quiet to judge.
func stateSummary(key string, severity int) string {
	site, area := aggregate.SplitAreaKey(key)
	if area == "" {
		return key + " is " + []string{"normal", "in warning", "congested"}[severity]
	}
	return fmt.Sprintf("%s at %s is %s", area, site, []string{"no longer raised", "in warning", "congested"}[severity])
}

// valueText gives the range in the terms of the limit. A total has its rate beside it.
func (r *rule) valueText(e *judge.Evidence) string {
	unit := r.unit(e)
	total := amount(unit, e.Lo, math.Round)
	if e.Hi == judge.Unbounded {
		return total + " or more"
	}
	if e.Hi > e.Lo {
		total = amount(unit, e.Lo, math.Floor) + " to " + amount(unit, e.Hi, math.Ceil)
	}
	switch {
	case !e.Pace.HasRate():
		return total
	case r.IsRate():
		return rateText(e)
	}
	return total + " (" + rateText(e) + ")"
}

func rateText(e *judge.Evidence) string {
	lo, hi := e.Pace.Rate(e.Lo, e.Hi)
	from := units.Amount{Number: fourFigures(lo, math.Floor), Unit: string(e.Pace.Unit)}
	switch {
	case e.Pace.Warming:
		return from.String() + " or more"
	case lo == hi:
		return units.Amount{Number: lo, Unit: from.Unit}.String()
	}
	return fmt.Sprintf("%v to %v", from, units.Amount{Number: fourFigures(hi, math.Ceil), Unit: from.Unit})
}

// fourFigures rounds a large number.
func fourFigures(x float64, round func(float64) float64) float64 {
	if x < 1e4 {
		return x
	}
	step := math.Pow10(int(math.Log10(x)) - 3)
	return round(x/step) * step
}

// verdict holds the range against the limit. It is empty for evidence from before the limit became a rate.
func (r *rule) verdict(e *judge.Evidence) string {
	if r.IsRate() && !e.Pace.HasRate() {
		return ""
	}
	word, limit := "not", amount(r.unit(e), r.Limit, math.Round)
	if r.IsRate() {
		limit = units.Amount{Number: r.Limit, Unit: string(r.Unit)}.String()
	}
	certainly, possibly := r.past(e)
	if certainly && (!r.Under || !e.Pace.Warming) { // what a site has not seen may make up the rest
		word = "certainly"
	} else if possibly {
		word = "possibly"
	}
	return fmt.Sprintf(", %s %s %s", word, r.side(), limit)
}

// past is the condition's Past for stored evidence.
func (r *rule) past(e *judge.Evidence) (certainly, possibly bool) {
	c := r.InTotals(e.Pace)
	c.Banded = e.Banded
	return c.Past(e.Range)
}

// basisText is the coverage, and what else there is to say: "3 of 3 sites, 99.9% confidence, wide by sampling".
func basisText(e *judge.Evidence) string {
	text, b := fmt.Sprintf("%d of %d sites", e.Sites, e.Expected), e.Basis
	if b == nil {
		return text
	}
	if b.Confidence < 1 {
		text += ", " + units.FormatPercent(b.Confidence) + " confidence"
	}
	if b.Lag > 0 {
		text += fmt.Sprintf(", %d s lag", b.Lag)
	}
	if doubts := doubtsOf(b); len(doubts) > 0 {
		text += ", wide by " + strings.Join(doubts, " and ")
	}
	return text
}

// doubtsOf leaves out the budget, which widens nearly every range.
func doubtsOf(b *judge.Basis) []string {
	isBudget := func(cause string) bool { return cause == string(aggregate.ByBudget) }
	return slices.DeleteFunc(api.Strings[string](b.Causes), isBudget)
}

// advice says what to do about a range that is too wide for its limit.
func (r *rule) advice(i judge.Incident) string {
	e, text := latest(i), ""
	if e.Basis == nil {
		return ""
	}
	certainly, possibly := r.past(e)
	switch {
	case certainly || !possibly:
	case !i.Firing():
		text = "; it is no longer listed, and the samples cannot tell smaller keys apart"
	case i.Key == judge.Others && slices.Contains(e.Basis.Causes, aggregate.BySampling):
		text = "; the samples cannot tell keys of this size apart, so raise the limit or sample more"
	}
	if sites := api.Strings[string](e.Basis.Overlapping); len(sites) > 0 {
		text += fmt.Sprintf(`; %s see the same flows, and "treeline serves" narrows the range`, strings.Join(sites, ", "))
	}
	return text
}

// unit is that of the evidence. A stored incident may have none.
func (r *rule) unit(e *judge.Evidence) aggregate.Unit {
	if r.Share {
		return aggregate.Fraction
	}
	return e.Unit
}

// amount keeps every digit, so that a range can be held against its limit. It
// rounds to four decimals, in the direction that keeps a range true.
func amount(unit aggregate.Unit, x float64, round func(float64) float64) string {
	const decimals = 1e4
	sign := ""
	switch unit {
	case "", aggregate.Count, aggregate.Severity:
	case aggregate.Fraction:
		x, sign = 100*x, "%"
	default:
		sign = " " + string(unit)
	}
	if x != math.Trunc(x) {
		x = round(x*decimals) / decimals
	}
	return strconv.FormatFloat(x, 'f', -1, 64) + sign
}
