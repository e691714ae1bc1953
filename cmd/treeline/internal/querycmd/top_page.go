package querycmd

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// page draws the overview, under the error that has kept a newer one away, if any.
func (o *overview) page(problem error) show.Page {
	return func(width, height int) string {
		now := time.Now()
		text := show.Spread(show.Bold.Render("treeline top")+"  zone "+show.Bold.Render(o.traffic.GetZone()),
			fmt.Sprintf("%d s to %s  %s", o.traffic.GetWindowS(), show.TickText(o.traffic), show.Faint.Render("q quits")), width)
		if problem != nil {
			text += lipgloss.Wrap(show.Alarm.Render("NOT LIVE: ")+problem.Error(), width, "") + "\n"
		}
		text += lipgloss.Wrap(show.CaveatLines(o.traffic, now), width, "")
		text += "\n" + show.Section("Traffic", show.CoverageMarks(o.traffic, now), width)
		text += show.Flowed(show.AnswerFigures(o.traffic), "   ", width) + "\n"

		// The lists share the rest. Each has a gap, a title, headings and a last line.
		const frame = 4
		rows := func() int { return height - strings.Count(text, "\n") - frame }
		text += "\n" + show.Section("Congestion", show.CoverageMarks(o.states, now), width)
		lists := 2 + min(len(o.areas.GetTop()), 1)
		text += o.congestionTable((rows()-(lists-1)*frame)/lists, width)
		if len(o.areas.GetTop()) > 0 {
			fitting := max((rows()-frame)/2, 1)
			text += "\n" + show.Section("Areas", show.CoverageMarks(o.areas, now), width)
			text += show.StateTable(firstKeys(o.areas, fitting))
		}
		hitters := show.Absent + "\n"
		if o.hitters.GetCoverage().GetSites() > 0 {
			hitters = show.KeyTable(show.AsGiven, firstKeys(o.hitters, max(rows(), 1)), width)
		}
		return text + "\n" + show.Section("Heavy hitters by destination", show.CoverageMarks(o.hitters, now), width) + hitters
	}
}

// congestionTable lists as many sites as fit in rows, and at least one.
func (o *overview) congestionTable(rows, width int) string {
	if o.states.GetCoverage().GetSites() == 0 {
		return "No site has a state: each is missing or unjudged.\n"
	}
	if len(o.states.GetTop()) == 0 {
		return show.OtherStates(o.states) + "\n"
	}
	t, listed, column := show.NewTable("SITE", "STATE", "RAISED BY"), 0, 0
	for _, site := range o.states.GetTop() {
		column = max(column, len(site.GetKey()+"  congested  "))
	}
	for i, site := range o.states.GetTop() {
		reasons := o.reasons(i)
		if joined := strings.Join(reasons, ", "); column+len(joined) <= width {
			reasons = []string{joined}
		}
		rows -= len(reasons)
		if rows < 0 && i > 0 {
			break
		}
		t.Add(site.GetKey(), show.StyledState(show.SeverityState(site.GetHi())), reasons[0])
		for _, reason := range reasons[1:] {
			t.Add("", "", reason)
		}
		listed++
	}
	return t.String() + show.OtherStates(firstKeys(o.states, listed)) + "\n"
}

// firstKeys cuts an answer to n keys, and raises its floor over the rest.
func firstKeys(a *treelinev1.Answer, n int) *treelinev1.Answer {
	if n >= len(a.GetTop()) {
		return a
	}
	cut := proto.CloneOf(a)
	cut.Top, cut.Floor = cut.Top[:n], new(max(a.GetFloor(), a.GetTop()[n].GetHi()))
	return cut
}
