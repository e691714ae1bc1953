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
	processor *Processor
	engine    *rules.Engine
	derived   []event.Event
	losses    uint64
}

// NewSite returns a site that has missed all that came before its first tick.
func (d *Deployment) NewSite(name dht.Site) *Site {
	s := &Site{}
	s.begin(d, name.Vertex(), nil)
	return s
}

func (s *Site) begin(d *Deployment, v dht.Vertex, overdue func() bool) {
	*s = Site{processor: d.newProcessor(v, false), engine: rules.NewEngine(d.atSites, string(v), s.derive)}
	s.engine.SetBrake(&s.processor.brake)
	s.Pace(overdue)
}

// Pace is as for a Processor.
func (s *Site) Pace(overdue func() bool) { s.processor.Pace(overdue) }

func (s *Site) derive(ev *event.Event) {
	s.processor.keep(ev, true)
	switch {
	case !showable(ev.Type):
	case len(s.derived) < MaxGathered:
		s.derived = append(s.derived, *ev)
	default:
		s.processor.dropped++
	}
}

// Open begins a tick. whole is false if some of its input may be lacking. If the
// tick is not after the last, the clock has been set back, and the site starts anew.
func (s *Site) Open(tick aggregate.Tick, whole bool) {
	if tick <= s.processor.tick {
		s.begin(s.processor.Deployment, s.processor.vertex, s.processor.brake.Overdue)
	}
	whole = whole && tick == s.processor.tick+1
	s.processor.open(tick)
	if !whole {
		s.miss()
	}
	s.derived = nil
	s.engine.Advance(end(tick - 1))
}

// miss tells every rule, here and above, that the open tick lacks events.
func (s *Site) miss() {
	s.processor.batch.missed = s.processor.tick
	s.engine.MissAll(end(s.processor.tick))
}

// Wants reports whether an event of a type could matter at a time, which must not
// be before the last one pushed. The first few of that type are then seen however late
// it is, so that a torrent cannot hide the event that would end its context.
func (s *Site) Wants(typeID int, at event.Time) bool {
	s.engine.Advance(min(at, end(s.processor.tick)) - 1)
	s.processor.brake.Release()
	return s.engine.Wants(typeID) || len(s.processor.routes[typeID]) > 0
}

// Push takes an input event, which must name this site. One that is out of order,
// or outside the open tick, is dropped, and counts as missed.
func (s *Site) Push(ev *event.Event) {
	switch {
	case ev.Time > end(s.processor.tick):
		s.processor.dropped++
		s.miss()
	case !s.engine.Push(ev):
		s.miss()
	default:
		s.processor.keep(ev, true)
	}
}

// Close ends the tick. It returns what the site's tree is to carry, and the first
// MaxGathered events that the site's own rules derived, but for the private ones.
func (s *Site) Close() (aggregate.SiteBatch, []event.Event) {
	s.engine.Advance(end(s.processor.tick))
	if losses := s.engine.Counters().Losses(); losses != s.losses {
		s.processor.batch.missed, s.losses = s.processor.tick, losses
	}
	unsure := s.processor.doubt(s.engine, true)
	out := s.processor.close(nil)
	out.Unsure = out.Unsure || unsure
	d := s.processor.Deployment
	return aggregate.SiteBatch{Tree: d.Tree(), Spec: d.Hash, Tick: s.processor.tick, Batch: out}, s.derived
}

// Unsure reports whether the last tick may lack events of a type that the site derives.
func (s *Site) Unsure(typeID int) bool {
	return s.engine.Unsure(s.processor.Program.Types[typeID], end(s.processor.tick-1))
}

// Holding is the contexts that hold in any of the site's partitions.
func (s *Site) Holding() lang.Contexts { return s.engine.Holding() }

// UnsureContexts is those whose switch the site may have missed, as of the last tick.
func (s *Site) UnsureContexts() lang.Contexts {
	return s.engine.UnsureContexts(end(s.processor.tick - 1))
}

// Checkpoint is that of the site's own rules as of the last tick, or nil before the first.
func (s *Site) Checkpoint() []byte {
	if s.processor.tick == 0 {
		return nil
	}
	return s.engine.Checkpoint()
}

// Restore takes up a checkpoint just after the first Open, if it can read it.
func (s *Site) Restore(checkpoint []byte) bool { return s.engine.Restore(checkpoint) }

// Counters adds up those of the site's engines.
func (s *Site) Counters() rules.Counters {
	sum := s.processor.Counters()
	sum.Add(s.engine.Counters())
	return sum
}
