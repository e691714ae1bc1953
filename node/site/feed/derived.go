package feed

import "github.com/treeline-net/treeline/aggregate"

// Derived is what a site's rules have for one metric in one second.
type Derived struct {
	Points []Point
	// Unknown has a bit for each value that had a number which a window cannot hold.
	Unknown uint64
	// Unsure says that points may be lacking, and Blind that the rules lacked input.
	Unsure, Blind bool
}

// SetDerived gives what the rules made of the second that has just closed, by the
// hashes of the specs. It counts in the next. A Derived metric that has no entry is warming.
func (s *Site) SetDerived(bySpec map[uint64]Derived) { s.derived = bySpec }

// takeDerived is told whether tick follows the last one, with none skipped.
func (s *Site) takeDerived(f fed, tick aggregate.Tick, follows bool) {
	d, given := s.derived[f.hash]
	if !f.window.Running() {
		return
	}
	for _, p := range d.Points {
		f.record(p)
	}
	f.window.Note(aggregate.Caveats{Unknown: d.Unknown})
	if d.Unsure || d.Blind || !given || !follows {
		f.window.Resume(tick)
	}
	if d.Blind && f.Due(tick) {
		f.window.Abstain()
	}
}
