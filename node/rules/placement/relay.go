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
	vertex   dht.Vertex
	engines  []engine
	routes   [][]route // by type: those that end here or above
	losses   uint64    // of its engines, as of the last tick
	switches uint64    // likewise
	dropped  uint64
	brake    rules.Brake

	// These are about the open tick, or else the last.
	tick    aggregate.Tick
	batch   batch
	kept    int   // the events that have arisen here
	offered []int // by type, those of them that are to be shown
}

// readCost is the work of decoding and sorting one event, as a Brake counts.
const readCost = 16

type engine struct {
	unit
	*rules.Engine
}

type route struct {
	to     dht.Vertex // empty for the zone that an event's site is directly in
	filter *rules.Filter
}

func (d *Deployment) newRelay(v dht.Vertex, isZone bool) *Relay {
	r := &Relay{Deployment: d, vertex: v, routes: make([][]route, len(d.Program.Types)), offered: make([]int, len(d.Program.Types))}
	derive := func(ev *event.Event) { r.keep(ev, false) }
	for _, u := range d.units {
		if u.at == v || u.at == "" && isZone {
			e := rules.NewEngine(u.plan, string(cmp.Or(u.scope.Zone, v)), derive)
			e.Obey(&r.brake)
			r.engines = append(r.engines, engine{u, e})
		}
	}
	for _, source := range d.Routes {
		if to := d.At[source.Rule.Index]; to == "" || to == v || to.Above(v) {
			r.routes[source.Type.ID] = append(r.routes[source.Type.ID], route{to, rules.NewFilter(source.Conditions)})
		}
	}
	return r
}

// Pace has the vertex ask now and then whether a tick has taken too long. It then
// gives up the rest of its work, in a gap.
func (r *Relay) Pace(overdue func() bool) { r.brake.Overdue = overdue }

// Settle makes a Relay an aggregate.Relay.
func (r *Relay) Settle(tick aggregate.Tick, missing dht.Set, below [][]byte) aggregate.Relayed {
	r.open(tick)
	for _, bytes := range below {
		had, count := len(r.batch.events), Count(bytes)
		if had+count > MaxGathered || !r.brake.Allows(count*readCost) || r.codec.read(&r.batch, tick, bytes) != nil {
			r.drop(max(had+count-len(r.batch.events), 1))
		}
	}
	out := r.close(missing)
	out.Memo = r.memo()
	return out
}

func (r *Relay) open(tick aggregate.Tick) {
	if tick != r.tick+1 {
		r.batch.missed = tick // it has just come here, and lacks what its rules held before
	}
	r.tick, r.kept = tick, 0
	clear(r.offered)
	r.brake.Release()
}

func (r *Relay) close(missing dht.Set) aggregate.Relayed {
	b := &r.batch
	if len(r.engines) > 0 { // otherwise each site's events stay together, in which order they take fewer bytes
		slices.SortStableFunc(b.events, func(x, y item) int { return rules.ByOrigin(x.Event, y.Event) })
	}
	arrived, missed, unsure, losses := b.events, b.missed, false, uint64(0)
	for _, e := range r.engines {
		r.run(e, arrived, missed, missing)
		losses += e.Counters().Losses()
		unsure = r.doubt(e.Engine, e.at != e.scope.Zone) || unsure
	}
	if losses != r.losses {
		b.missed, r.losses = r.tick, losses
	}
	r.brake.Release()
	out := r.send()
	out.Unsure = out.Unsure || unsure
	*b = batch{}
	return out
}

// doubt reports whether what an engine has missed can still show in this tick. If
// rules above may build on that engine, they are told at every such tick: they may
// have taken the earlier ones from another host, or another run, of this vertex.
func (r *Relay) doubt(e *rules.Engine, builtOn bool) bool {
	last, stillMatters := e.Missed(end(r.tick - 1))
	if stillMatters && builtOn {
		r.batch.missed = max(r.batch.missed, aggregate.Tick((last+event.Second-1)/event.Second))
	}
	return stillMatters
}

func (r *Relay) run(e engine, events []item, missed aggregate.Tick, missing dht.Set) {
	for _, rule := range r.Program.Rules {
		switch {
		case rule.Scope != e.scope:
		case r.lacks(e, rule.Index, missing):
			e.Miss(rule.Index, end(r.tick))
		case missed != 0:
			e.Miss(rule.Index, end(missed))
		}
	}
	for i := range events {
		if ev := &events[i].Event; r.feeds(e, ev) {
			e.Push(ev)
		}
	}
	e.Advance(end(r.tick))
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

// routed reports whether a rule above needs an event, or, if here is set, one at this
// vertex. With no time left to find out, it drops the event.
func (r *Relay) routed(ev *event.Event, here bool) bool {
	for _, route := range r.routes[ev.Type.ID] {
		if !r.brake.Allows(route.filter.Cost) {
			r.drop(1)
			return false
		}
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
	sum := rules.Counters{Dropped: r.dropped}
	for _, e := range r.engines {
		sum.Add(e.Counters())
	}
	return sum
}
