package summary

import (
	"math"
	"math/bits"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// binBits gives 128 bins to each doubling, so a bin is under 0.8% wide.
const binBits = 7

// OnePercentTrim is the number of standard deviations above the mean at which
// the top 1% of a normal curve begins.
const OnePercentTrim = 2.326

// A Histogram summarises samples finely enough to trim their outliers. Its
// size follows the bins in use, at most 7,424. The zero value is empty.
type Histogram struct {
	bins  []bin // by rising index
	spare []bin // memory for the next Merge
}

type bin struct {
	index      uint16
	count, sum uint64
	squares    float64
}

// Add counts one sample.
func (h *Histogram) Add(sample uint64) {
	shift := max(bits.Len64(sample)-binBits-1, 0)
	h.add(bin{uint16(shift<<binBits + int(sample>>shift)), 1, sample, float64(sample) * float64(sample)})
}

// Merge counts all the samples of other.
func (h *Histogram) Merge(other *Histogram) {
	merged, own := h.spare[:0], h.bins
	for _, b := range other.bins {
		for len(own) > 0 && own[0].index < b.index {
			merged, own = append(merged, own[0]), own[1:]
		}
		if len(own) > 0 && own[0].index == b.index {
			b.merge(own[0])
			own = own[1:]
		}
		merged = append(merged, b)
	}
	merged = append(merged, own...)
	h.bins, h.spare = merged, h.bins
}

// Reset empties the histogram and keeps its memory.
func (h *Histogram) Reset() { h.bins = h.bins[:0] }

func (h *Histogram) add(b bin) {
	// Samples come in no order, so this search has no branch for the processor to guess.
	i := 0
	for left := len(h.bins); left > 0; left /= 2 {
		below := (int(h.bins[i+left/2].index) - int(b.index)) >> 16 // all ones, or none
		i += (left - left/2) & below
	}
	if i == len(h.bins) || h.bins[i].index != b.index {
		h.bins = slices.Insert(h.bins, i, b)
		return
	}
	h.bins[i].merge(b)
}

func (b *bin) merge(other bin) {
	b.count += other.count
	b.sum = precision.Sum(b.sum, other.sum)
	b.squares += other.squares
}

// Moments describes a set of samples.
type Moments struct {
	Count, Sum uint64  // Sum stops at precision.Unbounded
	Deviation  float64 // the population's standard deviation
}

// Mean is NaN when there are no samples.
func (m Moments) Mean() float64 { return float64(m.Sum) / float64(m.Count) }

// All describes every sample.
func (h *Histogram) All() Moments { return h.upTo(math.Inf(1)) }

// Trimmed describes the samples that are at most the given number of standard
// deviations above the mean. A bin is kept or dropped whole, by its own mean.
func (h *Histogram) Trimmed(deviations float64) Moments {
	all := h.All()
	if all.Sum == precision.Unbounded {
		return all // with no mean, nothing is known to lie above it
	}
	return h.upTo(all.Mean() + deviations*all.Deviation)
}

func (h *Histogram) upTo(limit float64) Moments {
	var kept bin
	for _, b := range h.bins {
		if float64(b.sum)/float64(b.count) <= limit {
			kept.merge(b)
		}
	}
	if kept.count == 0 {
		return Moments{}
	}
	m := Moments{Count: kept.count, Sum: kept.sum}
	m.Deviation = math.Sqrt(max(kept.squares/float64(m.Count)-m.Mean()*m.Mean(), 0))
	return m
}
