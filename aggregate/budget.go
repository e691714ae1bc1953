package aggregate

import (
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// Bounds on a child's grant, as multiples of the even one.
const (
	leastFactor = 1.0 / 8
	mostFactor  = dht.MaxFanIn
	// A zone with a tolerance of its own can spend extra only on its own filter.
	mostZoneFactor = 2
)

// meetsTolerance reports whether the spec's tolerance applies to the sum at an
// inner vertex. Nobody can ask about a group.
func (l *layout) meetsTolerance(v dht.Vertex) bool {
	return !v.IsGroup() && (l.Depth == nil || v.Depth() <= *l.Depth)
}

// evenGrant is what each child gets at a factor of 1.
func (v *vertex) evenGrant() precision.Allowance {
	own, budget := v.layout.allowance(), v.up.allowance
	switch {
	case v.id == dht.Root:
		budget = own
	case len(v.slots) > 1: // an only child's ranges pass through, so a filter saves nothing
		budget = budget.Scale(1 - precision.Kept)
	}
	if v.layout.meetsTolerance(v.id) {
		budget = budget.Min(own)
	}
	if v.layout.additive() {
		budget.Absolute /= float64(len(v.slots))
	}
	return budget
}

// scale is the grant at a factor. One key may lie wholly at any one child, so
// the relative part of a keyed metric cannot be traded between them.
func (l *layout) scale(even precision.Allowance, factor float64) precision.Allowance {
	grant := even.Scale(min(factor, l.widestFactor(even))) // the even grant may have grown since
	if l.Kind == Keyed {
		grant.Relative = even.Relative
	}
	return grant
}

// widestFactor keeps every floor under the threshold, however the traffic shifts,
// and every range narrower than half its value.
func (l *layout) widestFactor(even precision.Allowance) float64 {
	widest := min(mostFactor, 0.5/max(even.Share, even.Relative))
	if even.Coarse > 0 {
		widest = min(widest, l.Threshold/even.Coarse)
	}
	return max(widest, 1)
}

// tune charges each child for the tick, and lets the policy move allowance.
func (v *vertex) tune(policy precision.Policy) {
	even := v.evenGrant()
	split := precision.Split{Drifts: even.Share+even.Relative+even.Coarse > 0}
	v.cost = 0
	for _, s := range v.slots {
		s.claim.Charge(s.spent)
		v.cost, s.spent = v.cost+s.spent, 0
		v.bound(s, even)
		split.Claims = append(split.Claims, &s.claim)
	}
	if !v.layout.additive() {
		return // every child can have the whole budget
	}
	// A window that is filling says little about what it will cost when full.
	if v.sum.caveats.Warming >= uint64(len(v.sum.coverage)) {
		for _, claim := range split.Claims {
			claim.Forget()
		}
	}
	split.Weights = v.weights(even)
	v.turns++
	split.Settle(policy, v.turns)
}

func (v *vertex) bound(s *slot, even precision.Allowance) {
	l, claim := v.layout, &s.claim
	claim.Least, claim.Most = leastFactor, l.widestFactor(even)
	if s.height > 0 && l.meetsTolerance(s.child) {
		claim.Most = min(claim.Most, mostZoneFactor)
	}
	// The cost of an exact child does not depend on its grant, and that of one in
	// a context cannot be weighed against those of children outside it.
	if s.exact || len(s.state.contexts) > 0 && v.sum.mixed() {
		claim.Least, claim.Most = claim.Factor, claim.Factor
	}
}

// weights gives the children's parts of each width that must stay in the budget.
func (v *vertex) weights(even precision.Allowance) [][]float64 {
	l := v.layout
	var rows [][]float64
	add := func(cell int, t precision.Tolerance) {
		if t.Width(v.sum.total(l), v.sum.cells[cell].Lo) == 0 {
			return
		}
		row, whole := make([]float64, len(v.slots)), 0.0
		for i, s := range v.slots {
			row[i] = t.Width(s.state.total(l), s.state.cells[cell].Lo)
			whole += row[i]
		}
		for i := range row {
			row[i] /= whole
		}
		rows = append(rows, row)
	}
	if l.Kind == Keyed {
		add(0, precision.Tolerance{Absolute: even.Absolute, Share: even.Coarse})
		add(0, precision.Tolerance{Absolute: even.Absolute, Share: even.Share})
		return rows
	}
	for cell := range l.cells {
		add(cell, l.toleranceOf(cell, even.Tolerance))
	}
	return rows
}

// grantOf is the allowance that a child should now have.
func (v *vertex) grantOf(s *slot) precision.Allowance {
	return v.layout.scale(v.evenGrant(), s.claim.Factor)
}

// grantTo returns what a child has yet to be told, and takes it to be told.
func (v *vertex) grantTo(s *slot) Grant {
	g := s.grant(v.grantOf(s))
	g.Edge, g.Through = Edge{v.layout.tree, s.child, v.id}, v.settled
	g.Verdicts = s.tell(v.verdicts())
	return g
}
