package testnetcmd

import (
	"fmt"
	"math"
	"path"
	"strings"
	"time"

	"charm.land/lipgloss/v2"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/testnet/demo"
)

var (
	demoTitle = show.Bold.Render("treeline demo") + "  12 sites in 3 regions, on the evening of a festival"
	good      = lipgloss.NewStyle().Foreground(lipgloss.Green)
	spotlight = show.Bold.Foreground(lipgloss.Magenta)
)

// shownValues are the values that the demo sets beside their ranges, the most telling first.
var shownValues = []struct{ metric, name string }{
	{"traffic", "bytes"}, {"rtt", "p95_ms"}, {"retransmits", "ratio"}, {"fin_no_ack", "ratio"}, {"traffic", "sessions"},
}

// A demoView draws a scene. Its sections keep their heights, so that nothing
// jumps as the evening goes on.
type demoView struct {
	*demo.Scene
	width                       int
	hitters, values, floodLines int // rows of each
}

const mostFloodLines = 5

// demoPage fits 80 by 24, and spends more room on more rows.
func demoPage(s *demo.Scene, width, height int) string {
	const leastHeight, mostWidth = 24, 100
	spare := max(height-leastHeight, 0)
	v := demoView{Scene: s, width: min(width, mostWidth)}
	v.values = min(1+spare/3, len(shownValues))
	v.floodLines = min(1+spare/4, mostFloodLines)
	v.hitters = min(3+spare-v.values-v.floodLines, demo.MaxHitters)
	return v.heading() + show.Spread(v.Story, show.Faint.Render("q quits"), v.width) + "\n" + v.body() +
		show.Faint.Render("Open ") + s.Page + show.Faint.Render(", or run ") + "treeline top --node " + s.Address
}

// demoSummary is the page without its live parts.
func demoSummary(s *demo.Scene) string {
	v := demoView{Scene: s, width: show.LineWidth, hitters: 3, values: len(shownValues), floodLines: mostFloodLines}
	return v.heading() + v.Story + "\n\n" + v.body()
}

func (v demoView) heading() string {
	return show.Spread(demoTitle, show.Bold.Render(elapsedText(v.Elapsed)), v.width)
}

func (v demoView) body() string {
	return strings.Join([]string{v.congestion(), v.flood() + v.heavyHitters(), v.ranges(), v.cost()}, "\n")
}

func elapsedText(d time.Duration) string {
	return fmt.Sprintf("%d:%02d", int(d.Minutes()), int(d.Seconds())%60)
}

// marks is the coverage of a metric's answer at the root.
func (v demoView) marks(metric string) string {
	if a := v.Answers[metric]; a != nil {
		return show.CoverageMarks(a.Answer, v.Time)
	}
	return "no answer yet"
}

// stateMarks differ in shape, for those who see no colour.
var stateMarks = map[string]string{"normal": "●", "warning": "▲", "congested": "■"}

// congestion has a row of sites for each region, and two lines of reasons.
func (v demoView) congestion() string {
	var grid, gap, zone string
	var reasons []string
	count := map[string]int{}
	for _, site := range v.Sites {
		if dir := path.Dir(site.GetSite()); dir != zone {
			zone, gap = dir, ""
			grid += "\n" + show.Faint.Width(12).Render(zone)
		}
		state, town := site.GetCongestion().GetState(), path.Base(site.GetSite())
		count[state]++
		mark, known := stateMarks[state]
		if !known {
			mark = "○"
		}
		if signs := show.RaisedSigns(site.GetCongestion()); len(signs) > 0 {
			reasons = append(append(reasons, show.StateStyle(state).Render(town+": "+state)), signs...)
			town = show.StateStyle(state).Render(town)
		}
		grid += gap + show.StateStyle(state).Render(mark) + " " + town
		gap = strings.Repeat(" ", max(13-lipgloss.Width(town), 1))
	}
	var tally []string
	for _, state := range []string{"congested", "warning", "normal", "learning", "no_data"} {
		if count[state] > 0 {
			tally = append(tally, show.StateStyle(state).Render(fmt.Sprintf("%d %s", count[state], state)))
		}
	}
	if areas := areasText(v.Scene); areas != "" {
		tally = append(tally, show.Counted(len(v.Areas()), "area")+" raised")
		if len(reasons) == 0 {
			reasons = []string{areas}
		}
	}
	if len(reasons) == 0 {
		reasons = []string{
			show.Faint.Render("No sign is raised. Each site, and each of its base stations or prefixes,"),
			show.Faint.Render("holds its RTT, delay, loss and unanswered FINs to its own baselines."),
		}
	}
	heading := show.Section("Congestion", strings.Join(tally, ", "), v.width)
	return heading + grid[1:] + "\n" + exactly(2, show.Flowed(reasons, "   ", v.width)+"\n")
}

// areasText names the first of the raised areas, or is empty.
func areasText(s *demo.Scene) string {
	const named = 3
	var names []string
	areas := s.Areas()
	for i, area := range areas[:min(len(areas), named)] {
		if i == 0 || area.Site != areas[i-1].Site {
			area.Name = path.Base(area.Site) + ": " + area.Name
		}
		names = append(names, area.Name+" "+show.StateStyle(area.State).Render(area.State))
	}
	if len(areas) > named {
		names[named-1] = fmt.Sprintf("and %d more", len(areas)-named+1)
	}
	return strings.Join(names, ", ")
}

// flood gives the cluster's own words on the latest one.
func (v demoView) flood() string {
	note, text := "none", show.Faint.Render("The sites add up their rises, so even a thinly spread flood shows.")
	if v.Flood != nil {
		note, text = show.Alarm.Render("under way"), show.Printable(v.Flood.GetSummary()+". "+v.Flood.GetExplanation())
	}
	if v.Flood.GetEnded() != nil {
		note = "ended"
	}
	return show.Section("Floods", note, v.width) + exactly(v.floodLines, lipgloss.Wrap(text, v.width, "")+"\n")
}

// exactly cuts or pads text, which ends in a newline, to so many lines.
func exactly(lines int, text string) string {
	return strings.Join(strings.SplitAfter(atLeast(lines, text), "\n")[:lines], "")
}

// atLeast pads text, which ends in a newline, to so many lines.
func atLeast(lines int, text string) string {
	return text + strings.Repeat("\n", max(lines-strings.Count(text, "\n"), 0))
}

// comparisonTable starts a table whose first columns are as wide as any other's.
func comparisonTable(first, last string) *show.Table {
	return show.NewTable(fmt.Sprintf("%-19s", first), fmt.Sprintf(">%18s", "RANGE"), fmt.Sprintf(">%10s", "EXACT"), last)
}

// exactText writes an exact value, and whether its range holds it.
func exactText(c demo.Comparison, u show.Unit) string {
	if c.Holds() {
		return u.One(c.Exact) + good.Render(" ✓")
	}
	return show.Alarm.Render(u.One(c.Exact) + " ✗")
}

func (v demoView) heavyHitters() string {
	t := comparisonTable("DESTINATION", "BEST PLACE AT ONE SITE")
	for _, h := range v.Hitters[:min(len(v.Hitters), v.hitters)] {
		name, place := h.Name, show.Absent
		if h.Hidden() {
			name, place = spotlight.Render(name), spotlight.Render(fmt.Sprintf("#%d: in no site's top ten", h.Place))
		} else if h.Place > 0 {
			place = fmt.Sprintf("#%d at %s", h.Place, path.Base(h.Site))
		}
		t.Add(name, show.InBytes.Span(h.Lo, h.Hi), exactText(h.Comparison, show.InBytes), place)
	}
	text := t.String()
	if caveats := show.CaveatsOf(v.Answers["top_dst"].Answer, v.Time); len(caveats) > 0 {
		text += show.Faint.Render(caveats[0].Mark+": "+caveats[0].Detail) + "\n"
	}
	title := fmt.Sprintf("Heavy hitters, last %v", demo.Window)
	return show.Section(title, v.marks("top_dst"), v.width) + atLeast(2+v.hitters, text)
}

// ranges shares the headings of the table above it.
func (v demoView) ranges() string {
	t := comparisonTable("", "")
	for _, shown := range shownValues[:v.values] {
		label := shown.metric + " " + shown.name
		if c, ok := v.Answers[shown.metric].Find(shown.name); ok {
			u := show.Unit(api.Unit(v.Answers[shown.metric].Answer, shown.name))
			t.Add(label, u.Span(c.Lo, c.Hi), exactText(c, u), v.marks(shown.metric))
		} else {
			t.Add(label, show.Absent, show.Absent+"  ", v.marks(shown.metric))
		}
	}
	_, rows, _ := strings.Cut(t.String(), "\n")
	for _, c := range v.Audit.Violations {
		rows += show.Alarm.Render(violationText(c)) + "\n"
	}
	return show.Section("Totals", auditText(v.Audit), v.width) + rows
}

func auditText(a demo.Audit) string {
	if a.Checked == 0 {
		return "no exact value checked yet"
	}
	style := good
	if a.Outside > 0 {
		style = show.Alarm
	}
	outside := style.Render(show.Count(a.Outside) + " outside their ranges")
	return show.Counted(a.Checked, "exact value") + " checked, " + outside
}

func violationText(c demo.Comparison) string {
	at := c.Time.Format(time.TimeOnly)
	return fmt.Sprintf("OUTSIDE: %s %s at %s is %g, not %g to %g", c.Metric, c.Name, at, c.Exact, c.Lo, c.Hi)
}

func (v demoView) cost() string {
	c := v.Cost()
	room := max(v.width-52, 1)
	bar := func(label string, bytes uint64, style lipgloss.Style, note string) string {
		cells := int(math.Ceil(float64(room) * float64(bytes) / float64(max(c.Sent(), c.Central(), 1))))
		blocks := style.Render(strings.Repeat("█", cells))
		return fmt.Sprintf("%-19s %8s %s %s\n", label, show.Bytes(bytes), blocks, show.Faint.Render(note))
	}
	return show.Section("Bytes sent", savingText(c), v.width) +
		bar("Treeline", c.Sent(), good, "all metrics and gossip") +
		bar("Central collection", c.Central(), show.Faint, fmt.Sprintf("%d B for each flow", demo.FlowRecord))
}

func savingText(c demo.Cost) string {
	if c.Sent() == 0 || c.Central() == 0 {
		return ""
	}
	if times := float64(c.Central()) / float64(c.Sent()); times >= 1 {
		return show.Bold.Render(fmt.Sprintf("%.1f times fewer", times))
	}
	return show.Bold.Render(fmt.Sprintf("%.1f times more", float64(c.Sent())/float64(c.Central())))
}
