package rules

import (
	"math"
	"math/big"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A total is a count of values, and their exact sum. So it does not depend on the
// order of adding, which differs from plan to plan.
//
// Invariant: near is the float nearest to the sum. The sum is near + rest, or else wide.
type total struct {
	count      int64
	near, rest float64
	wide       *big.Float // only for floats that lie too far apart for two to hold their sum
}

// wideBits holds any sum of floats.
const wideBits = 1024 + 1074 + 64

// wideBytes is the most memory that such a sum takes.
const wideBytes = 400

// half is the weight of the upper half of an int.
const half = 1 << 32

func totalOf(v event.Value) total {
	switch v.Kind() {
	case event.Null:
		return total{}
	case event.Int:
		near, rest := twoSum(float64(v.Int()>>32)*half, float64(uint32(v.Int())))
		return total{count: 1, near: near, rest: rest}
	case event.Float:
		return total{count: 1, near: v.Float()}
	}
	return total{count: 1}
}

// twoSum is Knuth's: the rounded sum, and just what the rounding lost.
func twoSum(a, b float64) (sum, lost float64) {
	sum = a + b
	fromB := sum - a
	return sum, (a - (sum - fromB)) + (b - fromB)
}

// plain reports whether near is all of the sum, as it is for counts and most ints.
func (t total) plain() bool { return t.rest == 0 && t.wide == nil }

func (t total) plus(more total) total {
	sum := total{count: t.count + more.count}
	near, lost := twoSum(t.near, more.near)
	if lost == 0 && t.plain() && more.plain() {
		return total{count: sum.count, near: near}
	}
	rest, lostFirst := twoSum(t.rest, more.rest)
	rest, lostNext := twoSum(rest, lost)
	sum.near, sum.rest = twoSum(near, rest)
	if lostFirst == 0 && lostNext == 0 && !math.IsNaN(sum.rest) && t.wide == nil && more.wide == nil {
		return sum
	}
	return narrowed(sum.count, new(big.Float).Add(t.widened(), more.widened()))
}

func (t total) minus(less total) total {
	if less.wide != nil {
		less.wide = new(big.Float).Neg(less.wide)
	}
	return t.plus(total{-less.count, -less.near, -less.rest, less.wide})
}

func (t total) widened() *big.Float {
	if t.wide != nil {
		return t.wide
	}
	return new(big.Float).SetPrec(wideBits).Add(big.NewFloat(t.near), big.NewFloat(t.rest))
}

func narrowed(count int64, sum *big.Float) total {
	near, _ := sum.Float64()
	rest, accuracy := new(big.Float).Sub(sum, big.NewFloat(near)).Float64()
	if accuracy == big.Exact && !math.IsInf(near, 0) {
		return total{count: count, near: near, rest: rest}
	}
	return total{count: count, near: near, wide: sum}
}

func (t total) result(of lang.Aggregate) event.Value {
	switch {
	case of.Function == lang.Count:
		return event.IntOf(t.count)
	case t.count == 0:
		return absent
	case of.Function == lang.Mean:
		return event.FloatOf(t.near / float64(t.count))
	case of.Of.Kind == event.Float:
		return event.FloatOf(t.near)
	}
	// A sum of ints may have more digits than a float, so it is put together in halves of 32 bits.
	upper := math.Floor(t.near / half)
	lower := int64(t.near-upper*half) + int64(t.rest)
	high := int64(upper) + lower>>32
	return intIf(high == int64(int32(high)), high<<32|int64(uint32(lower)))
}
