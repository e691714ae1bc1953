package rules

import (
	"fmt"
	"math/bits"
	"slices"

	"github.com/treeline-net/treeline/node/rules/lang"
)

// A pattern holds no partial matches, only events. When one arrives that could be
// the last of a match, a search joins it with those that came before.
type pattern struct {
	searches []*search
	indexes  []*index
}

// A search finds the matches of one alternative in which one step arrives last.
type search struct {
	alternative, step int
	typeID            int
	filter            condition
	steps             lang.Steps // all but the NOTs
	joins             []join     // for the others of those, from left to right
	absences          []join     // for the NOTs
	waits             bool       // one of them can still be broken after the last event
}

// A join finds the held events that can take one step, given those bound so far.
type join struct {
	step, index int
	not         bool
	key         []value // to look up
	check       condition
	// Of the steps bound so far: those that must be earlier, later, and another event.
	earlier, later, distinct lang.Steps
}

// An index holds the events that pass a step's filter, by the values that WHERE
// equates with those of other steps.
type index struct {
	name   string // equal for indexes that would hold the same
	typeID int
	step   int // as which filter and key see an event
	not    bool
	filter condition
	key    []value
	// For Explain: the expressions that key was compiled from, and the alternative that they belong to.
	by []*lang.Expr
	of *lang.Alternative
}

func compilePattern(r *lang.Rule) (p pattern) {
	for i := range r.Alternatives {
		a := &r.Alternatives[i]
		equal := slices.Repeat([]equalities{equalitiesOf(a, nots(a))}, len(a.Steps))
		for steps := nots(a); steps != 0; steps &= steps - 1 { // an equality that names a NOT holds only for that NOT
			equal[lowest(steps)] = equalitiesOf(a, nots(a)&^(1<<lowest(steps)))
		}
		for step, s := range a.Steps {
			if !s.Not && following(a, step) == 0 {
				p.searches = append(p.searches, p.compileSearch(a, equal, i, step))
			}
		}
	}
	return p
}

func (p *pattern) compileSearch(a *lang.Alternative, equal []equalities, alternative, last int) *search {
	s := &search{
		alternative: alternative, step: last, typeID: a.Steps[last].Type.ID,
		filter: compileAll(Conditions(a, last)), steps: 1 << last, waits: waits(*a),
	}
	for step := range a.Steps {
		if step != last && !a.Steps[step].Not {
			s.joins = append(s.joins, p.compileJoin(a, equal[step], step, s.steps))
			s.steps |= 1 << step
		}
	}
	for step := range a.Steps {
		if a.Steps[step].Not {
			s.absences = append(s.absences, p.compileJoin(a, equal[step], step, s.steps))
		}
	}
	return s
}

func (p *pattern) compileJoin(a *lang.Alternative, equal equalities, step int, bound lang.Steps) join {
	s := a.Steps[step]
	j := join{step: step, not: s.Not, earlier: s.After & bound, later: following(a, step) & bound}
	for other := range a.Steps {
		if a.Steps[other].Type == s.Type {
			j.distinct |= bound & (1 << other)
		}
	}
	var checks []*lang.Expr
	for _, x := range a.Where {
		if steps := x.Steps(); steps&(1<<step) != 0 && steps&bound != 0 && steps&^bound == 1<<step {
			checks = append(checks, x)
		}
	}
	own, known := equal.pair(step, bound)
	j.key = compileEach(known)
	j.check = compileAll(checks)

	conditions := Conditions(a, step)
	name := fmt.Sprint(s.Type.ID, s.Not, spellEach(conditions, false), spellEach(own, false))
	j.index = slices.IndexFunc(p.indexes, func(x *index) bool { return x.name == name })
	if j.index < 0 {
		j.index = len(p.indexes)
		p.indexes = append(p.indexes, &index{
			name: name, typeID: s.Type.ID, step: step, not: s.Not,
			filter: compileAll(conditions), key: compileEach(own), by: own, of: a,
		})
	}
	return j
}

// following is the steps, NOTs apart, that must come after one.
func following(a *lang.Alternative, step int) (steps lang.Steps) {
	for i, s := range a.Steps {
		if !s.Not && s.After&(1<<step) != 0 {
			steps |= 1 << i
		}
	}
	return steps
}

func nots(a *lang.Alternative) (steps lang.Steps) {
	for i, s := range a.Steps {
		if s.Not {
			steps |= 1 << i
		}
	}
	return steps
}

// waits reports whether an alternative has a NOT that nothing follows.
func waits(a lang.Alternative) bool {
	for steps := nots(&a); steps != 0; steps &= steps - 1 {
		if following(&a, lowest(steps)) == 0 {
			return true
		}
	}
	return false
}

func lowest(steps lang.Steps) int { return bits.TrailingZeros8(uint8(steps)) }
