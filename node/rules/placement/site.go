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
// Open, then Push with the events after the tick before and up to this one, then Close.
type Site struct {
	relay   *Relay
	engine  *rules.Engine
	derived []event.Event
	losses  uint64
}

// NewSite returns a site that has missed all that came before its first tick.
func (d *Deployment) NewSite(name dht.Site) *Site {
	s := &Site{}
	s.begin(d, name.Vertex(), nil)
	return s
}

func (s *Site) begin(d *Deployment, v dht.Vertex, overdue func() bool) {
	*s = Site{relay: d.newRelay(v, false), engine: rules.NewEngine(d.atSites, string(v), s.derive)}
	s.engine.Obey(&s.relay.brake)
	s.Pace(overdue)
}

// Pace is as for a Relay.
func (s *Site) Pace(overdue func() bool) { s.relay.Pace(overdue) }

func (s *Site) derive(ev *event.Event) {
	s.relay.keep(ev, true)
	switch {
	case !showable(ev.Type):
	case len(s.derived) < MaxGathered:
		s.derived = append(s.derived, *ev)
	default:
		s.relay.dropped++
	}
}

// Open begins a tick. whole is false if some of its input may be lacking. If the
// tick is not after the last, the clock has been set back, and the site starts anew.
func (s *Site) Open(tick aggregate.Tick, whole bool) {
	if tick <= s.relay.tick {
		s.begin(s.relay.Deployment, s.relay.vertex, s.relay.brake.Overdue)
	}
	whole = whole && tick == s.relay.tick+1
	if s.relay.open(tick); !whole {
		s.miss()
	}
	s.derived = nil
	s.engine.Advance(end(tick - 1))
}

// miss tells every rule, here and above, that the open tick lacks events.
func (s *Site) miss() {
	s.relay.batch.missed = s.relay.tick
	s.engine.MissAll(end(s.relay.tick))
}

// Wants reports whether an event of a type could matter at a time, which must not
// be before the last one pushed. The first few of that type are then seen however late
// it is, so that a torrent cannot hide the event that would end its context.
func (s *Site) Wants(typeID int, at event.Time) bool {
	s.engine.Advance(min(at, end(s.relay.tick)) - 1)
	s.relay.brake.Release()
	return s.engine.Wants(typeID) || len(s.relay.routes[typeID]) > 0
}

// Push takes an input event, which must name this site. One that is out of order,
// or outside the open tick, is dropped, and counts as missed.
func (s *Site) Push(ev *event.Event) {
	switch {
	case ev.Time > end(s.relay.tick):
		s.relay.dropped++
		s.miss()
	case !s.engine.Push(ev):
		s.miss()
	default:
		s.relay.keep(ev, true)
	}
}

// Close ends the tick. It returns what the site's window is to carry, and the first
// MaxGathered events that the site's own rules derived, but for the private ones.
func (s *Site) Close() (aggregate.Relayed, []event.Event) {
	s.engine.Advance(end(s.relay.tick))
	if losses := s.engine.Counters().Losses(); losses != s.losses {
		s.relay.batch.missed, s.losses = s.relay.tick, losses
	}
	unsure := s.relay.doubt(s.engine, true)
	out := s.relay.close(nil)
	out.Unsure = out.Unsure || unsure
	return out, s.derived
}

// Unsure reports whether the last tick may lack events of a type that the site derives.
func (s *Site) Unsure(typeID int) bool {
	return s.engine.Unsure(s.relay.Program.Types[typeID], end(s.relay.tick-1))
}

// Holding is the contexts that hold in any of the site's partitions.
func (s *Site) Holding() lang.Contexts { return s.engine.Holding() }

// UnsureContexts is those whose switch the site may have missed, as of the last tick.
func (s *Site) UnsureContexts() lang.Contexts { return s.engine.UnsureContexts(end(s.relay.tick - 1)) }

// Checkpoint is that of the site's own rules as of the last tick, or nil before the first.
func (s *Site) Checkpoint() []byte {
	if s.relay.tick == 0 {
		return nil
	}
	return s.engine.Checkpoint()
}

// Restore takes up a checkpoint just after the first Open, if it can read it.
func (s *Site) Restore(checkpoint []byte) bool { return s.engine.Restore(checkpoint) }

// Counters adds up those of the site's engines.
func (s *Site) Counters() rules.Counters {
	sum := s.relay.Counters()
	sum.Add(s.engine.Counters())
	return sum
}
