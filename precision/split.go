package precision

import (
	"math"
	"slices"
)

// Kept is the part of its allowance that a vertex keeps for its own filter.
const Kept = 0.2

const (
	// reviewEvery is the number of ticks between a policy's turns.
	reviewEvery = 5
	// memory is about how many ticks of cost a review looks back on.
	memory = 300
	fade   = 1 - 1.0/memory
	// smoothing is the weight of one tick in a running mean.
	smoothing = 0.1
	// slack is the least part of a budget that an uneven split leaves unused, so
	// that the children's totals can drift for a while without new grants.
	slack = 0.04
)

// A Claim is one child's standing in a split.
type Claim struct {
	// Factor is its grant, as a multiple of the even grant.
	Factor float64
	// Least and Most bound the factors that make sense for it.
	Least, Most float64
	// Cost counts the updates of its subtree in Ticks ticks since the factors last
	// changed. Both fade with age.
	Cost, Ticks float64

	next  float64 // the factor that it is about to be given, or 0
	rate  float64
	usual float64 // its weight of late
	swing float64 // the furthest that its weight has lately been from the usual
}

// NewClaim returns the claim of a newcomer, which has the even grant.
func NewClaim() Claim { return Claim{Factor: 1, Least: 1, Most: 1} }

// Charge notes what the child's subtree cost in one tick.
func (c *Claim) Charge(updates int) {
	c.Cost, c.Ticks = c.Cost*fade+float64(updates), c.Ticks*fade+1
	c.rate += smoothing * (float64(updates) - c.rate)
}

// Forget drops the costs so far.
func (c *Claim) Forget() { c.Cost, c.Ticks = 0, 0 }

func (c *Claim) weigh(weight float64) {
	if c.usual == 0 {
		c.usual = weight
	}
	c.usual += smoothing * (weight - c.usual)
	c.swing = max(c.swing*(1-smoothing/4), math.Abs(weight-c.usual))
}

// Rate is the subtree's cost in updates a tick, over the last ten or so.
func (c *Claim) Rate() float64 { return c.rate }

// A Split is the claims on one vertex's budget.
// Invariant, restored by each Settle: Load of the factors is at most 1.
type Split struct {
	Claims []*Claim
	// Weights has a row for each cell that must stay within the budget: the part
	// of it that each child uses under the even grant. The first row is the cell
	// that costs are mostly due to. Each row adds up to 1.
	Weights [][]float64
	// Drifts says that the weights follow the traffic.
	Drifts bool
}

// Load is the part of the budget that the factors would use, in the worst cell.
func (s *Split) Load(factors []float64) float64 {
	var worst float64
	for _, row := range s.Weights {
		var load float64
		for i, weight := range row {
			load += factors[i] * weight
		}
		worst = max(worst, load)
	}
	return worst
}

// Fit scales factors to use as much of the budget as is safe, within their bounds.
func (s *Split) Fit(factors []float64) {
	// Each round hands what the bounds held back to the other children.
	for range 8 {
		scale := s.room(factors, 1) / s.Load(factors)
		for i, claim := range s.Claims {
			factors[i] = min(max(factors[i]*scale, claim.Least), claim.Most)
		}
	}
	s.shrink(factors, 1)
}

// room is the load that leaves some part of the margin for drift. No drift can
// overspend factors of at most 1.
func (s *Split) room(factors []float64, part float64) float64 {
	if !s.Drifts || slices.Max(factors) <= 1 {
		return 1
	}
	margin := slack
	for i, claim := range s.Claims {
		margin += 2 * math.Abs(factors[i]-1) * claim.swing
	}
	return 1 / (1 + part*margin)
}

// shrink restores the whole margin, if less than part of it is left.
func (s *Split) shrink(factors []float64, part float64) {
	const rounding = 1 + 1e-9
	load := s.Load(factors)
	if load <= s.room(factors, part)*rounding {
		return
	}
	scale := max(s.room(factors, 1)/load, 1/slices.Max(factors))
	for i := range factors {
		factors[i] *= scale
	}
}

// Settle is the mechanism, run once a tick; turn counts those runs. It keeps the
// factors within the budget whatever the policy says, and takes allowance a tick
// before it gives it, which leaves time for the first ranges to narrow.
func (s *Split) Settle(policy Policy, turn int) {
	if len(s.Weights) == 0 {
		return
	}
	factors := make([]float64, len(s.Claims))
	giving := false
	for i, claim := range s.Claims {
		claim.weigh(s.Weights[0][i])
		giving = giving || claim.next > 0
		factors[i], claim.next = max(claim.Factor, claim.next), 0
	}
	s.shrink(factors, 0.5)
	for i, claim := range s.Claims {
		claim.Factor = factors[i]
	}
	if giving || turn%reviewEvery != 0 {
		return
	}
	if wanted := policy.Divide(s); wanted != nil {
		s.shrink(wanted, 0.5)
		for i, claim := range s.Claims {
			claim.Factor, claim.next = min(claim.Factor, wanted[i]), wanted[i]
			claim.Forget()
		}
	}
}
