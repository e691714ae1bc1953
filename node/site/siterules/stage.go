// Package siterules is the stage of a site's second in which rules run. It makes events
// of what the site has measured and been told, and gives back what the rules derive,
// the contexts that hold, and what each file's tree is to carry.
//
// It owns the state of the rules at one site. It reads the site's windows and sessions
// but changes neither, and touches no file or socket.
package siterules

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A Stage runs every file at one site, once a second. One goroutine drives it, but any
// may tell it of a session's end.
type Stage struct {
	name   dht.Site
	events *Events
	sessions
	set     *catalog.Set
	running []*running
	pacer   *catalog.Pacer

	// The last tick, and the last at which the files, their contexts or the state of congestion changed.
	tick, changed aggregate.Tick
}

// running is one file at the site.
type running struct {
	engine
	name    string
	hash    uint64
	program *lang.Program
	inputs  *inputs
	dropped uint64 // sessions
}

// An engine evaluates one file's rules. In a node it is a leaf of the file's tree, and
// for a capture it is a runner of the whole file. Each tick is Open, any Push, and finish.
type engine interface {
	// Open is told whether the tick has all the input that the rules read.
	Open(tick aggregate.Tick, whole bool)
	Wants(typeID int, at event.Time) bool
	Push(*event.Event)
	// finish adds to out what the engine has for trees and for metrics.
	finish(out *Outcome)
	contexts() (holding, unsure lang.Contexts)
	Counters() rules.Counters
}

// An Outcome is what the rules made of one second.
type Outcome struct {
	Batches  []aggregate.SiteBatch    // for their trees
	Derived  map[uint64]catalog.Yield // by the hash of the file
	Contexts []string                 // that hold from now on, sorted
	Unsure   []string                 // the contexts whose switch may have been missed
}

// New returns a stage that runs a set. events may be nil.
func New(name dht.Site, set *catalog.Set, events *Events) *Stage {
	s := &Stage{name: name, events: events, pacer: catalog.NewPacer(time.Now)}
	s.Follow(set)
	return s
}

// Follow changes the set between two seconds. A file that stays the same keeps its state.
func (s *Stage) Follow(set *catalog.Set) {
	if set == s.set {
		return
	}
	var files []*running
	for _, f := range set.Files {
		i := slices.IndexFunc(s.running, func(r *running) bool { return r.hash == f.Hash })
		if i >= 0 {
			files = append(files, s.running[i])
		} else {
			files = append(files, s.startLeaf(f))
		}
	}
	s.set, s.changed = set, s.tick
	s.setRunning(files)
}

func (s *Stage) setRunning(files []*running) {
	s.running = files
	s.wanted.Store(slices.ContainsFunc(files, func(r *running) bool { return r.inputs.reads.Type(event.Session) }))
}

// Tick runs the rules on a second.
func (s *Stage) Tick(second Second) Outcome {
	s.tick = second.Tick
	if s.set != nil {
		second.mask = s.set.Mask
	}
	second.sessions, second.dropped = s.take()
	second.arrivals = s.events.takeThrough(endOf(second.Tick))
	out := Outcome{Derived: map[uint64]catalog.Yield{}}
	for _, r := range s.running {
		s.run(r, &second, &out)
	}
	slices.Sort(out.Contexts)
	out.Contexts = slices.Compact(out.Contexts)
	return out
}

func (s *Stage) run(r *running, second *Second, out *Outcome) {
	whole := !r.inputs.lacks(second) && !r.missed(second.arrivals)
	if second.dropped > 0 && r.inputs.reads.Type(event.Session) {
		whole = false
		r.dropped += second.dropped
	}
	r.Open(second.Tick, whole)
	held, _ := r.contexts()
	state, areaChanges := r.inputs.state, r.inputs.areas.changes

	for i := range second.arrivals {
		if second.arrivals[i].file == r.hash {
			r.Push(&second.arrivals[i].Event)
		}
	}
	r.inputs.supply(r.engine, second)
	r.finish(out)

	holding, unsure := r.contexts()
	if holding != held || r.inputs.state != state || r.inputs.areas.changes != areaChanges {
		s.changed = second.Tick
	}
	out.Contexts = append(out.Contexts, r.program.ContextNames(holding)...)
	out.Unsure = append(out.Unsure, r.program.ContextNames(unsure)...)
}

func endOf(tick aggregate.Tick) event.Time { return event.Time(tick) * event.Second }

// A Status is how one file stands at a site.
type Status struct {
	Contexts []string
	Counters rules.Counters
	// DroppedSessions is the part of Counters.Dropped that was past MaxSessions.
	DroppedSessions uint64
}

// Status describes each file, by its hash.
func (s *Stage) Status() map[uint64]Status {
	all := map[uint64]Status{}
	for _, r := range s.running {
		holding, _ := r.contexts()
		counters := r.Counters()
		counters.Dropped += r.dropped
		all[r.hash] = Status{r.program.ContextNames(holding), counters, r.dropped}
	}
	return all
}
