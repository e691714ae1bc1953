// Package precision is the arithmetic of bounded error: ranges that contain an
// exact value, the doubts that lie between a count and the traffic, the filter that
// keeps a child silent while its value stays in range, and the split of a parent's
// allowance among its children.
//
// Everything here is a plain value. Nothing reads a clock or does I/O.
package precision

import (
	"fmt"
	"math"
	"math/bits"
)

// A Range is known to contain a cell's exact value. The zero Range is exactly 0.
// Invariant: Lo <= Hi.
type Range struct{ Lo, Hi uint64 }

// Unbounded is where sums stop. As the upper end of a sum's range, it bounds nothing.
const Unbounded = math.MaxUint64

// Exactly returns the range that holds only value.
func Exactly(value uint64) Range { return Range{value, value} }

// Width is the doubt that r leaves.
func (r Range) Width() uint64 { return r.Hi - r.Lo }

// Contains reports whether every value of inner lies in r.
func (r Range) Contains(inner Range) bool { return r.Lo <= inner.Lo && inner.Hi <= r.Hi }

// Add returns the range of a sum.
func (r Range) Add(other Range) Range { return Range{Sum(r.Lo, other.Lo), Sum(r.Hi, other.Hi)} }

// Widen moves the ends of r apart, as far as counts go.
func (r Range) Widen(below, above uint64) Range {
	return Range{r.Lo - min(below, r.Lo), Sum(r.Hi, above)}
}

// Min returns the range of the lesser of two values.
func (r Range) Min(other Range) Range { return Range{min(r.Lo, other.Lo), min(r.Hi, other.Hi)} }

// Max returns the range of the greater of two values.
func (r Range) Max(other Range) Range { return Range{max(r.Lo, other.Lo), max(r.Hi, other.Hi)} }

func (r Range) String() string { return fmt.Sprintf("[%d, %d]", r.Lo, r.Hi) }

// Ceil rounds an amount that is not negative up to a count. It stops at Unbounded.
func Ceil(amount float64) uint64 {
	if amount < Unbounded {
		return uint64(math.Ceil(amount))
	}
	return Unbounded
}

// Sum adds two counts. It stops at Unbounded instead of wrapping, so no
// input can turn a range inside out.
func Sum(a, b uint64) uint64 {
	sum, carry := bits.Add64(a, b, 0)
	if carry != 0 {
		return Unbounded
	}
	return sum
}
