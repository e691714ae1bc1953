package placement

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
)

// A Processor is one vertex of a deployment: it runs the rules that are placed there,
// and passes on what is needed or shown above.
type Processor struct {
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

// NewProcessor starts an inner vertex, which has missed all that came before its first tick.
func (d *Deployment) NewProcessor(v dht.Vertex) *Processor { return d.newProcessor(v, !v.IsGroup()) }

func (d *Deployment) newProcessor(v dht.Vertex, isZone bool) *Processor {
	types := len(d.Program.Types)
	p := &Processor{Deployment: d, vertex: v, routes: make([][]route, types), offered: make([]int, types)}
	derive := func(ev *event.Event) { p.keep(ev, false) }
	for _, u := range d.units {
		if u.at == v || u.at == "" && isZone {
			e := rules.NewEngine(u.plan, string(cmp.Or(u.scope.Zone, v)), derive)
			e.SetBrake(&p.brake)
			p.engines = append(p.engines, engine{u, e})
		}
	}
	for _, source := range d.Routes {
		if to := d.At[source.Rule.Index]; to == "" || to == v || to.Above(v) {
			p.routes[source.Type.ID] = append(p.routes[source.Type.ID], route{to, rules.NewFilter(source.Conditions)})
		}
	}
	return p
}

// Pace has the vertex ask now and then whether a tick has taken too long. It then
// gives up the rest of its work, in a gap.
func (p *Processor) Pace(overdue func() bool) { p.brake.Overdue = overdue }

// Settle takes what the children sent for a tick, but for the missing sites. Ticks rise,
// and one that is skipped has been missed whole.
func (p *Processor) Settle(tick aggregate.Tick, missing dht.Set, below [][]byte) aggregate.Batch {
	p.open(tick)
	for _, bytes := range below {
		had, count := len(p.batch.events), Count(bytes)
		if had+count > MaxGathered || !p.brake.Allows(count*readCost) || p.codec.read(&p.batch, tick, bytes) != nil {
			p.drop(max(had+count-len(p.batch.events), 1))
		}
	}
	out := p.close(missing)
	out.Memo = p.memo()
	return out
}

func (p *Processor) open(tick aggregate.Tick) {
	if tick != p.tick+1 {
		p.batch.missed = tick // it has just come here, and lacks what its rules held before
	}
	p.tick, p.kept = tick, 0
	clear(p.offered)
	p.brake.Release()
}

func (p *Processor) close(missing dht.Set) aggregate.Batch {
	b := &p.batch
	if len(p.engines) > 0 { // otherwise each site's events stay together, in which order they take fewer bytes
		slices.SortStableFunc(b.events, func(x, y item) int { return rules.ByOrigin(x.Event, y.Event) })
	}
	arrived, missed, unsure, losses := b.events, b.missed, false, uint64(0)
	for _, e := range p.engines {
		p.run(e, arrived, missed, missing)
		losses += e.Counters().Losses()
		unsure = p.doubt(e.Engine, e.at != e.scope.Zone) || unsure
	}
	if losses != p.losses {
		b.missed, p.losses = p.tick, losses
	}
	p.brake.Release()
	out := p.send()
	out.Unsure = out.Unsure || unsure
	*b = batch{}
	return out
}

// doubt reports whether what an engine has missed can still show in this tick. If
// rules above may build on that engine, they are told at every such tick: they may
// have taken the earlier ones from another host, or another run, of this vertex.
func (p *Processor) doubt(e *rules.Engine, builtOn bool) bool {
	last, stillMatters := e.Missed(end(p.tick - 1))
	if stillMatters && builtOn {
		p.batch.missed = max(p.batch.missed, aggregate.Tick((last+event.Second-1)/event.Second))
	}
	return stillMatters
}

func (p *Processor) run(e engine, events []item, missed aggregate.Tick, missing dht.Set) {
	for _, rule := range p.Program.Rules {
		switch {
		case rule.Scope != e.scope:
		case p.lacks(e, rule.Index, missing):
			e.Miss(rule.Index, end(p.tick))
		case missed != 0:
			e.Miss(rule.Index, end(missed))
		}
	}
	for i := range events {
		if ev := &events[i].Event; p.feeds(e, ev) {
			e.Push(ev)
		}
	}
	e.Advance(end(p.tick))
}

// lacks reports whether a missing site could have had events for a rule.
func (p *Processor) lacks(e engine, rule int, missing dht.Set) bool {
	return slices.ContainsFunc(missing, func(site dht.Site) bool {
		return (e.at != "" || site.Zone() == p.vertex) &&
			slices.ContainsFunc(p.sources[rule], func(source dht.Vertex) bool { return source.MayHold(site) })
	})
}

// feeds reports whether an event from beneath is within an engine's scope.
func (p *Processor) feeds(e engine, ev *event.Event) bool {
	if p.across(ev) {
		return e.at != "" && p.Program.Rules[ev.Rule].Scope == e.scope
	}
	return e.at != "" || dht.Site(ev.Place()).Zone() == p.vertex
}

// across reports whether a rule across a zone derived an event.
func (p *Processor) across(ev *event.Event) bool {
	return ev.Type.Origin == event.Derived && p.Program.Rules[ev.Rule].Scope.Across
}

// routed reports whether a rule above needs an event, or, if here is set, one at this
// vertex. With no time left to find out, it drops the event.
func (p *Processor) routed(ev *event.Event, here bool) bool {
	for _, route := range p.routes[ev.Type.ID] {
		if !p.brake.Allows(route.filter.Cost) {
			p.drop(1)
			return false
		}
		to := route.to
		if to == "" && p.across(ev) {
			continue
		} else if to == "" {
			to = dht.Site(ev.Place()).Zone()
		}
		if (to.Above(p.vertex) || here && to == p.vertex) && route.filter.Passes(ev) {
			return true
		}
	}
	return false
}

// Counters are those of its engines. Events that could not be sent or read count as dropped.
func (p *Processor) Counters() rules.Counters {
	sum := rules.Counters{Dropped: p.dropped}
	for _, e := range p.engines {
		sum.Add(e.Counters())
	}
	return sum
}
