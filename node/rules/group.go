package rules

import (
	"math/bits"
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A group is the window of one value of GROUP BY. It gives the totals from any
// time on without going through its events, and never subtracts, so a huge float
// that has left the window leaves no error behind.
//
// Invariant: each of the first front events has the totals from itself to the last of
// them, each of the others has its own, and back has the totals of those others.
type group struct {
	key    string
	joined int // its entries in the aggregator's list
	times  []event.Time
	totals []total // len(back) for each event
	front  int
	back   []total
}

func (g *group) add(aggregate int, v event.Value) {
	var t total
	switch v.Kind() {
	case event.Null:
	case event.Int:
		t = total{count: 1, high: v.Int() >> 63, low: uint64(v.Int())}
	case event.Float:
		t = total{count: 1, real: v.Float()}
	default:
		t.count = 1
	}
	g.totals, g.back[aggregate] = append(g.totals, t), g.back[aggregate].plus(t)
}

// since returns what, with back, makes the totals from a time on. Some event must be that late.
func (g *group) since(from event.Time) []total {
	first, _ := slices.BinarySearch(g.times, from)
	if first >= g.front {
		g.turn()
	}
	return g.totals[first*len(g.back):]
}

// turn moves every event to the front.
func (g *group) turn() {
	width := len(g.back)
	for i := len(g.totals) - width - 1; i >= g.front*width; i-- {
		g.totals[i] = g.totals[i].plus(g.totals[i+width])
	}
	for i := range g.front * width {
		g.totals[i] = g.totals[i].plus(g.back[i%width])
	}
	g.front = len(g.times)
	clear(g.back)
}

func (g *group) expire(before event.Time) {
	for len(g.times) > 0 && g.times[0] < before {
		if g.front == 0 {
			g.turn()
		}
		g.times, g.totals, g.front = g.times[1:], g.totals[len(g.back):], g.front-1
	}
}

func (g *group) empty() {
	g.times, g.totals, g.front = g.times[:0], g.totals[:0], 0
	clear(g.back)
}

// A total is a count of values, and their sum: in 128 bits if they are ints.
type total struct {
	count int64
	high  int64
	low   uint64
	real  float64
}

func (t total) plus(more total) total {
	low, carry := bits.Add64(t.low, more.low, 0)
	return total{t.count + more.count, t.high + more.high + int64(carry), low, t.real + more.real}
}

func (t total) result(of lang.Aggregate) event.Value {
	fits := t.high == int64(t.low)>>63
	switch {
	case of.Function == lang.Count:
		return event.IntOf(t.count)
	case t.count == 0:
		return absent
	case of.Of.Kind == event.Float:
	case of.Function == lang.Sum:
		return intIf(fits, int64(t.low))
	case fits:
		t.real = float64(int64(t.low))
	default:
		t.real = float64(t.high)*(1<<64) + float64(t.low)
	}
	if of.Function == lang.Mean {
		t.real /= float64(t.count)
	}
	return event.FloatOf(t.real)
}
