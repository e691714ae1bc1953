package aggregate

import (
	"time"

	"github.com/treeline-net/treeline/dht"
)

// A key can become heavy within one tick, while its ranges are still coarse. So a vertex whose sum is
// too wide holds its tick back for a round: it puts such keys in focus, and asks the children to amend
// their reports of that same tick. A child that is a zone may need a round of its own for that.
//
// An amendment is a report like any other. One that is late or lost leaves the answer wider, and no less true.

// maxRounds bounds those of one vertex for one report. The first goes by a guess, the second asks for
// all that an answer can need, and the third makes up for a child that could not give its part.
const maxRounds = 3

// A round is the state of a vertex between adding up a tick and passing it on.
type round struct {
	open    bool
	count   int
	follows bool      // the tick before had some too
	until   time.Time // when to give up
	parts   []*state  // the children that reported the tick
	before  dht.Set   // the coverage of the tick before
}

// narrow follows each sum of a vertex. It passes the sum on, unless it first asks for narrower ranges.
func (e *Engine) narrow(now time.Time, v *vertex) {
	r := &v.round
	owed := v.reviewFocus()
	r.open = owed && r.count < maxRounds && e.hasTimeForRound(now, v)
	if r.open {
		r.count++
		e.askToAmend(now, v)
		return
	}
	for _, s := range v.slots {
		s.owes = false
	}
	e.finishTick(now, v)
}

// reviewFocus reports whether some child owes narrower ranges.
func (v *vertex) reviewFocus() (owed bool) {
	if v.layout.Threshold == 0 {
		return false
	}
	// A child that misses one tick is back in the next, with all its heavy keys. So none is let go.
	whole := len(v.sum.coverage) >= len(v.round.before)
	if v.layout.meetsTolerance(v.id) {
		next := refocus(v.layout, v.focus, &v.sum)
		if !whole {
			next = next.with(v.focus)
		}
		v.focus = next
	}
	return v.divideWidths(v.needs(), whole)
}

// hasTimeForRound keeps a zone behind slow links from spending on a round the time that its report needs.
func (e *Engine) hasTimeForRound(now time.Time, v *vertex) bool {
	last := v.round.until
	if v.id != dht.Root && v.up.tick < v.settled {
		last = last.Add(-levelStep / 2)
	}
	return e.replay || now.Before(last)
}

func (e *Engine) askToAmend(now time.Time, v *vertex) {
	for _, s := range v.slots {
		if s.owes {
			g := v.grantTo(s)
			g.Amend = true
			e.sendGrant(now, s.peer, g)
		}
	}
}

// awaitsAmendments reports whether the round that is open goes on.
func (e *Engine) awaitsAmendments(now time.Time, v *vertex) bool {
	for _, s := range v.slots {
		if s.owes && (e.replay || now.Before(v.round.until)) {
			return true
		}
	}
	return false
}

// runRounds reports whether v is free to go on to its next tick.
func (e *Engine) runRounds(now time.Time, v *vertex) (free bool) {
	for {
		switch {
		case v.round.open && e.awaitsAmendments(now, v):
			e.wakeBy(v.round.until)
			return false
		case v.round.open:
			e.addUp(v)
			e.narrow(now, v)
		case v.up.asked:
			v.up.asked = false
			e.amend(now, v)
		default:
			return true
		}
	}
}

// amend answers a parent that has asked for narrower ranges of the tick that v has last reported.
func (e *Engine) amend(now time.Time, v *vertex) {
	if v.leaf {
		if lent := v.up.lent.amounts; lent != nil && lent.tick == v.settled && len(v.sum.coverage) > 0 {
			v.sum.listMore(v.up.lent, v.up.focus)
		}
		e.publish(now, v)
		return
	}
	v.round.count, v.round.until = 0, v.deadline(v.settled).Add(levelStep)
	e.narrow(now, v)
}
