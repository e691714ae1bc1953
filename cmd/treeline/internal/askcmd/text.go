package askcmd

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/query/ask"
)

// How much a person is shown. JSON and CSV have it all.
const (
	mostGaps   = 5
	mostSteps  = 120
	mostSeries = 4 // of keys, beside the total's
)

// longestFineRow is in seconds. Records that lag more, as samples do not, are what times cut through.
const longestFineRow = 10

// text writes an answer in full. Its caveats come before its numbers.
func text(a *treelinev1.FlowAnswer) string {
	head := heading(a) + caveats(a)
	if a.GetCoverage().GetSites() == 0 {
		return head
	}
	return head + "\n" + rowTable(a) + floorLine(a) + seriesTable(a)
}

func heading(a *treelinev1.FlowAnswer) string {
	title := show.Bold.Render(a.GetValue())
	if a.GetWhere() != "" {
		title += " where " + show.Printable(a.GetWhere())
	}
	c, notes := a.GetCoverage(), []string{}
	if a.Zone != nil {
		title += " in " + show.Bold.Render(a.GetZone())
		notes = append(notes, show.Count(uint64(c.GetSites()))+" of "+show.Counted(c.GetExpected(), "site"))
	}
	if a.Mask != nil {
		notes = append(notes, "addresses masked to "+show.Printable(a.GetMask()))
	}
	if a.Confidence != nil && a.GetConfidence() < 1 {
		notes = append(notes, "with "+units.FormatPercent(a.GetConfidence())+" confidence")
	}
	title += fmt.Sprintf(", from %s to %s\n", show.Time(a.GetSince()), show.Time(a.GetUntil()))
	if len(notes) == 0 {
		return title
	}
	return title + show.Faint.Render(strings.Join(notes, ", ")) + "\n"
}

var allowances = map[aggregate.Cause]show.Caveat{
	aggregate.BySampling: {Mark: "SAMPLED", Detail: "the ranges allow for sampling"},
	aggregate.ByLoss:     {Mark: "LOSS", Detail: "the ranges allow for traffic that was lost before it was counted"},
	ask.BySteps:          {Mark: "STEPS", Detail: "the times cut through kept rows; round to 10 s, or to 1 h if old"},
	ask.ByCoarse:         {Mark: "COARSE", Detail: "some kept rows do not tell a field that the question reads"},
	ask.ByKeys:           {Mark: "KEYS", Detail: "too many keys are of a like size to be sure that these are the largest"},
}

// cutsRecords stands for the allowance of steps where there are exports, since no round time helps then.
var cutsRecords = show.Caveat{
	Mark:   "STEPS",
	Detail: "the times cut through flow records; ask for longer stretches, or shorten the exporters' active timeout",
}

// caveats says what the answer does not cover, and what its ranges allow for.
func caveats(a *treelinev1.FlowAnswer) string {
	var lines strings.Builder
	c := a.GetCoverage()
	switch {
	case c.GetSites() == 0:
		fmt.Fprintln(&lines, show.Caution.Render("EMPTY:"), "none of the period is covered")
	case c.GetShare() < 1:
		share := units.FormatPercent(math.Floor(c.GetShare()*1e4) / 1e4)
		fmt.Fprintln(&lines, show.Caution.Render("PARTIAL:"), share, "is covered, and more may have passed in the gaps")
	}
	lines.WriteString(gapLines(a))
	note := func(c show.Caveat) { fmt.Fprintln(&lines, show.Bold.Render(c.Mark+":"), c.Detail) }
	if len(a.GetOverlapping()) > 0 || slices.Contains(a.GetWideBy(), string(aggregate.ByOverlap)) {
		note(show.OverlapCaveat(a.GetOverlapping()))
	}
	for _, cause := range a.GetWideBy() {
		switch allowance, known := allowances[aggregate.Cause(cause)]; {
		case aggregate.Cause(cause) == ask.BySteps && c.GetLagS() > longestFineRow:
			note(cutsRecords)
		case known:
			note(allowance)
		}
	}
	if c.GetLagS() > 0 {
		note(show.LagCaveat(c.GetLagS()))
	}
	return lines.String()
}

func gapLines(a *treelinev1.FlowAnswer) string {
	var lines strings.Builder
	for i, gap := range a.GetCoverage().GetGaps() {
		if i == mostGaps {
			fmt.Fprintln(&lines, "  and more, which --json lists")
			break
		}
		fmt.Fprintf(&lines, "  %s: %s\n", gapText(a, gap), show.Printable(gap.GetCause()))
	}
	return lines.String()
}

func gapText(a *treelinev1.FlowAnswer, gap *treelinev1.SiteGap) string {
	when := show.Time(gap.GetSince()) + " to " + show.Time(gap.GetUntil())
	if slices.Contains(a.GetCoverage().GetMissing(), gap.GetSite()) {
		return gap.GetSite() + " is missing"
	}
	if gap.Site == nil {
		return when
	}
	return gap.GetSite() + ", " + when
}

func span(unit string, r *treelinev1.Range) string {
	if r == nil {
		return show.Absent
	}
	return show.Unit(unit).Span(r.GetLo(), r.GetHi())
}

// stepUnit is that of a peak, and of a series as a person is shown it.
func stepUnit(a *treelinev1.FlowAnswer) string {
	if a.GetRateUnit() != "" {
		return a.GetRateUnit()
	}
	return a.GetUnit()
}

func rowTable(a *treelinev1.FlowAnswer) string {
	keys := slices.Clone(a.GetBy())
	if len(keys) == 0 {
		keys = []string{""}
	}
	numbers := []string{">" + a.GetValue(), ">" + a.GetRankedBy(), ">rate", ">share", ">peak", ">p95"}
	headings := slices.Concat(keys, numbers)
	for i := range headings {
		headings[i] = strings.ToUpper(headings[i])
	}
	t := show.NewTable(headings...)
	for _, row := range a.GetTop() {
		var cells []string
		for _, key := range row.GetKeys() {
			cells = append(cells, show.Printable(key))
		}
		t.Add(append(cells, figures(a, row)...)...)
	}
	label := make([]string, len(keys))
	label[0] = show.Bold.Render("total")
	t.Add(append(label, figures(a, a.GetTotal())...)...)
	return t.WithoutBlanks().String()
}

// figures are a row's cells after its keys. Those that the answer has no use for are empty.
func figures(a *treelinev1.FlowAnswer, row *treelinev1.Row) []string {
	var count, rate, share, peak, p95 string
	own, total := row.GetWhole().GetRange(), a.GetTotal().GetWhole().GetRange()
	if row.GetCount() != nil {
		count = span(string(aggregate.Count), row.GetCount())
	}
	if a.GetRateUnit() != "" {
		rate = span(a.GetRateUnit(), row.GetWhole().GetRate())
	}
	if a.GetRateUnit() != "" && row != a.GetTotal() && total.GetLo() > 0 {
		share = show.Unit(aggregate.Fraction).Span(own.GetLo()/total.GetHi(), min(own.GetHi()/total.GetLo(), 1))
	}
	if a.GetStepS() > 0 {
		peak, p95 = span(stepUnit(a), row.GetPeak()), span(stepUnit(a), row.GetP95())
	}
	return []string{span(a.GetUnit(), own), count, rate, share, peak, p95}
}

func floorLine(a *treelinev1.FlowAnswer) string {
	var line string
	switch {
	case len(a.GetBy()) == 0:
		return ""
	case a.Floor == nil:
		line = "Nothing bounds the other keys."
	case a.GetFloor() == 0:
		line = "There is no other key."
		if a.GetRankedBy() != a.GetValue() {
			line = "No other key has any " + a.GetRankedBy() + "."
		}
	case a.GetRankedBy() != a.GetValue():
		line = "Any other key has at most " + show.Unit(aggregate.Count).Bound(a.GetFloor()) + " " + a.GetRankedBy() + "."
	default:
		line = "Any other key has at most " + show.Unit(a.GetUnit()).Bound(a.GetFloor()) + "."
	}
	return show.Faint.Render(line) + "\n"
}

func seriesTable(a *treelinev1.FlowAnswer) string {
	switch steps := len(a.GetSteps()); {
	case steps == 0:
		return ""
	case steps > mostSteps:
		return show.Faint.Render("--csv or --json gives the "+show.Counted(steps, "step")+".") + "\n"
	}
	shown := a.GetTop()[:min(len(a.GetTop()), mostSeries)]
	headings := []string{"TIME", ">TOTAL"}
	for _, row := range shown {
		headings = append(headings, ">"+show.Printable(strings.Join(row.GetKeys(), " ")))
	}
	t := show.NewTable(append(headings, "COVERED")...)
	for i, step := range a.GetSteps() {
		cells := []string{show.Time(step.GetSince())}
		for _, row := range append([]*treelinev1.Row{a.GetTotal()}, shown...) {
			figure := row.GetSeries()[i]
			if figure.GetRate() != nil {
				cells = append(cells, span(a.GetRateUnit(), figure.GetRate()))
			} else {
				cells = append(cells, span(a.GetUnit(), figure.GetRange()))
			}
		}
		t.Add(append(cells, coveredText(a, step))...)
	}
	table := "\n" + t.WithoutBlanks().String()
	if len(shown) < len(a.GetTop()) {
		table += show.Faint.Render("--csv or --json gives the series of all the keys.") + "\n"
	}
	return table
}

// coveredText is empty for a step that all the answer's sites cover in full.
func coveredText(a *treelinev1.FlowAnswer, step *treelinev1.Step) string {
	switch {
	case step.GetSites() == 0:
		return "no"
	case step.GetPartial() > 0:
		return "in part"
	case step.GetSites() < a.GetCoverage().GetSites():
		return "by " + show.Counted(step.GetSites(), "site")
	}
	return ""
}
