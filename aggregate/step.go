package aggregate

import (
	"fmt"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// A pass is one visit to every vertex. A Step makes passes until the node has
// nothing more to say to itself, and can pause at any vertex.
type pass struct {
	now          time.Time
	tree, vertex int // the indices of the vertex that it has come to
}

// Step does all that is due at now. It pauses at each tick of a tree of events, for
// the caller to run the rules; see Output.Gathered.
func (e *Engine) Step(now time.Time) Output {
	e.watchLinks(now)
	e.beginPass(now)
	return e.run()
}

func (e *Engine) beginPass(now time.Time) {
	if e.reroute {
		e.route(now)
	}
	e.renewAsks(now)
	e.out.Wake = time.Time{}
	e.pass = pass{now: now}
}

// run takes a Step from where its pass stands to its end, or to the next pause.
func (e *Engine) run() Output {
	now := e.pass.now
	for {
		if gathered := e.continuePass(); gathered != nil {
			return Output{Gathered: gathered}
		}
		delivered := e.deliverLocal(now)
		if !delivered && !e.reroute {
			break
		}
		e.beginPass(now)
	}
	e.recheckVersions(now)
	e.flush(now)
	for _, a := range e.asked {
		e.wakeBy(a.renew)
	}
	out := e.out
	e.out = Output{}
	return out
}

// continuePass returns nil once it has visited the last vertex.
func (e *Engine) continuePass() *Gathered {
	for p := &e.pass; p.tree < len(e.trees); p.tree++ {
		for t := e.trees[p.tree]; p.vertex < len(t.vertices); p.vertex++ {
			if gathered := e.advance(p.now, t, t.vertices[p.vertex]); gathered != nil {
				return gathered
			}
		}
		p.vertex = 0
	}
	return nil
}

// advance settles the ticks of a vertex that are due, and sends its memos and grants.
// It stops at a tick of events, which Resume finishes before it comes here again.
func (e *Engine) advance(now time.Time, t *tree, v *vertex) *Gathered {
	for e.runRounds(now, v) {
		tick, ok := v.pending()
		if !ok || e.replay && !e.complete(v, tick) {
			break
		}
		if due := e.settlesAt(v, tick); !e.replay && now.Before(due) {
			e.wakeBy(due)
			break
		}
		e.settle(v, tick)
		if t.layout.tree.OfEvents() {
			return e.gather(t, v)
		}
		e.narrow(now, v)
	}
	e.copyMemos(now, t, v)
	// In replay a vertex grants once a tick, when it has its own grant for it.
	if v.regrant && v.round.stage == done && (!e.replay || v.id == dht.Root || v.up.granted >= v.settled) {
		e.sendGrants(now, v)
	}
	return nil
}

// finishTick publishes what an inner vertex has just settled, and drops a child that has grown too large.
func (e *Engine) finishTick(now time.Time, v *vertex) {
	if !v.round.answered {
		v.round.answered = true
		v.tryRanges()
		e.tellAnswer(now, v)
	}
	if v.up.tick < v.settled || v.round.amending {
		v.round.amending = false
		e.reportTick(now, v)
	}
	for _, s := range v.slots {
		if err := s.checkSize(); err != nil {
			e.refuse(Stream{s.peer, true}, fmt.Errorf("report of %s for %s: %w", s.child, v.layout.label, err))
			return
		}
	}
}

func (e *Engine) sendGrants(now time.Time, v *vertex) {
	v.regrant = false
	for _, s := range v.slots {
		if e.mayWait(v, s) {
			v.regrant = true
			continue
		}
		if g := v.grantTo(s); e.replay || g.updates() > 0 || g.Verdicts != nil {
			e.sendGrant(now, s.peer, g)
		}
	}
}

// mayWait reports whether a child's grant could only change its focus, and so can go with the
// acknowledgement that it is owed. A frame of its own would cost more than that saves.
func (e *Engine) mayWait(v *vertex, s *slot) bool {
	l := e.links[Stream{s.peer, true}]
	if e.replay || l == nil || l.pending != nil || l.due.IsZero() {
		return false
	}
	return s.everGranted && !s.relaxing && v.verdict == nil && s.allowance == v.grantOf(s)
}

func (e *Engine) sendGrant(now time.Time, to dht.Site, g Grant) {
	frame := e.frame(now, Stream{to, true})
	frame.Grants = append(frame.Grants, g)
}

// complete reports whether nothing is worth waiting for.
func (e *Engine) complete(v *vertex, tick Tick) bool { return v.complete(tick) && !e.awaitsVerdict(v) }

// settlesAt is when a live vertex settles a tick, unless more reports arrive.
func (e *Engine) settlesAt(v *vertex, tick Tick) time.Time {
	if e.complete(v, tick) {
		return tick.Time() // never sooner, however fast a child's clock is
	}
	deadline := v.deadline(tick)
	// After a failover the other children are about to arrive.
	if welcome := v.born.Add(levelStep); welcome.After(deadline) {
		return welcome
	}
	return deadline
}

// publish passes on the tick that a site has just closed.
func (e *Engine) publish(now time.Time, v *vertex) {
	e.tellAnswer(now, v)
	e.reportTick(now, v)
}

// reportTick tells v's parent of the tick that it has settled. If it has done so before, that is an amendment.
func (e *Engine) reportTick(now time.Time, v *vertex) {
	amends := v.up.tick == v.settled
	v.up.tick, v.up.asked = v.settled, false
	if v.id == dht.Root {
		return
	}
	if !amends {
		v.up.weighExact(&v.sum)
	}
	changes := v.up.revise(v.layout, &v.sum, amends)
	v.up.spent += changes.updates()
	if !amends {
		changes.Cost = v.cost
	}
	changes.Elsewhere = v.up.reviseElsewhere(v.layout, &v.sum)
	if v.up.synced {
		e.report(now, v, changes)
	} else {
		e.reroute = true
	}
}

func (e *Engine) tellAnswer(now time.Time, v *vertex) {
	switch {
	case v.id.IsGroup():
	case v.layout.tree.OfEvents():
		answer := e.answer(v)
		v.markOnset(answer)
		v.layout.host.Settled(answer)
		if e.tellsSettled && v.id == dht.Root {
			e.out.Derived = append(e.out.Derived, answer)
		}
	case e.tellsSettled:
		e.out.Settled = append(e.out.Settled, e.answer(v))
	}
	e.answerLeases(now, v)
}

func (e *Engine) report(now time.Time, v *vertex, r Report) {
	r.Edge, r.Tick, r.Height = v.up.edge, v.up.tick, v.height()
	frame := e.frame(now, Stream{Peer: v.up.host})
	frame.Reports = append(frame.Reports, r)
}

func (e *Engine) wakeBy(at time.Time) {
	if !at.IsZero() && (e.out.Wake.IsZero() || at.Before(e.out.Wake)) {
		e.out.Wake = at
	}
}
