package site

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/site/flow"
)

// A Keeper stores all the traffic that a site sees. Its arguments are good only during a call.
type Keeper interface {
	Packets(*flow.Delta) // of the open second
	Record(*flow.Record) // whole, as it comes
	Close(*Second)
}

// A Second tells a Keeper how much the site saw of the second that has just ended.
type Second struct {
	Tick aggregate.Tick
	// Since is the tick before, or an earlier one if nothing happened in between. If it is
	// Tick itself, the keeper only gets records or losses, and a later Second speaks of their time.
	Since aggregate.Tick
	// Earliest is the first tick to which its packets may belong.
	Earliest aggregate.Tick

	// Gap says why it lacks an unknown amount of traffic, or is empty. Lost says that
	// there was such traffic; otherwise the site had none to see.
	Gap  string
	Lost bool
	// Heard is the last tick in which an export came, or 0. Silence since then is part of a gap that follows it.
	Heard aggregate.Tick

	Lacks   []Lack
	Misses  []Miss
	Weights flow.Counts // the most that one sample can stand for
}

// A Lack is a value that the site cannot tell, or all values if it names none.
type Lack struct {
	Value, Cause string
	Owned        bool // it concerns only the site's part of its zones
}

// tcpValues are those that only packets tell.
var tcpValues = []string{"sessions", "ended", "unanswered", "sent", "resent", "rtt"}

// keep closes the keeper's second.
func (s *Site) keep(second *second) {
	sight, tick := &s.sight, second.tick
	seen := Second{Tick: tick, Since: second.since, Earliest: tick}
	if seen.Since == 0 {
		seen.Since = tick - 1
	}
	if sight.exported {
		seen.Heard = sight.heard
	}
	if sight.backdated != 0 {
		seen.Earliest = min(sight.backdated, tick)
	}
	switch {
	case sight.began < tick && tick <= sight.lostThrough:
		seen.Gap, seen.Lost = sight.lossCause, true
	case sight.blind || tick <= s.config.Since || sight.ended && tick > sight.heard:
		seen.Gap = "the site could not see its traffic"
	}

	if s.misplaced == tick {
		seen.Lacks = []Lack{{Cause: lateServes, Owned: true}}
	}
	seen.doubt(&sight.doubts, sight.exported)
	s.config.Keeper.Close(&seen)
}

// Exported describes some seconds of flow records, for a Keeper that gets them from no site.
func Exported(since, tick aggregate.Tick, d flow.Doubt) Second {
	var all doubts
	all.take(d, tick)
	seen := Second{Tick: tick, Since: since, Earliest: tick, Gap: d.Unbounded, Lost: d.Unbounded != ""}
	seen.doubt(&all, true)
	return seen
}

func (s *Second) doubt(d *doubts, exported bool) {
	s.Weights = d.weights
	for _, value := range tcpValues {
		if exported {
			s.Lacks = append(s.Lacks, Lack{Value: value, Cause: "flow exports tell nothing of TCP"})
		} else if d.droppedThrough != 0 && d.spoils(value, s.Tick) {
			s.Lacks = append(s.Lacks, Lack{Value: value, Cause: d.dropCause})
		}
	}
	for _, miss := range d.misses {
		if miss.Loss != (aggregate.Loss{Through: miss.Through}) {
			s.Misses = append(s.Misses, miss)
		}
	}
}
