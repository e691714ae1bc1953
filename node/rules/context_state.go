package rules

import (
	"cmp"
	"maps"
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A PartitionState is the contexts of a partition that is outside the default context.
type PartitionState struct {
	Partition event.Value
	Holds     lang.Contexts
}

// Switches counts the times that a partition's contexts have changed.
func (e *Engine) Switches() uint64 { return e.contexts.switches }

// PartitionStates lists them all, by partition.
func (e *Engine) PartitionStates() (all []PartitionState) {
	for _, p := range e.contexts.sorted() {
		if p.holds != lang.Default {
			all = append(all, PartitionState{p.key, p.holds})
		}
	}
	return all
}

// SetPartitionStates puts every partition in the given contexts, or else in the default,
// from after the time of the last Advance.
func (e *Engine) SetPartitionStates(all []PartitionState) {
	c := &e.contexts
	for _, p := range c.sorted() {
		c.change(p.key, func(lang.Contexts) lang.Contexts { return lang.Default })
	}
	for _, s := range all {
		if !c.change(s.Partition, func(lang.Contexts) lang.Contexts { return cmp.Or(s.Holds&^lang.Default, lang.Default) }) {
			e.counters.Unswitched++
		}
	}
	c.commit(e.now)
}

func (c *contexts) sorted() []*partition {
	all := slices.AppendSeq(slices.Collect(maps.Values(c.numbers)), maps.Values(c.texts))
	slices.SortFunc(all, func(a, b *partition) int {
		return cmp.Or(cmp.Compare(a.key.Int(), b.key.Int()), cmp.Compare(a.key.Text(), b.key.Text()))
	})
	if c.absent != nil {
		all = append(all, c.absent)
	}
	return all
}
