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
	g.times = append(g.times, now)
	g.before = append(g.before, g.running...)
}

// since returns what running was before a time. Some event must be that late.
func (g *group) since(from event.Time) []total {
	first := g.expired
	if g.times[first] < from {
		first, _ = slices.BinarySearch(g.times, from)
	}
	return g.before[first*len(g.running):]
}

// expire forgets the events before a time, and takes back their room once they are half of all.
func (g *group) expire(before event.Time) {
	for g.expired < len(g.times) && g.times[g.expired] < before {
		g.expired++
	}
	switch {
	case g.expired == len(g.times):
		g.empty()
	case 2*g.expired >= len(g.times):
		g.before = trimmed(slices.Delete(g.before, 0, g.expired*len(g.running)))
		g.times = trimmed(slices.Delete(g.times, 0, g.expired))
		g.expired = 0
		for i, running := range g.running {
			if running.wide != nil {
				g.restart(i)
			}
		}
	}
}

// restart counts an aggregate from the first event, so that a huge float that has
// left does not keep its totals on their slow path.
func (g *group) restart(aggregate int) {
	gone := g.before[aggregate]
	for i := aggregate; i < len(g.before); i += len(g.running) {
		g.before[i] = g.before[i].minus(gone)
	}
	g.running[aggregate] = g.running[aggregate].minus(gone)
}

func (g *group) empty() {
	g.times = trimmed(g.times[:0])
	g.before = trimmed(g.before[:0])
	g.expired = 0
	clear(g.running)
}
