package rules

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A partition is the contexts of one value of the field that a file is partitioned by.
// Invariant: holds is the default alone, or some of the others.
type partition struct {
	holds  lang.Contexts
	awake  bitset       // the operators that run in those
	opened []event.Time // by window: it has the events after this time

	next     lang.Contexts // what will hold after the open instant, if it is changing
	changing bool
	changed  event.Time
}

// contexts holds the partitions that differ from a new one.
type contexts struct {
	plan  *Plan
	fresh partition
	// All values of the field are of one kind, or absent.
	numbers map[int64]*partition
	texts   map[string]*partition
	absent  *partition

	changing []*partition
	holders  [lang.MaxContexts]int // partitions, for each context but the default
	held     lang.Contexts         // those with any
	awake    bitset                // the operators that may run in some partition

	sweepAt int // the count at which to look for partitions to forget
	swept   event.Time
}

const firstSweep = 1024

func newContexts(plan *Plan) contexts {
	c := contexts{plan: plan, numbers: map[int64]*partition{}, texts: map[string]*partition{}, sweepAt: firstSweep, swept: never}
	c.fresh = partition{holds: lang.Default, awake: plan.awakeIn(lang.Default), opened: slices.Repeat([]event.Time{never}, len(plan.windows))}
	c.awake = c.fresh.awake
	return c
}

func (c *contexts) count() int { return len(c.numbers) + len(c.texts) }

func (c *contexts) holding() lang.Contexts { return cmp.Or(c.held, lang.Default) }

func (c *contexts) of(key event.Value) (p *partition) {
	switch key.Kind() {
	case event.Null:
		p = c.absent
	case event.Text:
		p = c.texts[key.Text()]
	default:
		p = c.numbers[key.Int()]
	}
	if p == nil {
		return &c.fresh
	}
	return p
}

// change notes what a rule does to a partition once the instant has closed. It
// reports false if there is no room for the partition.
func (c *contexts) change(r *rule, key event.Value, now event.Time) bool {
	p := c.of(key)
	if p == &c.fresh {
		if r.after(lang.Default) == lang.Default {
			return true
		}
		if p = c.add(key, now); p == nil {
			return false
		}
	}
	if !p.changing {
		p.changing, p.next = true, p.holds
		c.changing = append(c.changing, p)
	}
	p.next = r.after(p.next)
	return true
}

// after is the algebra's context initiation and termination.
func (r *rule) after(holds lang.Contexts) lang.Contexts {
	switch r.Action {
	case lang.Initiate:
		holds |= r.Target
	case lang.Terminate:
		holds &^= r.Target
	default:
		holds = holds&^r.in | r.Target
	}
	return cmp.Or(holds&^lang.Default, lang.Default)
}

func (c *contexts) add(key event.Value, now event.Time) *partition {
	limit := c.plan.limits.Partitions
	if c.count() >= min(c.sweepAt, limit) && now >= c.swept+event.Second {
		c.sweep(now)
	}
	if c.count() >= limit {
		return nil
	}
	p := &partition{holds: lang.Default, awake: c.fresh.awake, opened: slices.Clone(c.fresh.opened), changed: never}
	switch key.Kind() {
	case event.Null:
		c.absent = p
	case event.Text:
		c.texts[key.Text()] = p
	default:
		c.numbers[key.Int()] = p
	}
	return p
}

// sweep forgets the partitions that no rule can tell from a new one.
func (c *contexts) sweep(now event.Time) {
	settled := func(p *partition) bool {
		return p.holds == lang.Default && !p.changing && p.changed < now-c.plan.longest
	}
	maps.DeleteFunc(c.numbers, func(_ int64, p *partition) bool { return settled(p) })
	maps.DeleteFunc(c.texts, func(_ string, p *partition) bool { return settled(p) })
	c.sweepAt, c.swept = max(firstSweep, 2*c.count()), now
}

// commit makes the changes of the instant. The events that operators still hold
// need no clearing: those from before a window opened are passed over.
func (c *contexts) commit(now event.Time) {
	for _, p := range c.changing {
		if p.changing = false; p.next == p.holds {
			continue
		}
		for i, window := range c.plan.windows {
			if window&p.holds == 0 && window&p.next != 0 {
				p.opened[i] = now
			}
		}
		c.tally(p.holds&^p.next, -1)
		c.tally(p.next&^p.holds, 1)
		p.holds, p.awake, p.changed = p.next, c.plan.awakeIn(p.next), now
	}
	c.changing = c.changing[:0]
	if c.plan.Program.PartitionBy == "" {
		c.awake = c.plan.awakeIn(c.holding())
	} else {
		c.awake = c.plan.awakeIn(c.held | lang.Default)
	}
}

func (c *contexts) tally(set lang.Contexts, by int) {
	for set &^= lang.Default; set != 0; set &= set - 1 {
		i := bits.TrailingZeros64(uint64(set))
		c.held &^= 1 << i
		if c.holders[i] += by; c.holders[i] > 0 {
			c.held |= 1 << i
		}
	}
}
