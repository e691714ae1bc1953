package overlap

import (
	"iter"
	"math"

	"github.com/treeline-net/treeline/precision"
)

// Copies is the most bytes that are counted again, with precision.Confidence: those of each
// flow at all its sites but the one that saw most of it.
func (s Sample) Copies() uint64 {
	return min(precision.Ceil(s.copiedShare(precision.Tail)*float64(s.Bytes)), s.Bytes)
}

// copiedShare bounds the share rather than the bytes, since the total is known and the
// sample's luck in the one cancels most of its luck in the other.
//
// If the share is r, then r times all points, less the copies' points, has a mean of 0. The bound
// is the greatest r that leaves this sum within a Bernstein margin.
func (s Sample) copiedShare(tail float64) float64 {
	var all, copied, heaviest float64
	var square, linear, constant float64 // the variance, as a polynomial in r
	for entries := range runs(s.Entries, func(e Entry) Fingerprint { return e.Flow }) {
		stride := math.Ldexp(1, int(s.Level.shift(entries[0].Flow)))
		var sum, most float64
		for _, e := range entries {
			sum += float64(e.Points)
			most = max(most, float64(e.Points))
		}
		all += stride * sum
		copied += stride * (sum - most)

		// Only a flow's last point at each site is a matter of luck. That of a light flow stands for
		// others that have none. A heavy flow is known but for that point, whichever way each falls.
		sites, others, variance := float64(len(entries)), float64(len(entries)-1), stride*(stride-1)
		slope, offset := sites, -others
		if most > 1 {
			slope, offset = (1-others)/2, others/2
		}
		square += variance * slope * slope
		linear += variance * 2 * slope * offset
		constant += variance * offset * offset
		heaviest = max(heaviest, max(others, 1)*(stride-1))
	}
	ruledOut := func(r float64) bool {
		variance := max(square*r*r+linear*r+constant, 0)
		return r*all-copied > math.Sqrt(2*tail*variance)+tail*heaviest
	}
	lo, hi := 0.0, 1.0
	for range 20 {
		if middle := (lo + hi) / 2; ruledOut(middle) {
			hi = middle
		} else {
			lo = middle
		}
	}
	return hi
}

// runs yields the stretches of a list whose items have the same flow.
func runs[Item any](list []Item, flow func(Item) Fingerprint) iter.Seq[[]Item] {
	return func(yield func([]Item) bool) {
		for rest := list; len(rest) > 0; {
			n := 1
			for n < len(rest) && flow(rest[n]) == flow(rest[0]) {
				n++
			}
			if !yield(rest[:n]) {
				return
			}
			rest = rest[n:]
		}
	}
}
