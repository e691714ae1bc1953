package placement

import (
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// An Explanation shows people what a deployment runs, where, and on which events.
type Explanation struct {
	Placement   string               `json:"placement"`
	PartitionBy *string              `json:"partition_by"`
	Plans       []PlanView           `json:"plans"`
	Contexts    []rules.ContextsView `json:"contexts"`
}

// A PlanView is what one engine runs.
type PlanView struct {
	Scope     string               `json:"scope"`
	At        *dht.Vertex          `json:"at"` // nil if it runs at each site, or in each zone
	Operators []rules.OperatorView `json:"operators"`
	Routes    []RouteView          `json:"routes"`
}

// A RouteView is the events that are sent to a plan.
type RouteView struct {
	Type  string   `json:"type"`
	Where []string `json:"where"` // what the sender checks of an event e
}

// Explain shows the plans that the deployment's sites and processors run.
func (d *Deployment) Explain() Explanation {
	e := Explanation{Placement: d.Policy.Name(), Plans: []PlanView{}, Contexts: rules.ExplainContexts(d.Program)}
	if d.Program.PartitionBy != "" {
		e.PartitionBy = new(d.Program.PartitionBy)
	}
	for _, u := range append([]unit{{plan: d.atSites}}, d.units...) {
		view := PlanView{Scope: rules.ScopeText(u.scope), Operators: u.plan.Explain(), Routes: d.routesTo(u)}
		if u.at != "" {
			view.At = new(u.at)
		}
		if len(view.Operators) > 0 {
			e.Plans = append(e.Plans, view)
		}
	}
	return e
}

func (d *Deployment) routesTo(u unit) []RouteView {
	views := []RouteView{}
	here := func(r *lang.Rule) bool { return r.Scope == u.scope && d.At[r.Index] == u.at }
	for _, route := range d.Routes {
		travels := route.Type.Origin != event.Derived ||
			slices.ContainsFunc(d.Program.Rules, func(r *lang.Rule) bool { return r.Derives == route.Type && !here(r) })
		view := RouteView{route.Type.Name, rules.ConditionTexts(nameAll(*route.Of, "e"), route.Conditions)}
		same := func(other RouteView) bool { return other.Type == view.Type && slices.Equal(other.Where, view.Where) }
		if here(route.Rule) && travels && !slices.ContainsFunc(views, same) {
			views = append(views, view)
		}
	}
	return views
}

// nameAll gives every step one name, so that the filters of two steps can read the same.
func nameAll(a lang.Alternative, name string) *lang.Alternative {
	a.Steps = slices.Clone(a.Steps)
	for i := range a.Steps {
		a.Steps[i].Name = name
	}
	return &a
}
