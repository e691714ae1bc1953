package rules

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// Limits bound one engine. What they refuse is counted, and is missed as by Miss.
type Limits struct {
	Held        int // events kept for partial matches, NOTs and aggregates
	HeldByOne   int // the same for one operator, so that it cannot starve the others
	Text        int // bytes in the events that are held or wait, in the keys of groups, and in wide totals
	Waiting     int // matches that wait for a NOT to run out
	Comparisons int // held events that one operator looks at in a second
	Derived     int // events derived in one instant, and not yet passed on
	Partitions  int // that are outside the default context, or have just come back to it
}

// DefaultLimits are far above real use. docs/reference/limits.md says what they can cost.
var DefaultLimits = Limits{
	Held:        1 << 19,
	HeldByOne:   1 << 18,
	Text:        128 << 20,
	Waiting:     1 << 17,
	Comparisons: 1 << 22,
	Derived:     1 << 18,
	Partitions:  1 << 17,
}

func (l Limits) orDefault() Limits {
	d := DefaultLimits
	return Limits{
		Held:        cmp.Or(l.Held, d.Held),
		HeldByOne:   cmp.Or(l.HeldByOne, d.HeldByOne),
		Text:        cmp.Or(l.Text, d.Text),
		Waiting:     cmp.Or(l.Waiting, d.Waiting),
		Comparisons: cmp.Or(l.Comparisons, d.Comparisons),
		Derived:     cmp.Or(l.Derived, d.Derived),
		Partitions:  cmp.Or(l.Partitions, d.Partitions),
	}
}

// Counters tell what an engine has done, and what its limits have cost.
type Counters struct {
	Events, Derived uint64
	Late            uint64 // events that came after a later one, and were dropped
	Withheld        uint64 // matches whose NOT spanned a stretch in which events may have been missed

	Unheld     uint64 // events and waiting matches for which there was no room
	CutShort   uint64 // searches that ran out of comparisons, and work that a Brake refused
	Dropped    uint64 // derived events past the limit of an instant
	Unswitched uint64 // changes of context in partitions for which there was no room

	Held, Waiting, Partitions int // at present
}

// Add counts in another engine's counters.
func (c *Counters) Add(more Counters) {
	c.Events += more.Events
	c.Derived += more.Derived
	c.Late += more.Late
	c.Withheld += more.Withheld
	c.Unheld += more.Unheld
	c.CutShort += more.CutShort
	c.Dropped += more.Dropped
	c.Unswitched += more.Unswitched
	c.Held += more.Held
	c.Waiting += more.Waiting
	c.Partitions += more.Partitions
}

// Losses counts all that a limit has cost.
func (c Counters) Losses() uint64 { return c.Unheld + c.CutShort + c.Dropped + c.Unswitched }

// Counters returns the counts so far.
func (e *Engine) Counters() Counters {
	c := e.counters
	c.Waiting = len(e.waiting)
	c.Partitions = e.contexts.count()
	return c
}

// Miss says that a rule, given by its index, may lack events up to a time. No NOT
// fires over that time in it, or in a rule that builds on it or whose contexts it
// changes. Call it before pushing the events of that stretch.
func (e *Engine) Miss(index int, through event.Time) {
	if e.missed[index] >= through {
		return
	}
	affected := &e.plan.rules[index].affects
	for i := affected.next(0); i < maxBits; i = affected.next(i + 1) {
		e.missed[i] = max(e.missed[i], through)
	}
}

// MissAll is Miss for every rule.
func (e *Engine) MissAll(through event.Time) {
	for i := range e.missed {
		e.missed[i] = max(e.missed[i], through)
	}
}

// Missed is the last time at which the plan's rules may have missed an event that
// could have led to a match after a time. It reports false if there is none.
func (e *Engine) Missed(after event.Time) (last event.Time, unsure bool) {
	for i, r := range e.plan.rules {
		if e.missMatters(r, after) {
			last = max(last, e.missed[i])
			unsure = true
		}
	}
	return last, unsure
}

// Unsure is Missed for the events of one derived type.
func (e *Engine) Unsure(t *event.Type, after event.Time) bool {
	var deriving bitset
	for i, r := range e.plan.rules {
		if r.Derives == t {
			deriving.add(i)
		}
	}
	return slices.ContainsFunc(e.plan.rules, func(r *rule) bool {
		return e.missMatters(r, after) && r.affects.meets(&deriving)
	})
}

// UnsureContexts is those that might hold after a time, or not, but for what was missed.
func (e *Engine) UnsureContexts(after event.Time) (unsure lang.Contexts) {
	for _, r := range e.plan.rules {
		if r.Action != lang.Derive && e.missMatters(r, after) {
			unsure |= r.mayChange()
		}
	}
	return unsure
}

// missMatters reports whether an event that a rule has missed can change what it derives after
// a time. It cannot if the rule has been suspended since then, or if its context began after the
// miss. That context may itself be wrong, but this is reported for the rule that begins it.
func (e *Engine) missMatters(r *rule, after event.Time) bool {
	c, missed := &e.contexts, e.missed[r.Index]
	switch {
	case r.operator == nil || missed+r.memory <= after:
		return false
	case missed > after || c.switched > after:
		return true
	case e.plan.Program.PartitionBy != "":
		return r.in&(c.held|lang.Default) != 0
	}
	whole := c.of(absent)
	return r.in&whole.holds != 0 && whole.opened[r.window] < missed+r.lag
}

// markMissed notes that a limit has made rules lose an event of the open instant.
func (e *Engine) markMissed(rules ...*rule) {
	for _, r := range rules {
		e.Miss(r.Index, e.now)
	}
}

// textIn counts the bytes of text that an event keeps alive.
func textIn(ev *event.Event) (bytes int) {
	for i := range ev.Fields {
		bytes += len(ev.Fields[i].Text())
	}
	if ev.Type.Origin == event.Derived { // any other's partition is one of its fields
		bytes += len(ev.Partition.Text())
	}
	return bytes
}

// hold makes room for one more event in an operator that has some already.
func (e *Engine) hold(op *operator, has int) bool {
	if has >= e.plan.limits.HeldByOne || e.counters.Held >= e.plan.limits.Held || e.text >= e.plan.limits.Text {
		e.counters.Unheld++
		e.markMissed(op.rules...)
		return false
	}
	e.counters.Held++
	e.stateful.add(op.index)
	return true
}
