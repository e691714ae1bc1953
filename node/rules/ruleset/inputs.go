package ruleset

import (
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flow"
)

// A Second is what a site has measured in the one that ends at Tick.
type Second struct {
	Tick       aggregate.Tick
	Congestion congestion.Status
	Windows    []*aggregate.Window // those that closed with it
	// Blind says that the site could not see all its traffic, and EndsLost that
	// it may not know of every session that ended.
	Blind, EndsLost bool

	sessions []flow.Session
	fields   [][]event.Value     // by session, once a file has wanted them
	answers  []*aggregate.Answer // by window, once a file has wanted it
}

// sessionFields makes the events' fields once, for all the files.
func (s *Second) sessionFields() [][]event.Value {
	for i := len(s.fields); i < len(s.sessions); i++ {
		s.fields = append(s.fields, fieldsOf(&s.sessions[i]))
	}
	return s.fields
}

func (s *Second) answer(site dht.Site, window int) *aggregate.Answer {
	if s.answers == nil {
		s.answers = make([]*aggregate.Answer, len(s.Windows))
	}
	if s.answers[window] == nil {
		s.answers[window] = s.Windows[window].Answer(site)
	}
	return s.answers[window]
}

// A sink takes the events of one file at one site.
type sink interface {
	Wants(typeID int, at event.Time) bool
	Push(*event.Event)
}

// inputs makes the events of the built-in types for one file, but only those that
// a rule could use just then. Each bears the tick at which the site knew of it.
type inputs struct {
	site  dht.Site
	types []*event.Type
	// steps has, by type, a filter for each step that reads it. Of Tick and HeavyHitter
	// it tests the metric's name, and otherwise nothing.
	steps map[int][]*rules.Filter
	state event.Value // the last one told
	// congestedThrough is the tick up to which a site that restarted while congested is told of no change.
	congestedThrough aggregate.Tick
}

const metricField = 1 // of Tick and of HeavyHitter

func newInputs(site dht.Site, program *lang.Program) *inputs {
	in := &inputs{site: site, types: program.Types, steps: map[int][]*rules.Filter{}}
	for _, r := range program.Rules {
		for i := range r.Alternatives {
			a := &r.Alternatives[i]
			for step, s := range a.Steps {
				if s.Type.Origin == event.BuiltIn {
					in.steps[s.Type.ID] = append(in.steps[s.Type.ID], rules.NewFilter(slices.DeleteFunc(rules.Conditions(a, step), namesMoreThanMetric)))
				}
			}
		}
	}
	return in
}

func namesMoreThanMetric(x *lang.Expr) bool {
	return x.Op == lang.TimeOf || x.Op == lang.FieldOf && x.Index != metricField || slices.ContainsFunc(x.Args, namesMoreThanMetric)
}

func (in *inputs) reads(typeID int) bool { return len(in.steps[typeID]) > 0 }

func (in *inputs) readsMetric(typeID int, name string) bool {
	probe := event.Event{Fields: []event.Value{metricField: event.TextOf(name)}}
	return slices.ContainsFunc(in.steps[typeID], func(f *rules.Filter) bool { return f.Passes(&probe) })
}

func (in *inputs) readsWindow(metric string) bool {
	return in.readsMetric(event.Tick, metric) || in.readsMetric(event.HeavyHitter, metric)
}

// lacks reports whether the second is without some input that a rule reads.
func (in *inputs) lacks(s *Second) bool {
	// Each window knows for itself, since a recorded metric needs no traffic.
	if s.Blind && in.reads(event.Congestion) || (s.Blind || s.EndsLost) && in.reads(event.Session) {
		return true
	}
	return slices.ContainsFunc(s.Windows, func(w *aggregate.Window) bool { return w.Lacking() && in.readsWindow(w.Spec().Name) })
}

func (in *inputs) supply(to sink, s *Second) {
	at := event.Time(s.Tick) * event.Second
	push := func(typeID int, fields ...event.Value) {
		fields[0] = event.TextOf(string(in.site))
		ev := in.types[typeID].New(at, fields)
		to.Push(&ev)
	}
	if to.Wants(event.Session, at) {
		for _, fields := range s.sessionFields() {
			push(event.Session, fields...)
		}
	}
	if state := event.TextOf(s.Congestion.State.String()); state != in.state && s.Tick > in.congestedThrough {
		if to.Wants(event.Congestion, at) {
			push(event.Congestion, event.Value{}, state, in.state, event.TextOf(strings.Join(s.Congestion.Raised(), ",")))
		}
		in.state = state
	}
	for _, typeID := range []int{event.Tick, event.HeavyHitter} {
		if !to.Wants(typeID, at) {
			continue
		}
		for i, w := range s.Windows {
			if !w.Whole() || !in.readsMetric(typeID, w.Spec().Name) {
				continue
			}
			for _, fields := range metricFields(typeID, s.answer(in.site, i)) {
				push(typeID, fields...)
			}
		}
	}
}

// metricFields gives a Tick for each of an answer's values, or a HeavyHitter for each of its keys.
func metricFields(typeID int, a *aggregate.Answer) (events [][]event.Value) {
	metric, window := event.TextOf(a.Metric), event.IntOf(int64(a.Window/time.Second))
	if typeID == event.Tick {
		for _, v := range a.Values {
			events = append(events, []event.Value{{}, metric, event.TextOf(v.Name), known(v.Known, event.FloatOf(v.Lo)), known(v.Known, event.FloatOf(v.Hi)), window})
		}
		return events
	}
	for _, k := range a.Top {
		events = append(events, []event.Value{{}, metric, text(k.Key), count(k.Lo), count(k.Hi), count(uint64(a.Values[0].Hi)), window})
	}
	return events
}

func fieldsOf(s *flow.Session) []event.Value {
	// With the client unseen, nobody can tell whether it answered the server's FIN.
	judged := s.HasFINNoACK || !slices.Contains(s.Closing[:], flow.ServerFIN)
	// After both FINs, Closing has no room for a timeout.
	timedOut := s.FINNoACK || slices.Contains(s.Closing[:], flow.Timeout)
	return []event.Value{
		{},
		event.TextOf(s.Client.Addr().String()), count(uint64(s.Client.Port())),
		event.TextOf(s.Server.Addr().String()), count(uint64(s.Server.Port())),
		event.TextOf(s.Closing.String()), known(judged, event.BoolOf(timedOut)),
		event.BoolOf(s.SYNSeen), known(s.HasFINNoACK, event.BoolOf(s.FINNoACK)),
		event.FloatOf(time.Duration(s.End - s.Begin).Seconds()), known(s.HasRTT, event.FloatOf(float64(s.RTT)/float64(time.Millisecond))),
		count(s.Up.Bytes), count(s.Down.Bytes), count(s.Sent), count(s.Resent),
	}
}

func known(is bool, v event.Value) event.Value {
	if !is {
		return event.Value{}
	}
	return v
}

func count(n uint64) event.Value { return known(int64(n) >= 0, event.IntOf(int64(n))) }

func text(s string) event.Value {
	return event.TextOf(strings.ToValidUTF8(s[:min(len(s), event.MaxText)], ""))
}
