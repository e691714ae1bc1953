// Package overlap finds the traffic that several sites see, from small samples of their flows.
//
// Every site numbers the bytes of each flow from a start that the flow's Fingerprint gives, and
// samples those whose number is a multiple of a stride. These are the flow's points. A flow has
// points in proportion to its bytes, and where two sites see it, the one that sees less has no
// point that the other lacks. So samples show which sites share flows, and about how many bytes.
//
// Strides are powers of two, so a sample can be thinned to a coarser Level with no more than
// itself, and samples of any sites can be merged. Everything here is a plain value, and knows
// nothing of trees: stored flows will do as well as a live site's.
package overlap

import (
	"cmp"
	"math"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

const (
	// Size is the most points that a sample is meant to have. It has at least 74% as many.
	Size = 560
	// MaxEntries is the most that a sample has, even if its flows were chosen to be in it.
	MaxEntries = 2048
)

// A Level says how coarse a sample is. Each one more doubles the stride of a quarter of all flows.
type Level uint8

// MaxLevel has strides of 2^56 bytes.
const MaxLevel Level = 56 * levelsPerDoubling

const (
	levelsPerDoubling = 4
	// refineBelow keeps a total that wavers from changing the level to and fro.
	refineBelow = 0.93
)

// shift is the logarithm of a flow's stride. The fingerprint's top bits say when that doubles.
func (l Level) shift(flow Fingerprint) uint { return (uint(l) + uint(flow>>62)) / levelsPerDoubling }

// first counts the bytes of a flow that come before its first point.
func (l Level) first(flow Fingerprint) uint64 { return uint64(flow) & (1<<l.shift(flow) - 1) }

// expected is the mean number of points in some bytes.
func (l Level) expected(bytes uint64) float64 {
	doubled := float64(l%levelsPerDoubling) / levelsPerDoubling
	return math.Ldexp(float64(bytes)*(1-doubled/2), -int(l/levelsPerDoubling))
}

// fit returns the level that follows l, for a sample of so many bytes.
func (l Level) fit(bytes uint64) Level {
	for l < MaxLevel && l.expected(bytes) > Size {
		l++
	}
	for l > 0 && (l-1).expected(bytes) <= refineBelow*Size {
		l--
	}
	return l
}

// points counts every 2^shift-th of some things, from the one that the low bits of start give.
func points(things, start uint64, shift uint) uint32 {
	first := start & (1<<shift - 1)
	if things <= first {
		return 0
	}
	return uint32(min((things-first-1)>>shift+1, math.MaxUint32))
}

// An Entry is the points of one flow at one site.
type Entry struct {
	Flow   Fingerprint
	Site   dht.Site
	Points uint32
	Mark   Mark
}

// Compare orders entries by flow, and then by site.
func (e Entry) Compare(other Entry) int {
	if e.Flow != other.Flow {
		return cmp.Compare(e.Flow, other.Flow)
	}
	return cmp.Compare(e.Site, other.Site)
}

// A Sample stands for the flows of some sites over a span of time. It is never changed.
type Sample struct {
	Level Level
	Bytes uint64 // at least all that the sites counted, in the sample or not
	// Seconds is the span. It is 0 if the sample can show that sites share, but not how much.
	Seconds int
	Entries []Entry // in order, each with a point or more
}

// Thin returns the sample as it would have been at a level, unless it is that coarse already.
func (s Sample) Thin(level Level) Sample {
	if level <= s.Level {
		return s
	}
	thinned := Sample{Level: level, Bytes: s.Bytes, Seconds: s.Seconds}
	for _, e := range s.Entries {
		from := s.Level.shift(e.Flow)
		e.Points = points(uint64(e.Points), uint64(e.Flow)>>from, level.shift(e.Flow)-from)
		if e.Points > 0 {
			thinned.Entries = append(thinned.Entries, e)
		}
	}
	return thinned
}

// Fit thins the sample to its Size.
func (s Sample) Fit() Sample {
	s = s.Thin(s.Level.fit(s.Bytes))
	for len(s.Entries) > MaxEntries && s.Level < MaxLevel {
		s = s.Thin(s.Level + 1)
	}
	return s
}

// Merge returns the sample of all that some samples stand for, at the coarsest of their levels.
func Merge(samples ...Sample) Sample {
	if len(samples) == 1 {
		return samples[0]
	}
	var merged Sample
	for i, s := range samples {
		merged.Level = max(merged.Level, s.Level)
		merged.Bytes = precision.Sum(merged.Bytes, s.Bytes)
		if i == 0 || s.Seconds < merged.Seconds {
			merged.Seconds = s.Seconds
		}
	}
	var all []Entry
	for _, s := range samples {
		all = append(all, s.Thin(merged.Level).Entries...)
	}
	slices.SortFunc(all, Entry.Compare)
	merged.Entries = all[:0]
	for _, e := range all {
		// Samples of one site at different times can both have a flow.
		if last := len(merged.Entries) - 1; last >= 0 && merged.Entries[last].Compare(e) == 0 {
			merged.Entries[last].Points = max(merged.Entries[last].Points, e.Points)
		} else {
			merged.Entries = append(merged.Entries, e)
		}
	}
	return merged
}
