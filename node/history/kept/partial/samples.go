package partial

import (
	"maps"
	"math"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// Samples are round trips in microseconds, each known to lie between two values. Each is in
// Lows once and in Highs once. Its Range there is [1, 1], or [0, 1] if it may not be one of them.
type Samples struct{ Lows, Highs map[uint32]precision.Range }

// Add counts some samples that lie between low and high.
func (s *Samples) Add(low, high uint32, count precision.Range) {
	addAt(&s.Lows, low, count)
	addAt(&s.Highs, high, count)
}

func addAt(counts *map[uint32]precision.Range, value uint32, count precision.Range) {
	if *counts == nil {
		*counts = map[uint32]precision.Range{}
	}
	(*counts)[value] = (*counts)[value].Add(count)
}

func (s *Samples) merge(other *Samples) {
	for value, count := range other.Lows {
		addAt(&s.Lows, value, count)
	}
	for value, count := range other.Highs {
		addAt(&s.Highs, value, count)
	}
}

// percentile bounds the least sample that so many percent are no greater than. There were so
// many samples in all: those beyond the ones held may be anything, and some held may be false.
func (s *Samples) percentile(percent float64, number precision.Range) (lo, hi float64) {
	if s == nil {
		return 0, math.Inf(1)
	}
	var held precision.Range
	for _, count := range s.Lows {
		held = held.Add(count)
	}
	unseen, spurious := number.Hi-min(held.Hi, number.Hi), held.Lo-min(number.Lo, held.Lo)
	reaches := func(upTo, above uint64) bool {
		return upTo > 0 && 100*float64(upTo) >= percent*(float64(upTo)+float64(above))
	}

	// It is least if all that may be low is there, and of the rest only what must be.
	upTo, above := unseen, held.Lo-spurious
	for _, value := range slices.Sorted(maps.Keys(s.Lows)) {
		if reaches(upTo, above) {
			break
		}
		lo = float64(value)
		upTo = precision.Sum(upTo, s.Lows[value].Hi)
		above -= min(s.Lows[value].Lo, above)
	}

	upTo, above = 0, precision.Sum(held.Hi, unseen)
	for _, value := range slices.Sorted(maps.Keys(s.Highs)) {
		upTo += s.Highs[value].Lo
		above -= min(s.Highs[value].Hi, above)
		if above == 0 || reaches(upTo-min(spurious, upTo), above) {
			return lo, float64(value)
		}
	}
	return lo, math.Inf(1)
}
