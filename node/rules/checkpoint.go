package rules

import (
	"cmp"
	"math"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A checkpoint lets another engine of the same program go on after a gap. It has the
// contexts, and the windows of the plain aggregates, without which a rule could no longer
// tell that a context is over. It has no field of any event, and so no address.
//
//	checkpoint: format, time, contexts, for each rule its window's age, then for each rule a group
//	group:      a count of events; unless 0, the age of each, and the totals before each and after the last
const checkpointFormat = 1

// MaxCheckpointed is the most totals in a checkpoint: one for each event and aggregate.
// A rule whose own would pass that starts from nothing, as does one with a wide total.
const MaxCheckpointed = 1 << 15

// Checkpoint is as of the last Advance. A partitioned program has none.
func (e *Engine) Checkpoint() []byte {
	if e.plan.Program.PartitionBy != "" {
		return nil
	}
	whole := e.contexts.of(absent)
	b := event.IntOf(int64(e.now)).Append([]byte{checkpointFormat})
	b = protowire.AppendVarint(b, uint64(whole.holds>>1))
	for _, r := range e.plan.rules {
		age := e.plan.longest + 1 // no rule can tell an older window from that
		if r.operator != nil {
			age = min(age, e.now-whole.opened[r.window])
		}
		b = protowire.AppendVarint(b, uint64(age))
	}
	room := MaxCheckpointed
	for _, r := range e.plan.rules {
		times, totals := e.plainWindow(r)
		if len(totals) > room || slices.ContainsFunc(totals, func(t total) bool { return t.wide != nil }) {
			times, totals = nil, nil
		}
		room -= len(totals)
		b = protowire.AppendVarint(b, uint64(len(times)))
		for _, at := range times {
			b = protowire.AppendVarint(b, uint64(e.now-at))
		}
		for _, t := range totals {
			b = protowire.AppendVarint(b, uint64(t.count))
			b = event.FloatOf(t.near).Append(b)
			b = event.FloatOf(t.rest).Append(b)
		}
	}
	return b
}

// plainAggregator is the state of a rule's operator, if that keeps one window and consumes
// nothing. Of the rules that share it, only the first has it.
func (e *Engine) plainAggregator(r *rule) *aggregator {
	op := r.operator
	if op == nil || op.Rule != r.Rule || !op.Aggregated || op.Consume || len(op.groupings[0].by) > 0 {
		return nil
	}
	return e.operators[op.index].(*aggregator)
}

func (e *Engine) plainWindow(r *rule) (times []event.Time, totals []total) {
	a := e.plainAggregator(r)
	if a == nil || len(a.joined) == 0 || len(a.joined) > MaxCheckpointed {
		return nil, nil
	}
	g := a.joined[0].group
	return g.times[g.expired:], slices.Concat(g.before[g.expired*len(g.running):], g.running)
}

// Restore takes up a checkpoint in an engine that has been advanced, but has had no event.
// If the clock has been set back since, it counts as just made. Restore reports false,
// and changes nothing, if it cannot read it.
func (e *Engine) Restore(checkpoint []byte) bool {
	reader := event.Reader{Rest: checkpoint}
	if reader.Number(math.MaxUint8) != checkpointFormat || e.plan.Program.PartitionBy != "" {
		return false
	}
	stamp := event.Time(reader.Value(event.Int).Int())
	made := max(min(stamp, e.now), never)
	others := max(len(e.plan.Program.Contexts)-1, 0) // the default's bit is not stored
	holds := lang.Contexts(reader.Number(1<<others)) << 1
	readTime := func() event.Time { return made - event.Time(reader.Number(uint64(-never))) }
	opened := slices.Clone(e.contexts.fresh.opened)
	for _, r := range e.plan.rules {
		at := readTime()
		if r.operator != nil {
			opened[r.window] = at
		}
	}
	groups := map[*aggregator]*group{}
	for _, r := range e.plan.rules {
		events := int(reader.Number(MaxCheckpointed))
		if events == 0 {
			continue
		}
		a := e.plainAggregator(r)
		if a == nil {
			return false
		}
		groups[a] = readGroup(&reader, events, len(a.binding.aggregates), readTime)
	}
	if reader.Err != nil || len(reader.Rest) > 0 {
		return false
	}

	whole := e.contexts.add(absent)
	e.contexts.change(absent, func(lang.Contexts) lang.Contexts { return cmp.Or(holds, lang.Default) })
	e.contexts.commit(e.now)
	whole.opened = opened
	for a, g := range groups {
		a.adopt(g)
	}
	return true
}

func readGroup(reader *event.Reader, events, aggregates int, readTime func() event.Time) *group {
	g := &group{key: string(absent.Append(nil)), joined: events}
	for range events {
		g.times = append(g.times, readTime())
	}
	if !slices.IsSorted(g.times) {
		reader.Fail()
	}
	for range (events + 1) * aggregates {
		count := int64(reader.Number(math.MaxInt64))
		near := reader.Value(event.Float).Float()
		rest := reader.Value(event.Float).Float()
		g.before = append(g.before, total{count: count, near: near, rest: rest})
	}
	g.running = slices.Clone(g.before[events*aggregates:])
	g.before = g.before[:events*aggregates]
	return g
}

// adopt gives an empty aggregator its one group.
func (a *aggregator) adopt(g *group) {
	for _, at := range g.times {
		a.joined = append(a.joined, joined{at: at, group: g})
	}
	a.groups[g.key] = g
	a.most = len(a.joined)
	a.text += len(g.key)
	a.counters.Held += len(a.joined)
	a.stateful.add(a.op.index)
}
