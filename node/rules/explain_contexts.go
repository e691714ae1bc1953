package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules/lang"
)

// A ContextsView is the contexts that can hold in one scope, and the ways between them.
type ContextsView struct {
	Scope       string        `json:"scope"`
	Contexts    []ContextView `json:"contexts"` // the default first
	Transitions []Transition  `json:"transitions"`
}

// A ContextView is a context, with the types that are derived by rules that name it.
type ContextView struct {
	Name    string   `json:"name"`
	Derives []string `json:"derives"`
}

// A Transition is a change that a rule can make. An initiation leaves From holding,
// unless that is the default. A termination leads to the default only if no other holds.
type Transition struct {
	From   string   `json:"from"`
	To     string   `json:"to"`
	Action string   `json:"action"`
	On     string   `json:"on"`
	While  []string `json:"while"` // of a termination, the other contexts that its rule runs in
	Line   int      `json:"line"`
}

// ScopeText says where a scope's rules run.
func ScopeText(s lang.Scope) string {
	switch {
	case !s.Across:
		return "at each site"
	case s.Zone == "":
		return "across each zone"
	}
	return "across " + string(s.Zone)
}

// ExplainContexts has a view for each scope in which rules change contexts.
func ExplainContexts(program *lang.Program) []ContextsView {
	views := []ContextsView{}
	for _, scope := range scopesOf(program) {
		own := slices.DeleteFunc(slices.Clone(program.Rules), func(r *lang.Rule) bool { return r.Scope != scope })
		view := ContextsView{Scope: ScopeText(scope)}
		possible := lang.Default
		for _, r := range own {
			possible |= r.Target
		}
		for _, r := range own {
			view.Transitions = append(view.Transitions, transitions(program, r, possible)...)
		}
		for i, name := range program.Contexts {
			if possible&(1<<i) != 0 {
				view.Contexts = append(view.Contexts, ContextView{name, derivedIn(own, 1<<i)})
			}
		}
		if view.Transitions != nil {
			views = append(views, view)
		}
	}
	return views
}

func derivedIn(rules []*lang.Rule, context lang.Contexts) []string {
	names := []string{}
	for _, r := range rules {
		if r.Action == lang.Derive && r.In&context != 0 && !slices.Contains(names, r.Name()) {
			names = append(names, r.Name())
		}
	}
	return names
}

func transitions(program *lang.Program, r *lang.Rule, possible lang.Contexts) []Transition {
	if r.Action == lang.Derive {
		return nil
	}
	from, to := cmp.Or(r.In, possible)&^r.Target, r.Target
	while := []string{}
	if r.Action == lang.Terminate {
		from, to = r.Target, lang.Default
		if r.In&r.Target == 0 {
			while = append(while, program.ContextNames(r.In)...)
		}
	}
	return mapped(program.ContextNames(from), func(name string) Transition {
		return Transition{name, program.ContextNames(to)[0], actionNames[r.Action], triggerText(r), while, r.Line}
	})
}

func triggerText(r *lang.Rule) string {
	return strings.Join(mapped(r.Alternatives, func(a lang.Alternative) string {
		text := patternText(a.Steps, 0)
		if len(a.Where) > 0 {
			text += " WHERE " + strings.Join(ConditionTexts(&a, a.Where), " AND ")
		}
		if a.Having != nil {
			text += " HAVING " + a.Format(a.Having)
		}
		return text
	}), ", or ")
}
