package precision

import "math"

// Kept is the part of its allowance that a vertex keeps for its own filter.
const Kept = 0.2

// worthMoving is the part of a budget that must be in the wrong hands before
// new grants are sent.
const worthMoving = 0.2

// A Child is one claimant in a split.
type Child struct {
	Total uint64
	Grant Allowance // what it holds now; zero for a newcomer
}

// Split divides budget among the children in proportion to their totals, and
// updates their grants.
//
// The relative parts are proportional by nature, so every child gets them as
// they are. The absolute part is taken from some children in one call and given
// to others in the next, which leaves the first time to narrow their ranges.
// Invariant: the absolute parts add up to at most the budget's.
func Split(budget Allowance, children []Child) {
	var total, held float64
	for _, child := range children {
		total += float64(child.Total)
		held += child.Grant.Absolute
	}
	due := func(child Child) float64 {
		if total == 0 {
			return budget.Absolute / float64(len(children))
		}
		return budget.Absolute * float64(child.Total) / total
	}
	var misplaced, wanted float64
	for _, child := range children {
		misplaced += math.Abs(child.Grant.Absolute - due(child))
		wanted += max(due(child)-child.Grant.Absolute, 0)
	}
	const rounding = 1e-9
	free := budget.Absolute - held
	for i, child := range children {
		absolute := child.Grant.Absolute
		switch {
		case free > budget.Absolute*rounding:
			absolute += free * max(due(child)-absolute, 0) / wanted
		case free < -budget.Absolute*rounding || misplaced > worthMoving*budget.Absolute:
			absolute = min(absolute, due(child))
		}
		children[i].Grant = budget
		children[i].Grant.Absolute = absolute
	}
}
