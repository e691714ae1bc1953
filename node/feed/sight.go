package feed

import (
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/export"
)

// sight is what a site could not see, which stands beside its answers.
type sight struct {
	exported bool           // its input is flow records, which tell nothing of TCP
	heard    aggregate.Tick // the last in which an export came

	// These describe the open second.
	blind        bool
	unseen       aggregate.Caveats
	longest      time.Duration // of its records
	lacksPackets bool          // some record counted bytes alone
}

// qualify tells a window of the second that ends at tick.
func (s *sight) qualify(w *aggregate.Window, tick aggregate.Tick) {
	spec, unseen := w.Spec(), s.unseen
	if export.Overlong(s.longest, spec.Window) {
		unseen.Overlong = 1
	}
	w.Note(unseen)
	s.markUnknown(w)
	if s.blind {
		w.Resume(tick)
	}
	// A window shorter than the site's own runs out of exports before the site is blind.
	unheard := s.exported && tick.Time().Sub(s.heard.Time()) >= spec.Window
	if spec.Due(tick) && (s.blind || unheard) {
		w.Abstain()
	}
}

// markUnknown marks the values that the input cannot give.
func (s *sight) markUnknown(w *aggregate.Window) {
	if !s.exported {
		return
	}
	for i, value := range w.Spec().Values {
		if directedValues[value] == nil || value == "packets" && s.lacksPackets {
			w.Unknown(i)
		}
	}
}

func (s *sight) nextSecond() {
	s.blind, s.unseen, s.longest, s.lacksPackets = false, aggregate.Caveats{}, 0, false
}
