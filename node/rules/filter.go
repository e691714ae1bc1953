package rules

import (
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// Conditions returns the parts of an alternative's WHERE that one step's event
// must meet whatever the others are: its filter.
func Conditions(a *lang.Alternative, step int) (conditions []*lang.Expr) {
	for _, x := range a.Where {
		if steps := x.Steps(); steps == 1<<step || steps == 0 && !a.Steps[step].Not {
			conditions = append(conditions, x)
		}
	}
	return conditions
}

// A Filter evaluates conditions on one event, apart from any engine. It is for one goroutine.
type Filter struct {
	Cost    int // as a Brake counts
	test    condition
	event   held
	binding binding
}

// NewFilter compiles conditions that all name the same step.
func NewFilter(conditions []*lang.Expr) *Filter {
	f := &Filter{Cost: overhead + terms(conditions...), test: compileAll(conditions)}
	for i := range f.binding.events {
		f.binding.events[i] = &f.event
	}
	return f
}

// Passes reports whether the event meets every condition.
func (f *Filter) Passes(ev *event.Event) bool {
	f.event.Event = *ev
	return f.test(&f.binding)
}
