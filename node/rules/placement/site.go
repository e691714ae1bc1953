package placement

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A Site is a leaf of a deployment. It runs the rules that each site has to itself,
// and checks the routes' conditions on its events. For each tick in turn, call
// Open, then Push with the events of the second up to it, then Close.
type Site struct {
	relay   *Relay
	engine  *rules.Engine
	tick    aggregate.Tick
	derived []event.Event
	losses  uint64
}

// NewSite returns a site that has missed all that came before its first tick.
func (d *Deployment) NewSite(name dht.Site) *Site {
	s := &Site{relay: d.newRelay(name.Vertex(), false)}
	s.engine = rules.NewEngine(d.atSites, string(name), func(ev *event.Event) {
		if showable(ev.Type) {
			s.derived = append(s.derived, *ev)
			s.relay.derive(ev)
		} else {
			s.forward(ev)
		}
	})
	return s
}

// Open begins a tick. whole is false if some of its input may be lacking.
func (s *Site) Open(tick aggregate.Tick, whole bool) {
	if !whole || tick != s.tick+1 {
		s.relay.batch.missed = tick
		for _, r := range s.relay.Program.Rules {
			s.engine.Miss(r.Index, end(tick))
		}
	}
	s.tick, s.derived = tick, nil
	s.engine.Advance(end(tick - 1))
}

// Wants reports whether an event of a type could matter at a time, which must not
// be before the last one pushed.
func (s *Site) Wants(typeID int, at event.Time) bool {
	s.engine.Advance(at - 1)
	return s.engine.Wants(typeID) || len(s.relay.routes[typeID]) > 0
}

// Push takes an input event of the open tick, which must name this site.
func (s *Site) Push(ev *event.Event) {
	if s.engine.Push(ev) {
		s.forward(ev)
	}
}

func (s *Site) forward(ev *event.Event) {
	if s.relay.routed(ev, true) {
		s.relay.batch.events = append(s.relay.batch.events, item{Event: *ev})
	}
}

// Close ends the tick. It returns what the site's window is to carry, and the events
// that the site's own rules derived, but for the private ones.
func (s *Site) Close() (aggregate.Relayed, []event.Event) {
	s.engine.Advance(end(s.tick))
	if losses := s.engine.Counters().Losses(); losses != s.losses {
		s.relay.batch.missed, s.losses = s.tick, losses
	}
	out := s.relay.settle(s.tick, nil)
	if _, unsure := s.engine.Missed(end(s.tick - 1)); unsure {
		out.Unsure = true
	}
	return out, s.derived
}

// Holding is the contexts that hold in any of the site's partitions.
func (s *Site) Holding() lang.Contexts { return s.engine.Holding() }

// Counters adds up those of the site's engines.
func (s *Site) Counters() rules.Counters {
	sum := s.relay.Counters()
	sum.Add(s.engine.Counters())
	return sum
}
