package lang

import (
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
)

// Name is that of the derived type, or else such as "INITIATE congestion".
func (r *Rule) Name() string {
	if r.Action == Derive {
		return r.Derives.Name
	}
	return actionWords[r.Action] + " " + r.target
}

// Type finds a type by its name in any letter case, or returns nil.
func (p *Program) Type(name string) *event.Type {
	for _, t := range p.Types {
		if strings.EqualFold(t.Name, name) {
			return t
		}
	}
	return nil
}

// ContextNames lists a set of contexts, in the order of CONTEXTS.
func (p *Program) ContextNames(set Contexts) (names []string) {
	for i, name := range p.Contexts {
		if set&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}
