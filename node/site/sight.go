package site

import (
	"cmp"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/site/flow"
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
	doubts                    doubts

	// These describe the open second.
	blind        bool
	lacksFrames  bool           // it is blind, or some were dropped
	backdated    aggregate.Tick // if not 0, the earliest to which its frames belong
	unseen       aggregate.Caveats
	longest      time.Duration  // of its records
	lacksPackets bool           // some record counted bytes alone
	awaited      bool           // the exporters' next record is not yet due
	settled      aggregate.Tick // the last that lacks records from before the site could read them
}

// An input tells the site what it could not see with the methods below, before the
// Tick that they concern.

// Begin names the first tick that the site could have read in time. What is lost before
// that only puts off its start.
func (s *Site) Begin(first aggregate.Tick) { s.sight.began = first }

// End says that the input is over, and in which tick its last frame came. A capture tells
// nothing of the time after it, so no flow's timer fires any more. Each window is
// incomplete from then on, and missing once it has no second of the capture left.
func (s *Site) End(last aggregate.Tick) { s.sight.ended, s.sight.heard = true, last }

// Blind takes the site out of all coverage, from the open second to the one that ends at
// through. It cannot see, and zeros would pass for a quiet network.
func (s *Site) Blind(through aggregate.Tick) {
	s.sight.blindThrough = max(s.sight.blindThrough, through)
}

// Lose says that frames may have been lost in any second from the open one to the
// one that ends at through. The site is missing from each window that holds one.
func (s *Site) Lose(through aggregate.Tick, cause string) {
	s.sight.lostThrough, s.sight.lossCause = max(s.sight.lostThrough, through), cause
}

// Loss says why the site is missing from its own window at tick, if lost frames are why.
func (s *Site) Loss(tick aggregate.Tick) string {
	lost := s.sight.lostThrough
	if lost <= s.sight.began || tick.Time().Sub(lost.Time()) >= s.config.Window {
		return ""
	}
	return s.sight.lossCause + "; the site is back once that has left the window"
}

// Overdue says that the open second has a frame of a tick that closed without it.
func (s *Site) Overdue(own aggregate.Tick) {
	s.sight.backdated = min(cmp.Or(s.sight.backdated, own), own)
}

// CatchUp is Overdue for a feed that is late as a whole, and not just out of order. Its
// backlog is then taken for the traffic of many seconds.
func (s *Site) CatchUp(own aggregate.Tick) {
	s.Overdue(own)
	s.verdicts.Overdue(uint32(max(s.tick+1-own, 0)))
}

// Drop says that at least so many packets of the open second are not counted.
func (s *Site) Drop(packets uint64) { s.sight.unseen.Dropped += packets }

// HeardExport says that the input is flow records, and in which tick an export last came.
func (s *Site) HeardExport(last aggregate.Tick) { s.sight.exported, s.sight.heard = true, last }

func (s *sight) closeSecond(tick aggregate.Tick) {
	s.blind = tick <= max(s.lostThrough, s.blindThrough)
	s.lacksFrames = s.blind || tick <= s.doubts.droppedThrough
}

// sawAll reports whether the second that is closing has all its traffic, and no other's.
func (s *sight) sawAll() bool { return !s.lacksFrames && !s.ended && s.backdated == 0 }

// qualify tells a window of the second that ends at tick.
func (s *sight) qualify(w *aggregate.Window, tick aggregate.Tick) {
	spec, unseen := w.Spec(), s.unseen
	if flow.Overlong(s.longest, spec.Window) {
		unseen.Overlong = 1
	}
	w.Note(unseen)
	ofFloods := floodkey.Keys(spec)
	if ofFloods {
		s.doubts.widenRises(w, tick)
	} else {
		s.markUnknown(w)
		s.doubts.widen(w, tick)
	}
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
	if s.settled != 0 {
		w.Resume(s.settled)
	}
	// A window shorter than the site's own runs out of exports before the site is blind.
	unheard := (s.exported && !s.awaited || s.ended) && tick.Time().Sub(s.heard.Time()) >= spec.Window
	unheard = unheard && !ofFloods // exporters pause for longer than its one second
	if spec.Due(tick) && (s.blind || unheard || s.ended && spec.Gauge) {
		w.Abstain()
	}
}

// markUnknown marks the values that the input cannot give.
func (s *sight) markUnknown(w *aggregate.Window) {
	if !s.exported || w.Spec().ListsStates() { // a verdict knows what it rests on
		return
	}
	for i, value := range w.Spec().Values {
		if directedValues[value] == nil || value == "packets" && s.lacksPackets {
			w.Unknown(i)
		}
	}
}

func (s *sight) nextSecond() {
	s.doubts.nextSecond()
	s.backdated = 0
	s.blind, s.unseen, s.longest, s.lacksPackets = false, aggregate.Caveats{}, 0, false
}
