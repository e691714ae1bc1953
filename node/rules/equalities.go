package rules

import (
	"slices"

	"github.com/treeline-net/treeline/node/rules/lang"
)

// equalities has the sides of the equalities between the steps of an alternative.
type equalities []side

type side struct {
	*lang.Expr
	steps lang.Steps
	// The indexes of the first side that is spelt the same, and of the one that stands
	// for all that it must equal.
	same, class int
}

// equalitiesOf leaves out those that name some steps.
func equalitiesOf(a *lang.Alternative, without lang.Steps) (sides equalities) {
	first := map[string]int{}
	for _, x := range a.Where {
		// A filter has already seen to an equality with a constant.
		if x.Op != lang.Equal || x.Args[0].Steps() == 0 || x.Args[1].Steps() == 0 || x.Steps()&without != 0 {
			continue
		}
		for _, arg := range x.Args {
			name := spell(arg, true)
			if _, seen := first[name]; !seen {
				first[name] = len(sides)
			}
			sides = append(sides, side{arg, arg.Steps(), first[name], first[name]})
		}
		sides[sides.classOf(len(sides)-1)].class = sides.classOf(len(sides) - 2)
	}
	for i := range sides {
		sides.classOf(i)
	}
	return sides
}

// classOf is the find of a union-find.
func (q equalities) classOf(i int) int {
	if q[i].class != i {
		q[i].class = q.classOf(q[i].class)
	}
	return q[i].class
}

// pair gives expressions of one step, and those of bound steps that they must equal,
// also by way of steps that are not bound yet.
func (q equalities) pair(step int, bound lang.Steps) (own, known []*lang.Expr) {
	boundIn := make([]*lang.Expr, len(q)) // by class, the first
	for _, s := range slices.Backward(q) {
		if s.steps&^bound == 0 {
			boundIn[s.class] = s.Expr
		}
	}
	for i, s := range q {
		if other := boundIn[s.class]; other != nil && s.steps == 1<<step && s.same == i {
			own = append(own, s.Expr)
			known = append(known, other)
		}
	}
	return own, known
}
