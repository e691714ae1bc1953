package ruleset

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// A Site runs every file at one site, once a second. One goroutine drives it, but any
// may tell it of a session's end.
type Site struct {
	name    dht.Site
	records *Records
	sessions
	set     *Set
	running []*running
	pacer   *pacer

	window aggregate.Tick // of the congestion signs, after Resume
	// The last tick, and the last at which the files, their contexts or the state of congestion changed.
	tick, changed aggregate.Tick
}

type running struct {
	*File
	site    *placement.Site
	inputs  *inputs
	window  *aggregate.Window
	dropped uint64          // sessions
	resumed *FileCheckpoint // until the first tick
}

// An Outcome is what the rules made of one second.
type Outcome struct {
	Windows  []*aggregate.Window // of their trees, just closed
	Derived  map[uint64]Yield    // by the hash of the file
	Contexts []string            // that hold from now on, sorted
	Unsure   []string            // the contexts whose switch may have been missed
}

// NewSite returns a site that runs a set. records may be nil.
func NewSite(name dht.Site, set *Set, records *Records) *Site {
	s := &Site{name: name, records: records, pacer: newPacer()}
	s.Follow(set)
	return s
}

// Follow changes the set between two seconds. A file that stays the same keeps its state.
func (s *Site) Follow(set *Set) {
	if set == s.set {
		return
	}
	before := s.running
	s.set, s.running, s.changed = set, nil, s.tick
	for _, f := range set.Files {
		if i := slices.IndexFunc(before, func(r *running) bool { return r.Hash == f.Hash }); i >= 0 {
			s.running = append(s.running, before[i])
		} else {
			r := &running{File: f, site: f.NewSite(s.name), inputs: newInputs(s.name, f.Program), window: aggregate.NewWindow(f.Spec, 0)}
			r.site.Pace(s.pacer.overdue)
			s.running = append(s.running, r)
		}
	}
	s.wanted.Store(slices.ContainsFunc(s.running, func(r *running) bool { return r.inputs.reads(event.Session) }))
}

// Tick runs the rules on a second.
func (s *Site) Tick(second Second) (out Outcome) {
	var dropped uint64
	s.tick = second.Tick
	out.Derived = map[uint64]Yield{}
	second.sessions, dropped = s.take()
	recorded := s.records.takeThrough(event.Time(second.Tick) * event.Second)
	for _, r := range s.running {
		whole := !r.inputs.lacks(&second) && !passedOver(recorded, r.File)
		if dropped > 0 && r.inputs.reads(event.Session) {
			whole, r.dropped = false, r.dropped+dropped
		}
		s.pacer.begin(r.Hash)
		r.site.Open(second.Tick, whole)
		r.resume(second.Tick, s.window)
		held, state := r.site.Holding(), r.inputs.state
		for i := range recorded {
			if recorded[i].file == r.Hash {
				r.site.Push(&recorded[i].Event)
			}
		}
		r.inputs.supply(r.site, &second)
		relayed, derived := r.site.Close()
		if held != r.site.Holding() || state != r.inputs.state {
			s.changed = second.Tick
		}
		r.window.Carry(relayed)
		r.window.Close(second.Tick)
		out.Windows = append(out.Windows, r.window)
		out.Derived[r.Hash] = Yield{derived, !whole || len(derived) == placement.MaxGathered, r.site.Unsure}
		out.Contexts = append(out.Contexts, r.Program.ContextNames(r.site.Holding())...)
		out.Unsure = append(out.Unsure, r.Program.ContextNames(r.site.UnsureContexts())...)
	}
	slices.Sort(out.Contexts)
	out.Contexts = slices.Compact(out.Contexts)
	return out
}

// A Status is how one file stands at a site.
type Status struct {
	Contexts []string
	Counters rules.Counters
}

// Status describes each file, by its hash.
func (s *Site) Status() map[uint64]Status {
	all := map[uint64]Status{}
	for _, r := range s.running {
		counters := r.site.Counters()
		counters.Dropped += r.dropped
		all[r.Hash] = Status{r.Program.ContextNames(r.site.Holding()), counters}
	}
	return all
}
