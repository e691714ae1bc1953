package feed

import (
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

// sight is what a site could not see, which stands beside its answers.
type sight struct {
	exported bool           // its input is flow records, which tell nothing of TCP
	blindAt  aggregate.Tick // the last second in which it saw nothing

	// These describe the open second.
	blind        bool
	unseen       aggregate.Caveats
	longest      time.Duration // of its records
	lacksPackets bool          // some record counted bytes alone

	warmedAt map[*aggregate.Window]aggregate.Tick // the last tick that marked it as warming
}

// qualify tells a window of the second that ends at tick.
func (s *sight) qualify(w *aggregate.Window, tick aggregate.Tick) {
	spec, unseen := w.Spec(), s.unseen
	// Routers overshoot their timeout by milliseconds.
	if s.longest.Truncate(time.Second) > spec.Window {
		unseen.Overlong = 1
	}
	w.Note(unseen)
	known := s.markUnknown(w)
	if !spec.Due(tick) {
		return
	}
	if !known || s.blind {
		w.Abstain()
		return
	}
	// A window with a gap in it is not full. One mark lasts as long as the window,
	// and a second within it would count the site twice.
	since := tick - aggregate.Tick(spec.Window/time.Second)
	if warmed, ever := s.warmedAt[w]; s.blindAt != 0 && s.blindAt > since && !spec.Gauge && (!ever || warmed <= since) {
		w.Note(aggregate.Caveats{Warming: 1})
		s.warmedAt[w] = tick
	}
}

// markUnknown marks the values of a Sum that the input cannot give, and reports
// whether the metric can be known at all.
func (s *sight) markUnknown(w *aggregate.Window) bool {
	if !s.exported {
		return true
	}
	for i, value := range w.Spec().Values {
		if directedValues[value] != nil && (value != "packets" || !s.lacksPackets) {
			continue
		}
		if w.Spec().Kind != aggregate.Sum {
			return false
		}
		w.Unknown(i)
	}
	return true
}

func (s *sight) nextSecond() {
	s.blind, s.unseen, s.longest, s.lacksPackets = false, aggregate.Caveats{}, 0, false
}
