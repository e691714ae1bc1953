// Package placement runs a file of rules on a tree of sites.
//
// A Policy decides at which vertex each rule across a zone runs, and which events
// are routed to it. The rest is mechanism, which does as it is told: a Site runs
// its own rules and sends what the routes ask for, and a Processor does the same at an
// inner vertex. Events ride in the reports of one of aggregate's trees of events, so
// that tree's ticks are their watermark and its coverage marks their gaps. A Host holds
// the Processors of the vertices that one node computes.
//
// Placements follow from names alone, so all nodes agree on them. Everything here
// is a plain value: the package touches no clock, socket or store.
package placement

import (
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A Policy places a program's rules. Every policy must lead to the same events.
type Policy interface {
	Name() string
	Place(*lang.Program) Placement
}

// Policies lists the policies, the default first.
var Policies = []Policy{Distributed{}, Central{}}

// A Placement says where rules run, and what is sent to them.
type Placement struct {
	// At has the vertex of each rule across a named zone, by the rule's index. It is
	// empty for the others, which run at every site or in every zone.
	At     []dht.Vertex
	Routes []Route
}

// A Route brings a rule the events that may take one step of its pattern.
type Route struct {
	Rule       *lang.Rule
	Type       *event.Type
	Conditions []*lang.Expr      // which the sender checks
	Of         *lang.Alternative // in which they stand
}

// Central puts each rule at its zone's host, and sends it every event of the types that it reads.
type Central struct{}

// Name is the policy's name for users.
func (Central) Name() string { return "central" }

// Place is the policy.
func (Central) Place(program *lang.Program) Placement {
	p := Placement{At: make([]dht.Vertex, len(program.Rules))}
	for _, r := range program.Rules {
		p.At[r.Index] = r.Scope.Zone
		eachStep(r, func(a *lang.Alternative, step int) {
			p.Routes = append(p.Routes, Route{r, a.Steps[step].Type, nil, a})
		})
	}
	return p
}

// Distributed passes each rule down the tree for as long as all its sources lie
// beneath one child. It stays where they part, and its filters go on to them.
type Distributed struct{}

// Name is the policy's name for users.
func (Distributed) Name() string { return "distributed" }

// Place is the policy.
func (Distributed) Place(program *lang.Program) Placement {
	p := Placement{At: make([]dht.Vertex, len(program.Rules))}
	for _, r := range program.Rules {
		eachStep(r, func(a *lang.Alternative, step int) {
			p.Routes = append(p.Routes, Route{r, a.Steps[step].Type, rules.Conditions(a, step), a})
		})
		if r.Scope.Zone != "" {
			for _, source := range sources(program, r) {
				p.raise(r, source)
			}
		}
	}
	for moved := true; moved; {
		moved = false
		for _, r := range program.Rules {
			for _, other := range program.Rules {
				if r.Scope.Zone != "" && r.Scope == other.Scope && p.At[other.Index] != "" && needs(r, other) {
					moved = p.raise(r, p.At[other.Index]) || moved
				}
			}
		}
	}
	return p
}

// needs reports whether a rule has to run at or above another: it reads what that
// one derives, or both have to do with contexts, which live in one engine.
func needs(r, other *lang.Rule) bool {
	contextual := func(r *lang.Rule) bool { return r.In != 0 || r.Action != lang.Derive }
	return rules.Reads(r, other.Derives) || contextual(r) && contextual(other)
}

// raise moves a rule up until a vertex is at or beneath it.
func (p *Placement) raise(r *lang.Rule, over dht.Vertex) (moved bool) {
	was := p.At[r.Index]
	p.At[r.Index] = over
	if was != "" {
		p.At[r.Index] = dht.Common(was, over)
	}
	return p.At[r.Index] != was
}

// eachStep visits the steps of a rule across a zone.
func eachStep(r *lang.Rule, visit func(a *lang.Alternative, step int)) {
	for i := range r.Alternatives {
		for step := range r.Alternatives[i].Steps {
			if r.Scope.Across {
				visit(&r.Alternatives[i], step)
			}
		}
	}
}
