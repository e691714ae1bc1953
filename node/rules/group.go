package rules

import (
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
)

// A group is the window of one value of GROUP BY. Its totals from any time on are
// the difference of two running ones, which is sound because totals are exact.
type group struct {
	key    string
	joined int // its entries in the aggregator's list

	running []total      // by aggregate
	times   []event.Time // of its events
	before  []total      // for each event, what running was before it
	expired int          // how many of the first events are gone
}

// join begins a new event, whose values the caller then adds to running.
func (g *group) join(now event.Time) {
	g.times, g.before = append(g.times, now), append(g.before, g.running...)
}

// since returns what running was before a time. Some event must be that late.
func (g *group) since(from event.Time) []total {
	first, _ := slices.BinarySearch(g.times, from)
	return g.before[first*len(g.running):]
}

// expire forgets the events before a time. Once they are half of all, the totals
// start anew, so that a huge float that has left does not keep them on their slow path.
func (g *group) expire(before event.Time) {
	for g.expired < len(g.times) && g.times[g.expired] < before {
		g.expired++
	}
	switch {
	case g.expired == len(g.times):
		g.empty()
	case 2*g.expired >= len(g.times):
		width := len(g.running)
		kept := g.before[g.expired*width:]
		for i := range kept {
			g.before[i] = kept[i].minus(kept[i%width])
		}
		for i := range g.running {
			g.running[i] = g.running[i].minus(kept[i])
		}
		g.before, g.times, g.expired = trimmed(g.before[:len(kept)]), trimmed(slices.Delete(g.times, 0, g.expired)), 0
	}
}

func (g *group) empty() {
	g.times, g.before, g.expired = trimmed(g.times[:0]), trimmed(g.before[:0]), 0
	clear(g.running)
}
