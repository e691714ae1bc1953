package rules

import (
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A grouping is one alternative of an operator with aggregates.
type grouping struct {
	typeID    int
	filter    condition
	by, items []value // items has the argument of each aggregate
}

func compileGroupings(r *lang.Rule) (groupings []grouping) {
	for _, a := range r.Alternatives {
		g := grouping{typeID: a.Steps[0].Type.ID, filter: compileAll(a.Where), by: compileEach(a.GroupBy)}
		for _, aggregate := range a.Aggregates {
			g.items = append(g.items, compile(aggregate.Of))
		}
		groupings = append(groupings, g)
	}
	return groupings
}

// An aggregator is the state of an operator with aggregates.
type aggregator struct {
	*Engine
	op     *operator
	groups map[string]*group
	joined []joined // one for each event that a group took, oldest first
	most   int      // the longest that joined has been since it was last shrunk

	// These are about the event at hand.
	alternative int
	group       *group
	binding     binding
	key         []byte
	hasFired    bool
}

type joined struct {
	at    event.Time
	group *group
	wide  int // bytes of the wide totals that it made
}

func newAggregator(e *Engine, op *operator) *aggregator {
	a := &aggregator{Engine: e, op: op, groups: map[string]*group{}}
	a.binding.events[0] = &e.current
	a.binding.aggregates = make([]event.Value, len(op.groupings[0].items))
	return a
}

func (a *aggregator) expire(before event.Time) bool {
	for ; len(a.joined) > 0 && a.joined[0].at < before; a.joined = a.joined[1:] {
		g := a.joined[0].group
		g.expire(before)
		g.joined--
		if g.joined == 0 {
			delete(a.groups, g.key)
			a.text -= len(g.key)
		}
		a.joined[0].group = nil
		a.text -= a.joined[0].wide
		a.counters.Held--
	}
	if oversized(len(a.joined), a.most) {
		a.groups = rebuilt(a.groups)
		a.joined = slices.Clone(a.joined)
		a.most = len(a.joined)
	}
	return len(a.joined) > 0
}

func (a *aggregator) admit() bool {
	a.hasFired = false
	a.alternative = slices.IndexFunc(a.op.groupings, func(g grouping) bool { return g.typeID == a.current.Type.ID })
	grouping := &a.op.groupings[a.alternative]
	if !grouping.filter(&a.binding) || !a.hold(a.op, len(a.joined)) {
		return false
	}
	a.key = a.current.Partition.Append(a.key[:0])
	for _, part := range grouping.by {
		a.key = part(&a.binding).Append(a.key)
	}
	a.group = a.groups[string(a.key)]
	if a.group == nil {
		a.group = &group{key: string(a.key), running: make([]total, len(grouping.items))}
		a.groups[a.group.key] = a.group
		a.text += len(a.key)
	}
	a.group.joined++
	a.group.join(a.now)
	wide := 0
	for i, item := range grouping.items {
		running := &a.group.running[i]
		*running = running.plus(totalOf(item(&a.binding)))
		if running.wide != nil {
			wide += wideBytes
		}
	}
	a.joined = append(a.joined, joined{a.now, a.group, wide})
	a.text += wide
	a.most = max(a.most, len(a.joined))
	return true
}

func (a *aggregator) evaluate(from event.Time) bool {
	before := a.group.since(from)
	for i, aggregate := range a.op.Alternatives[a.alternative].Aggregates {
		a.binding.aggregates[i] = a.group.running[i].minus(before[i]).result(aggregate)
	}
	return true
}

func (a *aggregator) deliver(r *rule) {
	if !a.brake.Allows(r.cost) {
		a.halt()
	} else if r.having[a.alternative](&a.binding) {
		a.hasFired = true
		a.fire(r, a.alternative, &a.binding, a.current.Partition)
	}
}

func (a *aggregator) finish() {
	if a.hasFired && a.op.Consume {
		a.group.empty()
	}
}
