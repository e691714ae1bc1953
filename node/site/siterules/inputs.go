package siterules

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/floodkey"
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
	StateOf    func(congestion.Area) congestion.State // of any area, raised or not
	Floods     Floods
	Windows    []*aggregate.Window // those that closed with it
	// Blind says that the site could not see all its traffic, and EndsLost that
	// it may not know of every session that ended.
	Blind, EndsLost bool

	mask     mask.Mask // on the addresses of all its events
	arrivals []arrival // from applications
	sessions []flow.Session
	dropped  uint64              // sessions past MaxSessions
	fields   [][]event.Value     // by session, once a file has wanted them
	answers  []*aggregate.Answer // by window, once a file has wanted it
}

// sessionFields makes the events' fields once, for all the files.
func (s *Second) sessionFields() [][]event.Value {
	for i := len(s.fields); i < len(s.sessions); i++ {
		s.fields = append(s.fields, fieldsOf(&s.sessions[i], s.mask))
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

// inputs makes the events of the built-in types for one file, but only those that
// a rule could use just then. Each bears the tick at which the site knew of it.
type inputs struct {
	site  dht.Site
	types []*event.Type
	reads *rules.Demand
	state event.Value // the last one told
	// congestedThrough is the tick up to which a site that restarted while congested is told of no change.
	congestedThrough aggregate.Tick
	areas            toldAreas
}

func newInputs(name dht.Site, program *lang.Program) *inputs {
	areas := toldAreas{states: map[congestion.Area]congestion.State{}}
	return &inputs{site: name, types: program.Types, reads: rules.DemandOf(program), areas: areas}
}

// lacks reports whether the second is without some input that a rule reads.
func (in *inputs) lacks(s *Second) bool {
	// Each window knows for itself, since a recorded metric needs no traffic.
	readsStates := in.reads.Type(event.Congestion) || in.reads.Type(event.AreaCongestion)
	if s.Blind && readsStates || (s.Blind || s.EndsLost) && in.reads.Type(event.Session) {
		return true
	}
	isMissed := func(w *aggregate.Window) bool { return w.Lacking() && in.reads.Window(w.Spec().Name) }
	return slices.ContainsFunc(s.Windows, isMissed)
}

func (in *inputs) supply(to engine, s *Second) {
	at := endOf(s.Tick)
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
			suffering, clients := clientsOf(&s.Congestion.Verdict)
			push(event.Congestion, event.Value{}, state, in.state, signsOf(&s.Congestion.Verdict), suffering, clients)
		}
		in.state = state
	}
	if in.reads.Type(event.AreaCongestion) {
		in.areas.supply(s, push)
	}
	for _, typeID := range []int{event.Tick, event.HeavyHitter} {
		if !to.Wants(typeID, at) {
			continue
		}
		for i, w := range s.Windows {
			if !w.Whole() || !in.reads.Metric(typeID, w.Spec().Name) {
				continue
			}
			for _, fields := range s.metricFields(typeID, in.site, i) {
				push(typeID, fields...)
			}
		}
	}
}

// metricFields gives a Tick for each of an answer's values, or a HeavyHitter for each of its keys.
func (s *Second) metricFields(typeID int, site dht.Site, i int) (events [][]event.Value) {
	if floodkey.Keys(s.Windows[i].Spec()) {
		return s.Floods.fields(typeID, s.Windows[i])
	}
	a := s.answer(site, i)
	metric, window := event.TextOf(a.Metric), event.IntOf(int64(a.Window/time.Second))
	if typeID == event.Tick {
		for _, v := range a.Values {
			lo, hi := known(v.Known, event.FloatOf(v.Lo)), known(v.Known, event.FloatOf(v.Hi))
			events = append(events, []event.Value{{}, metric, event.TextOf(v.Name), lo, hi, window})
		}
		return events
	}
	for _, k := range a.Top {
		total := count(uint64(a.Values[0].Hi))
		events = append(events, []event.Value{{}, metric, text(k.Key), count(k.Lo), count(k.Hi), total, window})
	}
	return events
}

func fieldsOf(s *flow.Session, m mask.Mask) []event.Value {
	// With the client unseen, nobody can tell whether it answered the server's FIN.
	judged := s.HasFINNoACK || !slices.Contains(s.Closing[:], flow.ServerFIN)
	// After both FINs, Closing has no room for a timeout.
	timedOut := s.FINNoACK || slices.Contains(s.Closing[:], flow.Timeout)
	seconds, rttMillis := time.Duration(s.End-s.Begin).Seconds(), float64(s.RTT)/float64(time.Millisecond)
	return []event.Value{
		{},
		addressOf(s.Client.Addr(), m), count(uint64(s.Client.Port())),
		addressOf(s.Server.Addr(), m), count(uint64(s.Server.Port())),
		event.TextOf(s.Closing.String()), known(judged, event.BoolOf(timedOut)),
		event.BoolOf(s.SYNSeen), known(s.HasFINNoACK, event.BoolOf(s.FINNoACK)),
		event.FloatOf(seconds), known(s.HasRTT, event.FloatOf(rttMillis)),
		count(s.Up.Bytes), count(s.Down.Bytes), count(s.Sent), count(s.Resent),
	}
}

func addressOf(address netip.Addr, m mask.Mask) event.Value {
	if prefix := m.Of(address); !prefix.IsSingleIP() {
		return event.TextOf(prefix.String())
	}
	return event.TextOf(address.String())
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
