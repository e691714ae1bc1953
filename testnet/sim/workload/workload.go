// Package workload makes what the simulated sites see: generated flows, random
// walks or captures, of which every policy and the oracle read the one History, or
// else Events for rules. It knows no tree or link, and opens no file but the captures.
//
// Seconds count from 1: second n is the input that tick n is the first to cover.
// Sites go by their place in the roster, and metrics by theirs in the scenario.
package workload

import (
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

// epoch is the start of every run. It is a whole hour, so every metric has a tick there.
const epoch = 1_800_000_000

// Tick is the tick that ends a second of the run.
func Tick(second int) aggregate.Tick { return aggregate.Tick(epoch + second) }

// SecondOf undoes Tick.
func SecondOf(tick aggregate.Tick) int { return int(tick - epoch) }

// Span is how many seconds of input a tick of the metric covers.
func Span(spec *aggregate.Spec) int {
	if spec.Gauge {
		return int(spec.Every / time.Second)
	}
	return int(spec.Window / time.Second)
}

// A Second is all that one site saw in one second.
type Second struct {
	Flows   int // that began in it
	Metrics []Input
}

// An Input is one metric's part of a Second.
type Input struct {
	// Sums has one total for each value. A distribution's are its samples' count and sum.
	Sums []uint64
	// Keys holds each key once. A distribution's are the bins of its samples.
	Keys    []Count
	Samples []uint64
	Abstain bool // the site does not know
}

// A Source makes each site's seconds, in order.
type Source interface {
	// Next makes one second for every site.
	Next(second int) ([]Second, error)
	// Name is the key as windows and frames hold it.
	Name(Key) string
	Close()
}

// A History keeps a source's latest seconds. Between calls of Extend, any
// goroutine may read it.
type History struct {
	Source
	ring [][]Second
	last int
}

// NewHistory returns a history that remembers keep seconds.
func NewHistory(source Source, keep int) *History {
	return &History{Source: source, ring: make([][]Second, keep)}
}

// Extend makes every second up to the given one.
func (h *History) Extend(second int) error {
	for ; h.last < second; h.last++ {
		sites, err := h.Next(h.last + 1)
		if err != nil {
			return err
		}
		h.ring[(h.last+1)%len(h.ring)] = sites
	}
	return nil
}

// Remembers reports whether At can still give the seconds after this one.
func (h *History) Remembers(after int) bool { return after >= h.last-len(h.ring) }

// At returns what a site saw in a second that is remembered.
func (h *History) At(site, second int) *Second { return &h.ring[second%len(h.ring)][site] }

// Totals is the sum of some inputs. The zero Totals is empty.
type Totals struct {
	Sums [aggregate.MaxValues]uint64
	Keys Tally
}

// Signs for Totals.Add.
const (
	Plus  uint64 = 1
	Minus        = ^uint64(0)
)

// Add adds sums and keys, or takes them away.
func (t *Totals) Add(sums []uint64, keys []Count, sign uint64) {
	for i, sum := range sums {
		t.Sums[i] += sign * sum
	}
	for _, count := range keys {
		t.Keys.Add(count.Key, sign*count.Amount)
	}
}

// Reset empties the totals.
func (t *Totals) Reset() {
	clear(t.Sums[:])
	t.Keys.Reset()
}
