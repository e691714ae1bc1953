package rules

import (
	"cmp"
	"container/list"
	"math/bits"
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A partition is the contexts of one value of the field that a file is partitioned by.
// Invariant: holds is the default alone, or some of the others.
type partition struct {
	key    event.Value
	holds  lang.Contexts
	awake  bitset       // the operators that run in those
	opened []event.Time // by window: it has the events after this time

	next     lang.Contexts // what will hold after the open instant, if it is changing
	changing bool

	idleEntry *list.Element // its place in contexts.idle, while it is back in the default
	idleSince event.Time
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
	switches uint64
	switched event.Time            // when the last switch was
	holders  [lang.MaxContexts]int // for each context but the default, how many partitions are in it
	held     lang.Contexts         // the contexts that have any holder
	awake    bitset                // the operators that may run in some partition

	idle list.List // of the partitions that are back in the default, the earliest first
	most int       // the most partitions that the maps have had since they were last shrunk
}

func newContexts(plan *Plan) contexts {
	c := contexts{plan: plan, switched: never, numbers: map[int64]*partition{}, texts: map[string]*partition{}}
	c.fresh = partition{
		holds:  lang.Default,
		awake:  plan.awakeIn(lang.Default),
		opened: slices.Repeat([]event.Time{never}, len(plan.windows)),
	}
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
func (c *contexts) change(key event.Value, after func(lang.Contexts) lang.Contexts) bool {
	p := c.of(key)
	if p == &c.fresh {
		if after(lang.Default) == lang.Default {
			return true
		}
		p = c.add(key)
		if p == nil {
			return false
		}
	}
	if !p.changing {
		p.changing = true
		p.next = p.holds
		c.changing = append(c.changing, p)
	}
	p.next = after(p.next)
	return true
}

// after gives the contexts that hold once the rule has fired. The default holds just when no other does.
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

func (c *contexts) add(key event.Value) *partition {
	if c.count() >= c.plan.limits.Partitions && key != absent {
		return nil
	}
	c.most = max(c.most, c.count())
	p := &partition{key: key, holds: lang.Default, awake: c.fresh.awake, opened: slices.Clone(c.fresh.opened)}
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

// expire forgets the partitions that have been idle since before a time, as no rule
// can tell them from new ones.
func (c *contexts) expire(before event.Time) {
	for c.idle.Len() > 0 {
		p := c.idle.Front().Value.(*partition)
		if p.idleSince >= before {
			break
		}
		c.idle.Remove(p.idleEntry)
		switch key := p.key; key.Kind() {
		case event.Null:
			c.absent = nil
		case event.Text:
			delete(c.texts, key.Text())
		default:
			delete(c.numbers, key.Int())
		}
	}
	if oversized(c.count(), c.most) {
		c.numbers = rebuilt(c.numbers)
		c.texts = rebuilt(c.texts)
		c.changing = nil
		c.most = c.count()
	}
}

// commit makes the changes of the instant. The events that operators still hold
// need no clearing: those from before a window opened are passed over.
func (c *contexts) commit(now event.Time) {
	for _, p := range c.changing {
		switch {
		case p.next == lang.Default && p.idleEntry == nil:
			p.idleEntry = c.idle.PushBack(p)
			p.idleSince = now
		case p.next != lang.Default && p.idleEntry != nil:
			c.idle.Remove(p.idleEntry)
			p.idleEntry = nil
		}
		p.changing = false
		if p.next == p.holds {
			continue
		}
		for i, window := range c.plan.windows {
			if window&p.holds == 0 && window&p.next != 0 {
				p.opened[i] = now
			}
		}
		c.switches++
		c.switched = now
		c.addHolders(p.holds&^p.next, -1)
		c.addHolders(p.next&^p.holds, 1)
		p.holds = p.next
		p.awake = c.plan.awakeIn(p.next)
	}
	c.changing = c.changing[:0]
	if c.plan.Program.PartitionBy == "" {
		c.awake = c.plan.awakeIn(c.holding())
	} else {
		c.awake = c.plan.awakeIn(c.held | lang.Default)
	}
}

func (c *contexts) addHolders(set lang.Contexts, by int) {
	for set &^= lang.Default; set != 0; set &= set - 1 {
		i := bits.TrailingZeros64(uint64(set))
		c.held &^= 1 << i
		c.holders[i] += by
		if c.holders[i] > 0 {
			c.held |= 1 << i
		}
	}
}
