package placement

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// sources lists the sites and zones whose own events a rule across a zone can use.
// What it reads from other rules of its zone is left out.
func sources(program *lang.Program, r *lang.Rule) (places []dht.Vertex) {
	eachStep(r, func(a *lang.Alternative, step int) {
		t := a.Steps[step].Type
		derivesAcross := func(other *lang.Rule) bool { return other.Derives == t && other.Scope.Across }
		if slices.ContainsFunc(program.Rules, derivesAcross) {
			return
		}
		place := cmp.Or(r.Scope.Zone, dht.Root)
		for _, condition := range rules.Conditions(a, step) {
			place = narrower(place, confines(condition, t))
		}
		places = append(places, place)
	})
	return places
}

// confines is the site or zone outside which no event meets a condition.
func confines(x *lang.Expr, t *event.Type) dht.Vertex {
	isSite := func(x *lang.Expr) bool { return x.Op == lang.FieldOf && x.Index == t.Place }
	switch x.Op {
	case lang.And:
		return narrower(confines(x.Args[0], t), confines(x.Args[1], t))
	case lang.Or:
		return dht.Common(confines(x.Args[0], t), confines(x.Args[1], t))
	case lang.InZone:
		if isSite(x.Args[0]) {
			return x.Zone
		}
	case lang.Equal:
		for i, side := range x.Args {
			if site := dht.Site(side.Value.Text()); isSite(x.Args[1-i]) && site.Valid() {
				return site.Vertex()
			}
		}
	}
	return dht.Root
}

func narrower(place, other dht.Vertex) dht.Vertex {
	if place.Above(other) {
		return other
	}
	return place
}
