package feed

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/rules/ruleset"
)

// Derive takes what the rules made of the second that has just closed. It counts in
// the next. A metric of events that gets nothing is warming.
func (s *Site) Derive(yields map[uint64]ruleset.Yield) {
	s.derived = map[uint64]metric.Derived{}
	for _, f := range s.fed {
		if d, given := f.Derive(yields); given {
			s.derived[f.hash] = d
		}
	}
}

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
