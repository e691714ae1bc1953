package testnetcmd

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/testnet/demo"
)

// demoLogEvery is the time between the log's figures.
const demoLogEvery = 10 * time.Second

// A demoLog tells the demo in plain lines: each change when it happens, and the
// figures now and then.
type demoLog struct {
	w          io.Writer
	last       *demo.Scene
	states     map[string]string // as last told, by site
	hidden     string            // the last key told to be in no site's top ten
	violations int
}

func (l *demoLog) add(s *demo.Scene) error {
	var text strings.Builder
	if l.last == nil {
		l.last, l.states = &demo.Scene{}, map[string]string{}
		fmt.Fprintf(&text, "%s\nThe web page is at %s\n", demoTitle, s.Page)
		fmt.Fprintln(&text, "Click a heavy hitter there to explore its peers and ports, from the flows that the sites keep.")
		fmt.Fprintf(&text, "Ctrl-C ends it. In another terminal: treeline top --node %s\n\n", s.Address)
	}
	tell := func(topic, format string, args ...any) {
		fmt.Fprintf(&text, "%s  %-10s  %s\n", elapsedText(s.Elapsed), topic, fmt.Sprintf(format, args...))
	}
	if s.Story != l.last.Story {
		tell("story", "%s", s.Story)
	}
	for _, change := range l.stateChanges(s) {
		tell("congestion", "%s", change)
	}
	if areas := areasText(s); areas != "" && areas != areasText(l.last) {
		tell("areas", "%s", areas)
	}
	tellFlood(s.Flood, l.last.Flood, tell)
	if s.EventsArePartial && !l.last.EventsArePartial {
		tell("event", "some may be missed, since not every site has reported in time")
	}
	for _, event := range s.Events {
		words := []string{event.GetType()}
		for _, field := range event.GetFields() {
			words = append(words, show.Printable(fmt.Sprintf("%s=%v", field.GetName(), api.FieldValue(field))))
		}
		tell("event", "%s", strings.Join(words, " "))
	}
	if len(s.Hitters) > 0 && s.Hitters[0].Hidden() && s.Hitters[0].Name != l.hidden {
		h := s.Hitters[0]
		l.hidden = h.Name
		const form = "%s leads the whole network, but is in no site's own top ten: at best #%d, at %s"
		tell("hitter", form, h.Name, h.Place, h.Site)
	}
	for ; l.violations < len(s.Audit.Violations); l.violations++ {
		tell("check", "%s", violationText(s.Audit.Violations[l.violations]))
	}
	if s.Elapsed/demoLogEvery > l.last.Elapsed/demoLogEvery {
		tellFigures(s, tell)
	}
	l.last = s
	return show.Printf(l.w, "%s", &text)
}

// stateChanges tells of a change in a site's state or its raised signs. Sites
// that change alike share a line.
func (l *demoLog) stateChanges(s *demo.Scene) []string {
	var order []string
	sites := map[string][]string{}
	for _, site := range s.Sites {
		c := site.GetCongestion()
		state, news := c.GetState(), c.GetState()
		for _, sign := range c.GetSigns() {
			state += fmt.Sprint(" ", sign.GetRaised())
		}
		if l.states[site.GetSite()] == state {
			continue
		}
		l.states[site.GetSite()] = state
		if signs := show.RaisedSigns(c); len(signs) > 0 {
			news += ", raised by " + strings.Join(signs, ", ")
		}
		if !slices.Contains(order, news) {
			order = append(order, news)
		}
		sites[news] = append(sites[news], site.GetSite())
	}
	for i, news := range order {
		who := sites[news][0]
		if len(sites[news]) > 1 {
			who = show.Counted(len(sites[news]), "site")
		}
		order[i] = who + ": " + news
	}
	return order
}

// tellFlood tells what is new in an incident. Its rates change each second, which is no news.
func tellFlood(now, before *treelinev1.Incident, tell func(topic, format string, args ...any)) {
	if now.GetId() != before.GetId() || now.GetTarget() != before.GetTarget() {
		tell("flood", "%s", show.Printable(now.GetSummary()))
	}
	if now.GetExplanation() != "" && (now.GetWhere() != before.GetWhere() || before.GetExplanation() == "") {
		tell("flood", "%s", show.Printable(now.GetExplanation()))
	}
	if now.GetEnded() != nil && before.GetEnded() == nil {
		tell("flood", "it has ended, and is kept: treeline incidents")
	}
}

func tellFigures(s *demo.Scene, tell func(topic, format string, args ...any)) {
	compare := func(c demo.Comparison, u show.Unit) {
		marks := demoView{Scene: s}.marks(c.Metric)
		tell("range", "%s %s: %s, exact %s (%s)", c.Metric, c.Name, u.Span(c.Lo, c.Hi), u.One(c.Exact), marks)
	}
	if c, ok := s.Answers["traffic"].Find("bytes"); ok {
		compare(c, show.InBytes)
	}
	if len(s.Hitters) > 0 {
		compare(s.Hitters[0].Comparison, show.InBytes)
	}
	tell("check", "%s", auditText(s.Audit))
	c := s.Cost()
	sent, central := show.Bytes(c.Sent()), show.Bytes(c.Central())
	tell("bytes", "Treeline has sent %s; central collection would have sent %s", sent, central)
}

// end prints the last scene in full.
func (l *demoLog) end() error {
	if l.last == nil {
		return nil
	}
	return show.Printf(l.w, "\n%s", demoSummary(l.last))
}
