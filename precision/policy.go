package precision

import (
	"math"
	"slices"
)

// A Policy decides how a vertex's budget is divided. It can make a tree cheaper
// or dearer, but never an answer false.
type Policy interface {
	// Divide returns a positive factor for each claim, or nil to change nothing.
	// It must not change the split.
	Divide(split *Split) []float64
}

// Even gives every child the same grant, for good. Since grants are relative to
// each child's own total, that divides shares in proportion to the totals.
type Even struct{}

// Divide changes nothing.
func (Even) Divide(*Split) []float64 { return nil }

// Tuned moves allowance toward the children whose subtrees cost most.
//
// A value that walks at random leaves a range at a rate of 1/width². The sum of
// such rates is least when each width is in proportion to (width² x cost)^(1/3).
type Tuned struct{}

const (
	// benefitOfDoubt is added to every cost, since a silent child is not free.
	benefitOfDoubt = 0.5
	// leastGain is the part of the cost that a move must be expected to save.
	leastGain = 0.08
	// payback is the number of ticks in which a move must pay for itself.
	payback = 300
)

// Divide moves only if the saving is more than chance would seem to promise, and
// will soon have paid for the grants.
func (Tuned) Divide(split *Split) []float64 {
	n := len(split.Claims)
	best := make([]float64, n)
	var cost float64
	for i, c := range split.Claims {
		cost += c.Cost + benefitOfDoubt
		weight := max(split.Weights[0][i], 1e-6)
		best[i] = math.Cbrt(c.Factor * c.Factor * (c.Cost + benefitOfDoubt) / weight)
	}
	split.Fit(best)
	// The even split alone needs no slack, so it can be the better one.
	if even := slices.Repeat([]float64{1}, n); expectedCost(split, even) < expectedCost(split, best) {
		best = even
	}
	// Each child gets a grant, and may have to narrow its ranges.
	grants := 2 * float64(n)
	// Among alike children the seeming saving is a third of a chi-square variable.
	chance := (float64(n) + 4*math.Sqrt(2*float64(n))) / 3
	saving := cost - expectedCost(split, best)
	if saving <= max(chance, leastGain*cost) || saving*payback <= grants*split.Claims[0].Ticks {
		return nil
	}
	return best
}

func expectedCost(split *Split, factors []float64) float64 {
	var cost float64
	for i, c := range split.Claims {
		change := c.Factor / factors[i]
		cost += (c.Cost + benefitOfDoubt) * change * change
	}
	return cost
}
