// Package workload makes what the simulated sites see: generated flows, random
// walks or captures, of which every policy and the oracle read the one History, or
// else Events for rules. It knows no tree or link, and opens no file but the captures.
//
// Seconds count from 1: second n is the input that tick n is the first to cover.
// Sites, and their own routes, go by their place in the roster, and metrics by theirs
// in the scenario.
package workload

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
)

// epoch is the start of every run. It is a whole hour, so every metric has a tick there.
const epoch = 1_800_000_000

// Tick is the tick that ends a second of the run.
func Tick(second int) aggregate.Tick { return aggregate.Tick(epoch + second) }

// Time is the time of day at some time into the run.
func Time(into time.Duration) time.Time { return Tick(0).Time().Add(into) }

// SecondOf undoes Tick.
func SecondOf(tick aggregate.Tick) int { return int(tick - epoch) }

// Span is how many seconds of input a tick of the metric covers.
func Span(spec *aggregate.Spec) int {
	if spec.Gauge {
		return int(spec.Every / time.Second)
	}
	return int(spec.Window / time.Second)
}

// A Second is all that passed along one route in one second. In most workloads
// each route is a site, and that is also what the site saw.
type Second struct {
	Flows   int // that began in it
	Metrics []Input
	Parts   []Part // if a metric carries a sample of flows, and the workload makes no packets

	Bursts []Burst // if the workload makes packets
	// Grain is as Metrics, for what a steady route's flows send in two milliseconds, and at least
	// two packets of each. A record cannot place them more finely at the two ends of a window.
	Grain []Input
	// Feed is all that reaches the node, in the Second of a site's own route, if the site has a probe.
	Feed Feed
}

// A Part is the bytes of one direction of a flow in one second.
type Part struct {
	Flow  overlap.Fingerprint
	Bytes uint64
}

// CarriesFlows reports whether one of the metrics carries the sample by which sites notice overlap.
func CarriesFlows(specs []aggregate.Spec) bool {
	return slices.ContainsFunc(specs, func(spec aggregate.Spec) bool { return spec.CarriesFlows })
}

// A Feed is what a site's probe hands to its node in one second.
type Feed struct {
	Captured []Burst
	Dropped  uint64 // packets, by the kernel
	Exports  []Export

	// Oldest is the second of the oldest packet that a cache still has, or 0. The node is not told.
	Oldest int
}

// An Export is a datagram that arrives some time into the run, unless it is Lost.
type Export struct {
	Lost   bool
	At     time.Duration
	Data   []byte
	Oldest int // the second of its oldest packet, if it is from a cache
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

// A Source makes each route's seconds, in order.
type Source interface {
	// Next makes one second for every route.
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
func (h *History) Remembers(after int) bool { return after >= h.Forgotten() }

// Forgotten is the last second that At can no longer give.
func (h *History) Forgotten() int { return h.last - len(h.ring) }

// At returns what passed along a route in a second that is remembered.
func (h *History) At(route, second int) *Second { return &h.ring[second%len(h.ring)][route] }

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
