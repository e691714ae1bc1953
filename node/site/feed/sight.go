package feed

import (
	"cmp"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input/netflow"
)

// sight is what a site could not see, which stands beside its answers.
type sight struct {
	exported bool           // its input is flow records, which tell nothing of TCP
	ended    bool           // its input is over
	heard    aggregate.Tick // the last in which an export came, or the last frame of an input that is over

	// Any second from the open one through these may lack frames, or be without a link.
	lostThrough, blindThrough aggregate.Tick
	lossCause                 string
	began                     aggregate.Tick // the first that the site could have read in time

	// These describe the open second.
	blind        bool
	backdated    aggregate.Tick // if not 0, the earliest to which its frames belong
	unseen       aggregate.Caveats
	longest      time.Duration // of its records
	lacksPackets bool          // some record counted bytes alone
}

// endAt says that the input ended in an earlier second. A capture tells nothing of the
// time after it, so each window is incomplete from then on, and missing once it has
// no second of the capture left.
func (s *sight) endAt(last aggregate.Tick) { s.ended, s.heard = true, last }

// lose says that frames may have been lost in any second from the open one to the
// one that ends at through. The site is missing from each window that holds one.
func (s *sight) lose(through aggregate.Tick, cause string) {
	s.lostThrough, s.lossCause = max(s.lostThrough, through), cause
}

// overdue says that the open second has a frame of a tick that closed without it.
func (s *sight) overdue(own aggregate.Tick) { s.backdated = min(cmp.Or(s.backdated, own), own) }

// loss says why the site is missing from its own window at tick, if lost frames are why.
func (s *Site) loss(tick aggregate.Tick) string {
	if s.lostThrough <= s.began || tick.Time().Sub(s.lostThrough.Time()) >= s.config.Window {
		return ""
	}
	return s.lossCause + "; the site is back once that has left the window"
}

// qualify tells a window of the second that ends at tick.
func (s *sight) qualify(w *aggregate.Window, tick aggregate.Tick) {
	spec, unseen := w.Spec(), s.unseen
	if netflow.Overlong(s.longest, spec.Window) {
		unseen.Overlong = 1
	}
	w.Note(unseen)
	s.markUnknown(w)
	// What was lost while the node was starting only puts off its start.
	if s.began < tick && tick <= s.lostThrough {
		w.Lose()
	}
	if s.backdated != 0 {
		w.Backdate(s.backdated)
	}
	if s.blind || s.ended {
		w.Resume(tick)
	}
	// A window shorter than the site's own runs out of exports before the site is blind.
	unheard := (s.exported || s.ended) && tick.Time().Sub(s.heard.Time()) >= spec.Window
	if spec.Due(tick) && (s.blind || unheard || s.ended && spec.Gauge) {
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
	s.backdated = 0
	s.blind, s.unseen, s.longest, s.lacksPackets = false, aggregate.Caveats{}, 0, false
}
