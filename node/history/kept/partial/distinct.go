package partial

import (
	"cmp"
	"math"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// Distinct counts keys, so that one which several sites have seen counts once.
type Distinct struct {
	Sure, Maybe Sketch // the keys that are among them, and those that may be

	Unseen   uint64 // the most keys that there can be besides; it may be precision.Unbounded
	Spurious uint64 // the most of Sure that may be false
}

// Range holds the number of keys: for certain if Exact, and else with precision.Confidence.
func (d *Distinct) Range() precision.Range {
	all := Sketch{}
	all.merge(&d.Sure)
	all.merge(&d.Maybe)
	hi := all.count().Hi
	return precision.Range{Lo: min(d.Sure.count().Lo, hi), Hi: hi}.Widen(d.Spurious, d.Unseen)
}

// Exact reports whether the sketches hold all their keys.
func (d *Distinct) Exact() bool { return d.Sure.Below == 0 && d.Maybe.Below == 0 }

func (d *Distinct) merge(other *Distinct) {
	d.Sure.merge(&other.Sure)
	d.Maybe.merge(&other.Maybe)
	d.Unseen = precision.Sum(d.Unseen, other.Unseen)
	d.Spurious = precision.Sum(d.Spurious, other.Spurious)
}

// A Sketch holds the least hashes of a set of keys, and so a fair sample of it. All sites
// must use the same hash. The zero Sketch is empty.
type Sketch struct {
	Hashes []uint64 // after Trim they rise, and none is there twice
	Below  uint64   // it holds every hash below this; 0 if it holds all
}

// Add takes in a key's hash, and holds no more than twice the limit of them.
func (s *Sketch) Add(hash uint64, limit int) {
	if s.Below != 0 && hash >= s.Below {
		return
	}
	if len(s.Hashes) == cap(s.Hashes) {
		s.Trim(limit)
		s.Hashes = slices.Grow(s.Hashes, len(s.Hashes))
	}
	s.Hashes = append(s.Hashes, hash)
}

// Trim puts the sketch in order, and keeps up to limit hashes.
func (s *Sketch) Trim(limit int) {
	slices.Sort(s.Hashes)
	s.Hashes = slices.Compact(s.Hashes)
	if s.Below != 0 {
		end, _ := slices.BinarySearch(s.Hashes, s.Below)
		s.Hashes = s.Hashes[:end]
	}
	if len(s.Hashes) > limit {
		s.Hashes, s.Below = s.Hashes[:limit], s.Hashes[limit]
	}
}

// MaxHashes is the most that a sketch keeps. It then counts within about 2%.
const MaxHashes = 1 << 15

func (s *Sketch) merge(other *Sketch) {
	s.Hashes = append(s.Hashes, other.Hashes...)
	s.Below = min(cmp.Or(s.Below, other.Below), cmp.Or(other.Below, s.Below))
	s.Trim(MaxHashes)
}

func (s *Sketch) count() precision.Range {
	held := uint64(len(s.Hashes))
	if s.Below == 0 {
		return precision.Exactly(held)
	}
	rate := math.MaxUint64 / float64(s.Below) // one key in so many is held
	scaled := float64(held) * rate
	estimate := precision.Range{Lo: uint64(scaled), Hi: precision.Ceil(scaled)}
	count := precision.Sampled(estimate, scaled*(rate-1), precision.Ceil(rate))
	count.Lo = max(count.Lo, held)
	return count
}
