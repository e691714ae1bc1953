package placement

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
)

// A Relay is one vertex of a deployment: it runs the rules that are placed there,
// and passes on what is needed or shown above.
type Relay struct {
	*Deployment
	vertex  dht.Vertex
	engines []engine
	routes  [][]route // by type: those that end here or above
	settled aggregate.Tick
	batch   batch
	losses  uint64 // of its engines, as of the last tick
	unsent  uint64
}

type engine struct {
	unit
	*rules.Engine
}

type route struct {
	to     dht.Vertex // empty for the zone that an event's site is directly in
	filter *rules.Filter
}

func (d *Deployment) newRelay(v dht.Vertex) *Relay {
	r := &Relay{Deployment: d, vertex: v, routes: make([][]route, len(d.Program.Types))}
	for _, u := range d.units {
		if u.at == v || u.at == "" && !v.IsGroup() {
			r.engines = append(r.engines, engine{u, rules.NewEngine(u.plan, string(cmp.Or(u.scope.Zone, v)), r.derive)})
		}
	}
	for _, source := range d.Routes {
		if to := d.At[source.Rule.Index]; to == "" || to == v || to.Above(v) {
			r.routes[source.Type.ID] = append(r.routes[source.Type.ID], route{to, rules.NewFilter(source.Conditions)})
		}
	}
	return r
}

// Settle makes a Relay an aggregate.Relay.
func (r *Relay) Settle(tick aggregate.Tick, missing dht.Set, below [][]byte) aggregate.Relayed {
	for _, bytes := range below {
		if r.codec.read(&r.batch, tick, bytes) != nil {
			r.batch.lost = true
			r.unsent++
		}
	}
	return r.settle(tick, missing)
}

func (r *Relay) settle(tick aggregate.Tick, missing dht.Set) aggregate.Relayed {
	b := &r.batch
	// A relay that has just come here lacks what its rules held before.
	b.lost, r.settled = b.lost || tick != r.settled+1, tick
	slices.SortStableFunc(b.events, func(x, y item) int { return rules.ByOrigin(x.Event, y.Event) })
	arrived, unsure := len(b.events), false
	for _, e := range r.engines {
		for _, rule := range r.Program.Rules {
			if rule.Scope == e.scope && (b.lost || r.lacks(e, rule.Index, missing)) {
				e.Miss(rule.Index, end(tick))
			}
		}
		for i := range arrived {
			if ev := b.events[i].Event; r.feeds(e, &ev) {
				e.Push(&ev)
			}
		}
		e.Advance(end(tick))
		unsure = unsure || e.Unsure(end(tick-1))
	}
	if losses := r.Counters().Losses(); losses != r.losses {
		b.lost, r.losses = true, losses
	}
	out := r.send(tick)
	out.Unsure = out.Unsure || unsure
	*b = batch{}
	return out
}

func (r *Relay) derive(ev *event.Event) {
	r.batch.events = append(r.batch.events, item{*ev, showable(ev.Type)})
}

// lacks reports whether a missing site could have had events for a rule.
func (r *Relay) lacks(e engine, rule int, missing dht.Set) bool {
	return slices.ContainsFunc(missing, func(site dht.Site) bool {
		return (e.at != "" || site.Zone() == r.vertex) &&
			slices.ContainsFunc(r.sources[rule], func(source dht.Vertex) bool { return source.MayHold(site) })
	})
}

// feeds reports whether an event from beneath is within an engine's scope.
func (r *Relay) feeds(e engine, ev *event.Event) bool {
	if r.across(ev) {
		return e.at != "" && r.Program.Rules[ev.Rule].Scope == e.scope
	}
	return e.at != "" || dht.Site(ev.Place()).Zone() == r.vertex
}

// across reports whether a rule across a zone derived an event.
func (r *Relay) across(ev *event.Event) bool {
	return ev.Type.Origin == event.Derived && r.Program.Rules[ev.Rule].Scope.Across
}

// routed reports whether a rule above needs an event, or, if here is set, one at this vertex.
func (r *Relay) routed(ev *event.Event, here bool) bool {
	for _, route := range r.routes[ev.Type.ID] {
		to := route.to
		if to == "" && r.across(ev) {
			continue
		} else if to == "" {
			to = dht.Site(ev.Place()).Zone()
		}
		if (to.Above(r.vertex) || here && to == r.vertex) && route.filter.Passes(ev) {
			return true
		}
	}
	return false
}

// Counters are those of its engines. Events that could not be sent or read count as dropped.
func (r *Relay) Counters() rules.Counters {
	sum := rules.Counters{Dropped: r.unsent}
	for _, e := range r.engines {
		sum.Add(e.Counters())
	}
	return sum
}
