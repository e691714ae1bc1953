package main

import (
	"fmt"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// page draws the overview, under the error that has kept a newer one away, if any.
func (o *overview) page(problem error) page {
	return func(width, height int) string {
		now := time.Now()
		text := spread(bold.Render("treeline top")+"  zone "+bold.Render(o.traffic.GetZone()),
			fmt.Sprintf("%d s to %s  %s", o.traffic.GetWindowS(), tickText(o.traffic), faint.Render("q quits")), width)
		if problem != nil {
			text += lipgloss.Wrap(alarm.Render("NOT LIVE: ")+problem.Error(), width, "") + "\n"
		}
		text += lipgloss.Wrap(caveatLines(o.traffic, now), width, "")
		text += "\n" + section("Traffic", coverageMarks(o.traffic, now), width) + flowed(answerFigures(o.traffic), "   ", width) + "\n"

		// The two lists share the rest. Each has a gap, a title, headings and a last line.
		const frame = 4
		rows := func() int { return height - strings.Count(text, "\n") - frame }
		text += "\n" + section("Congestion", coverageMarks(o.states, now), width) + o.congestionTable((rows()-frame)/2, width)
		hitters := absent + "\n"
		if o.hitters.GetCoverage().GetSites() > 0 {
			hitters = keyTable(asGiven, firstKeys(o.hitters, max(rows(), 1)))
		}
		return text + "\n" + section("Heavy hitters by destination", coverageMarks(o.hitters, now), width) + hitters
	}
}

// congestionTable lists as many sites as fit in rows, and at least one.
func (o *overview) congestionTable(rows, width int) string {
	if o.states.GetCoverage().GetSites() == 0 {
		return "No site has a state: each is missing, learning or without data.\n"
	}
	if len(o.states.GetTop()) == 0 {
		return otherStates(o.states) + "\n"
	}
	t, listed, column := newTable("SITE", "STATE", "RAISED BY"), 0, 0
	for _, site := range o.states.GetTop() {
		column = max(column, len(site.GetKey()+"  congested  "))
	}
	for i, site := range o.states.GetTop() {
		reasons := o.reasons(i)
		if joined := strings.Join(reasons, ", "); column+len(joined) <= width {
			reasons = []string{joined}
		}
		if rows -= len(reasons); rows < 0 && i > 0 {
			break
		}
		t.add(site.GetKey(), styledState(severityState(site.GetHi())), reasons[0])
		for _, reason := range reasons[1:] {
			t.add("", "", reason)
		}
		listed++
	}
	return t.String() + otherStates(firstKeys(o.states, listed)) + "\n"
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
