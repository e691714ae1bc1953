package rules

import "github.com/treeline-net/treeline/node/rules/lang"

// BrakeInterval is the work between two looks at the time, some milliseconds' worth.
const BrakeInterval = 1 << 18

// A Brake lets whoever owns the time stop engines that take too much of it. Work is
// counted in terms of expressions. The zero Brake never stops any.
type Brake struct {
	// Overdue is asked after each BrakeInterval of work. Once it says so, all work
	// is refused until Release.
	Overdue func() bool

	work int
	on   bool
}

// Allows reports whether some more work may be done.
func (b *Brake) Allows(terms int) bool {
	b.work += terms
	return b.work < BrakeInterval || b.check()
}

// check asks Overdue, unless it has said yes already. While the brake is on, work stays at
// the interval, so that every call of Allows comes here and is refused.
func (b *Brake) check() bool {
	if !b.on && b.Overdue != nil {
		b.on = b.Overdue()
	}
	if b.on {
		b.work = BrakeInterval
	} else {
		b.work = 0
	}
	return !b.on
}

// Release allows another BrakeInterval of work, whatever the time.
func (b *Brake) Release() { b.work, b.on = 0, false }

// SetBrake gives the engine a brake, which others on its goroutine may share. Release it
// at the start of each second of event time, or more often.
func (e *Engine) SetBrake(b *Brake) { e.brake = b }

// halt gives up what the brake has refused, and with it the rest of the second.
func (e *Engine) halt() {
	e.counters.CutShort++
	if e.halted != e.second {
		e.halted = e.second
		e.MissAll(e.second)
	}
}

// overhead stands for the work on an event that no expression accounts for.
const overhead = 4

func terms(xs ...*lang.Expr) (count int) {
	for _, x := range xs {
		if x != nil {
			count += 1 + terms(x.Args...)
		}
	}
	return count
}

// costsOf bounds the work of a rule on one event or comparison, and on one match.
func costsOf(r *lang.Rule) (test, fire int) {
	for _, a := range r.Alternatives {
		test += overhead + terms(a.Where...) + terms(a.GroupBy...)
		for _, aggregate := range a.Aggregates {
			test += terms(aggregate.Of)
		}
		fire = max(fire, overhead+terms(a.Having)+terms(a.Outputs...))
	}
	return test, fire
}
