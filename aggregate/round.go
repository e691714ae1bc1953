package aggregate

import (
	"slices"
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

// habit is in how many ticks in a row a parent must have asked, for a zone to expect it to again.
const habit = 4

// A stage says what a vertex waits for, with the tick that it has settled.
type stage int

const (
	done       stage = iota
	postponing       // its parent's ask, so that one round may serve both
	awaiting         // amendments
)

// A round is the state of a vertex between adding up a tick and passing it on.
type round struct {
	stage  stage
	count  int
	until  time.Time // when to give up
	parts  []*state  // the children that reported the tick
	before dht.Set   // the coverage of the tick before

	answered    bool // it has told its askers
	amending    bool // its parent waits for an amendment
	asks, asked bool // it has done so, and been, for this tick
	follows     bool // it asked for the tick before
	askedBefore int  // the ticks in a row for which its parent did
}

// next is the round of the following tick.
func (r *round) next(before dht.Set, until time.Time) round {
	next := round{parts: r.parts[:0], before: before, until: until, follows: r.asks}
	// An ask after a wait may only be for what the vertex would have narrowed by itself, so it keeps no habit up for long.
	if r.asked {
		next.askedBefore = (r.askedBefore + 1) % (8 * habit)
	}
	return next
}

// narrow follows each sum of a vertex. It passes the sum on, unless it first asks for narrower ranges.
func (e *Engine) narrow(now time.Time, v *vertex) {
	r := &v.round
	v.reviewFocus()
	v.sum.dropCounted(v.id, e.view.Sites)
	switch {
	case !v.isOwed() || r.count == maxRounds || !e.hasTimeForRound(now, v):
		for _, s := range v.slots {
			s.owes = false
		}
		r.stage = done
		e.finishTick(now, v)
	case r.askedBefore >= habit && v.up.tick < v.settled && !e.replay:
		r.stage = postponing
		e.reportTick(now, v)
	default:
		r.stage, r.asks = awaiting, true
		r.count++
		e.askToAmend(now, v)
	}
}

func (v *vertex) reviewFocus() {
	if v.layout.Threshold == 0 {
		return
	}
	// A child that misses one tick is back in the next, with all its heavy keys. So none is let go.
	whole := len(v.sum.coverage) >= len(v.round.before)
	if v.layout.meetsTolerance(v.id) {
		next := refocus(v.layout, v.focus, &v.sum)
		if !whole && len(next)+len(v.focus) <= MaxFocus {
			next = next.with(v.focus)
		}
		v.focus = next
	}
	// A key that an amendment has just narrowed would look costly, and be too wide again in the next round.
	v.divideWidths(v.needs(), whole && v.round.count == 0)
}

func (v *vertex) isOwed() bool {
	return slices.ContainsFunc(v.slots, func(s *slot) bool { return s.owes })
}

// hasTimeForRound keeps a zone behind slow links from spending on a round the time that its report needs.
func (e *Engine) hasTimeForRound(now time.Time, v *vertex) bool {
	if v.id != dht.Root && v.up.tick < v.settled {
		return e.replay || now.Before(v.round.lastStart())
	}
	return e.replay || now.Before(v.round.until)
}

func (r *round) lastStart() time.Time { return r.until.Add(-levelStep / 2) }

func (e *Engine) askToAmend(now time.Time, v *vertex) {
	for _, s := range v.slots {
		if s.owes {
			g := v.grantTo(s)
			g.Amend = true
			e.sendGrant(now, s.peer, g)
		}
	}
}

// runRounds reports whether v is free to go on to its next tick.
func (e *Engine) runRounds(now time.Time, v *vertex) (free bool) {
	for r := &v.round; ; {
		switch {
		case r.stage == awaiting && v.isOwed() && (e.replay || now.Before(r.until)):
			e.wakeBy(r.until)
			return false
		case r.stage == awaiting:
			e.addUp(v)
			e.narrow(now, v)
		case v.up.asked:
			v.up.asked, r.amending, r.asked = false, true, true
			e.reopen(now, v)
		case r.stage == postponing && now.Before(r.lastStart()):
			e.wakeBy(r.lastStart())
			return false
		case r.stage == postponing:
			e.reopen(now, v)
		default:
			return true
		}
	}
}

// reopen narrows a tick that v has already reported, for as long as its parent waits.
func (e *Engine) reopen(now time.Time, v *vertex) {
	if v.leaf {
		if lent := v.up.lent.amounts; lent != nil && lent.tick == v.settled && len(v.sum.coverage) > 0 {
			v.sum.listMore(v.up.lent, v.up.focus)
		}
		e.reportTick(now, v)
		return
	}
	v.round.count, v.round.until = 0, v.deadline(v.settled).Add(levelStep)
	e.narrow(now, v)
}
