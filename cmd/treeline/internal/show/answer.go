package show

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// Answer writes an answer in full. Its caveats come before its numbers.
func Answer(a *treelinev1.Answer, now time.Time) string { return AnswerIn(AsGiven, a, now) }

// AnswerIn is Answer with the values in another notation.
func AnswerIn(in Notation, a *treelinev1.Answer, now time.Time) string {
	var text strings.Builder
	text.WriteString(heading(a, now))
	switch {
	case a.GetCoverage().GetSites() == 0:
	case ListsFloods(a):
		text.WriteString("\n" + risesText(a))
	case listsStates(a):
		text.WriteString("\n" + statesText(a))
	case len(a.GetDistributions()) > 0:
		text.WriteString("\n" + valueTable(in, a) + "\n" + distributionTable(in, a))
	case a.GetKeyed():
		text.WriteString("\n" + valueTable(in, a) + "\n" + KeyTable(in, a, math.MaxInt))
	default:
		text.WriteString("\n" + valueTable(in, a))
	}
	return text.String()
}

// heading says what an answer is of, and has its caveats.
func heading(a *treelinev1.Answer, now time.Time) string {
	var text strings.Builder
	metric, zone := Bold.Render(a.GetMetric()), Bold.Render(a.GetZone())
	fmt.Fprintf(&text, "%s in %s, over the %d s to %s\n", metric, zone, a.GetWindowS(), TickText(a))
	source := coverageText(a.GetCoverage())
	if a.Host != nil {
		source += ", computed at " + a.GetHost()
	}
	if confidence := confidenceText(a); confidence != "" {
		source += ", with " + confidence
	}
	text.WriteString(Faint.Render(source) + "\n" + CaveatLines(a, now) + contextLines(a))
	return text.String()
}

// AnswerLine writes an answer on one line.
func AnswerLine(a *treelinev1.Answer, now time.Time) string {
	return Faint.Render(TickText(a)) + "  " + AnswerSummary(a, now)
}

// AnswerSummary is an answer's coverage and figures, for one line.
func AnswerSummary(a *treelinev1.Answer, now time.Time) string {
	return CoverageMarks(a, now) + "  " + strings.Join(AnswerFigures(a), "  ")
}

// AnswerFigures is an answer's values and first keys, for one line.
func AnswerFigures(a *treelinev1.Answer) []string {
	if a.GetCoverage().GetSites() == 0 {
		return []string{Absent}
	}
	if ListsFloods(a) {
		return floodFigures(a)
	}
	var parts []string
	if listsStates(a) {
		for _, k := range a.GetTop() {
			parts = append(parts, k.GetKey()+" "+StyledState(SeverityState(k.GetHi())))
		}
		return append(parts, OtherStates(a))
	}
	for _, v := range a.GetValues() {
		parts = append(parts, Bold.Render(v.GetName())+" "+beside(valueText(v), ValueRate(a, v)))
	}
	for _, d := range a.GetDistributions() {
		parts = append(parts, Bold.Render(d.GetKey()))
		for _, v := range d.GetValues() {
			parts[len(parts)-1] += " " + v.GetName() + " " + valueText(v)
		}
	}
	if a.Floor != nil && len(a.GetDistributions()) == 0 {
		u := keyUnit(a)
		for _, k := range a.GetTop() {
			total := u.Span(float64(k.GetLo()), float64(k.GetHi()))
			parts = append(parts, Bold.Render(k.GetKey())+" "+beside(total, KeyRate(a, k)))
		}
		parts = append(parts, "any other at most "+floorText(AsGiven, a))
	}
	return parts
}

// TickText is the time that an answer names.
func TickText(a *treelinev1.Answer) string { return Time(a.GetTime()) }

func valueTable(in Notation, a *treelinev1.Answer) string {
	t := NewTable("VALUE", "RANGE", "RATE")
	for _, v := range a.GetValues() {
		t.Add(v.GetName(), in.valueText(v), ValueRate(a, v))
	}
	return t.WithoutBlanks().String()
}

// KeyValue names the value that a keyed metric's keys add up to.
func KeyValue(a *treelinev1.Answer) string {
	if !a.GetKeyed() || len(a.GetValues()) == 0 {
		return ""
	}
	return a.GetValues()[0].GetName()
}

// KeyUnit is that of a keyed metric's keys and floor.
func (in Notation) KeyUnit(a *treelinev1.Answer) Unit { return in(string(api.Unit(a, KeyValue(a)))) }

func keyUnit(a *treelinev1.Answer) Unit { return Notation(AsGiven).KeyUnit(a) }

// KeyTable lists an answer's keys, above the floor of all others. It leaves out the columns that pass the width.
func KeyTable(in Notation, a *treelinev1.Answer, width int) string {
	if a.Floor == nil {
		return "The total is too large to count, so no key has a range.\n"
	}
	u, total := in.KeyUnit(a), api.Value(a, KeyValue(a))
	floor := floorText(in, a)
	if len(a.GetTop()) == 0 {
		return "No key reaches the threshold. Each has at most " + floor + ".\n"
	}
	t := NewTable("KEY", ">"+strings.ToUpper(KeyValue(a)), ">RATE", ">SHARE")
	for _, k := range a.GetTop() {
		lo, hi, share := float64(k.GetLo()), float64(k.GetHi()), Absent
		if total.GetLo() > 0 {
			share = inPercent.Span(lo/total.GetHi(), min(hi/total.GetLo(), 1))
		}
		t.Add(k.GetKey(), u.Span(lo, hi), KeyRate(a, k), share)
	}
	return t.WithoutBlanks().Within(width).String() + Faint.Render("Any other key has at most "+floor+".") + "\n"
}

// distributionTable gives the percentiles or the ratio of each key, those with most samples or the largest whole first.
func distributionTable(in Notation, a *treelinev1.Answer) string {
	rows, headings := slices.Clone(a.GetDistributions()), []string{"KEY"}
	fullestFirst := func(a, b *treelinev1.Distribution) int { return cmp.Compare(mostSamples(b), mostSamples(a)) }
	slices.SortStableFunc(rows, fullestFirst)
	for _, v := range rows[0].GetValues() {
		headings = append(headings, ">"+strings.ToUpper(v.GetName()))
	}
	t := NewTable(headings...)
	for _, d := range rows {
		t.Add(append([]string{d.GetKey()}, in.ValueTexts(d.GetValues())...)...)
	}
	rest := Counted(a.GetFloor(), "sample") + " in each band"
	if values := rows[0].GetValues(); len(values) == 3 && values[0].GetUnit() == string(aggregate.Fraction) {
		rest = fmt.Sprintf("%s of %s, and of %s", Count(a.GetFloor()), values[1].GetName(), values[2].GetName())
	}
	return t.String() + Faint.Render("Any other key has at most "+rest+".") + "\n"
}

// mostSamples reads the last value, which counts them.
func mostSamples(d *treelinev1.Distribution) float64 {
	if values := d.GetValues(); len(values) > 0 {
		return values[len(values)-1].GetRange().GetHi()
	}
	return 0
}

// ValueTexts writes the range of each value.
func (in Notation) ValueTexts(values []*treelinev1.Value) (texts []string) {
	for _, v := range values {
		texts = append(texts, in.valueText(v))
	}
	return texts
}
