package querycmd

import (
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// breakdownText writes an answer, and then its parts.
func breakdownText(request *treelinev1.QueryRequest, a *treelinev1.Answer, now time.Time) string {
	in := show.Notation(show.AsGiven)
	if request.GetExact() {
		in = show.InFull
	}
	text, heading := show.AnswerIn(in, a, now), "SITE"
	if strings.EqualFold(request.GetBy(), "zone") {
		heading = "ZONE"
	}
	switch {
	case len(a.GetParts()) == 0 || a.GetCoverage().GetSites() == 0:
		return text
	case request.GetKey() != "":
		return text + "\n" + carrierTable(in, heading, a)
	}
	return text + "\n" + partTable(in, heading, a, now)
}

func partTable(in show.Notation, heading string, a *treelinev1.Answer, now time.Time) string {
	headings := []string{heading}
	for _, v := range a.GetValues() {
		headings = append(headings, ">"+strings.ToUpper(v.GetName()), ">RATE")
	}
	if a.GetKeyed() {
		headings = append(headings, "HEAVIEST KEY")
	}
	t := show.NewTable(append(headings, "COVERAGE")...)
	for _, part := range a.GetParts() {
		row := []string{part.GetZone()}
		for i, total := range in.ValueTexts(part.GetValues()) {
			row = append(row, total, partRate(part, i))
		}
		if top := part.GetTop(); len(top) > 0 {
			row = append(row, top[0].GetKey()+" ("+keyText(in, a, top[0])+")")
		} else if a.GetKeyed() {
			row = append(row, show.Absent)
		}
		t.Add(append(row, show.CoverageMarks(part, now))...)
	}
	return t.WithoutBlanks().String()
}

// partRate gives the rate of the first value, and those of bits and packets. A row has no room for all.
func partRate(part *treelinev1.Answer, value int) string {
	v := part.GetValues()[value]
	unit := api.Pace(part, v).Unit
	if value > 0 && unit != aggregate.BitsPerSecond && unit != aggregate.PacketsPerSecond {
		return ""
	}
	return show.ValueRate(part, v)
}

// carrierTable lists the parts that may carry the key that was asked for.
func carrierTable(in show.Notation, heading string, a *treelinev1.Answer) string {
	t, none := show.NewTable(heading, "KEY", ">"+strings.ToUpper(show.KeyValue(a)), ">RATE"), 0
	for _, part := range a.GetParts() {
		carried := slices.DeleteFunc(slices.Clone(part.GetTop()), func(k *treelinev1.Key) bool { return k.GetHi() == 0 })
		for _, k := range carried {
			t.Add(part.GetZone(), k.GetKey(), keyText(in, a, k), show.KeyRate(part, k))
		}
		if len(carried) == 0 {
			none += int(part.GetCoverage().GetSites())
		}
	}
	t.WithoutBlanks()
	switch none {
	case int(a.GetCoverage().GetSites()):
		return "No covered site carries it.\n"
	case 0:
		return t.String()
	}
	return t.String() + show.Faint.Render("It has none at "+show.Counted(none, "other covered site")+".") + "\n"
}

func keyText(in show.Notation, a *treelinev1.Answer, k *treelinev1.Key) string {
	return in.KeyUnit(a).Span(float64(k.GetLo()), float64(k.GetHi()))
}
