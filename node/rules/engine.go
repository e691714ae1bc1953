// Package rules evaluates the programs of package lang.
//
// Compile turns rules into a Plan, in which each is a context window over a
// filter, a pattern or an aggregate, and a projection or a change of context. An
// Engine runs a plan for one site or zone. It hands an event only to the
// operators whose contexts hold in the event's partition, and rules that ask
// the same of their events share one operator. No plan changes what is derived.
//
// The package owns the state of rules: their contexts, the events that they hold, and
// what they may have missed. It touches nothing else. An Engine is a plain value, with no
// goroutine, clock, socket or lock, and its time is that of the events. The packages
// beneath this one read rules (lang), define events (event), and decide where rules run.
package rules

import (
	"hash/maphash"
	"math"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// never is before every event, and leaves room to subtract spans from it.
const never event.Time = math.MinInt64 / 2

// An Engine is the state of one plan at one site or zone.
//
// Input events are matched as they come. What they derive waits until the
// instant closes, and is then passed on rule by rule, so the order of events
// does not depend on the plan, or on which engine runs which rule.
type Engine struct {
	plan  *Plan
	place event.Value
	emit  func(*event.Event)

	// An instant is all the events of one time. It is open while more of them may come.
	now     event.Time // the open instant; equal to done if none is open
	done    event.Time // the last instant that closed
	second  event.Time // the end of the second that now lies in
	trimAt  event.Time // when the buffers are next shrunk
	current held       // the event at hand

	// The stores' hashes are keyed, so that a sender cannot put all its events into one
	// bucket and slow every search. No result depends on the key.
	seed   maphash.Seed
	secret uint64

	contexts  contexts
	operators []evaluator
	stateful  bitset  // operators that may hold events
	young     []*rule // scratch for evaluateRules
	matches   []match // of the operator at hand

	derived [][]event.Event // in the open instant, by rule
	fired   bitset          // rules that have any
	queued  int             // events in derived
	waiting waitingMatches
	waited  uint64 // matches that have ever waited, which numbers them in order

	missed   []event.Time // by rule, the last time of an event that it may have missed
	counters Counters
	text     int // as Limits.Text counts
	brake    *Brake
	halted   event.Time // the last second in which the brake refused work
}

// An evaluator is an operator's state. The engine calls its methods in this order.
type evaluator interface {
	// expire forgets the events before a time, and reports whether any are left.
	expire(before event.Time) bool
	// admit reports whether the event at hand passes the filter, and may fire a rule.
	admit() bool
	// evaluate looks at the events from a time on, and reports whether a rule may fire.
	evaluate(from event.Time) bool
	// deliver fires a rule with the result of the last evaluate.
	deliver(r *rule)
	// finish consumes what has fired, and keeps the event for later ones.
	finish()
}

// NewEngine returns an engine in which every partition is in the default context.
// Its derived events name place, unless that is empty. It calls emit with each,
// by time and then by rule; emit must not keep the pointer, or call the engine.
func NewEngine(plan *Plan, place string, emit func(*event.Event)) *Engine {
	e := &Engine{
		plan:     plan,
		emit:     emit,
		now:      never,
		done:     never,
		second:   never,
		seed:     maphash.MakeSeed(),
		contexts: newContexts(plan),
		derived:  make([][]event.Event, len(plan.rules)),
		missed:   make([]event.Time, len(plan.rules)),
		brake:    &Brake{},
		halted:   never,
	}
	e.secret = maphash.String(e.seed, place)
	if place != "" {
		e.place = event.TextOf(place)
	}
	for i := range e.missed {
		e.missed[i] = never
	}
	for _, op := range plan.operators {
		if op.Aggregated {
			e.operators = append(e.operators, newAggregator(e, op))
		} else {
			e.operators = append(e.operators, newMatcher(e, op))
		}
	}
	return e
}

// Push takes an input event, or one that another engine derived by a rule that
// this plan lacks. It keeps the event's fields, but not the pointer. It reports
// false if the event is late: it is then dropped, and missed as by Miss.
func (e *Engine) Push(ev *event.Event) bool {
	if ev.Time < e.now || ev.Time <= e.done {
		e.counters.Late++
		readers := &e.plan.readers[ev.Type.ID]
		for i := readers.next(0); i < maxBits; i = readers.next(i + 1) {
			for _, r := range e.plan.operators[i].rules {
				e.Miss(r.Index, ev.Time)
			}
		}
		return false
	}
	if ev.Time > e.now {
		e.Advance(ev.Time - 1)
		e.reach(ev.Time)
	}
	e.counters.Events++
	if ev.Type.Origin == event.Derived {
		e.enqueue(ev)
	} else {
		e.route(ev)
	}
	return true
}

// Advance says that no more events will come at or before a time.
func (e *Engine) Advance(through event.Time) {
	if through < e.now {
		return
	}
	e.closeInstant()
	for len(e.waiting) > 0 && e.waiting[0].deadline <= through {
		e.reach(e.waiting[0].deadline)
		e.closeInstant()
	}
	e.reach(through)
	e.done = through
}

// Wants reports whether an event of the type could matter now. So a caller need
// not even make the events that only suspended rules read. Contexts change as
// instants close, so first Advance to just before the event's time.
func (e *Engine) Wants(typeID int) bool { return e.plan.readers[typeID].meets(&e.contexts.awake) }

// Holding is the contexts that hold in any partition, or else the default.
func (e *Engine) Holding() lang.Contexts { return e.contexts.holding() }

// reach moves time on. Once a second, even suspended operators let go of their events.
func (e *Engine) reach(now event.Time) {
	e.now = now
	if now <= e.second {
		return
	}
	e.second = (now + event.Second - 1) / event.Second * event.Second
	e.expire()
}

// route hands an event to the operators that read its type and are awake in its partition.
func (e *Engine) route(ev *event.Event) {
	if !e.Wants(ev.Type.ID) {
		return
	}
	p := e.contexts.of(ev.Partition)
	awake := e.plan.readers[ev.Type.ID].and(&p.awake)
	first := awake.next(0)
	if first == maxBits {
		return
	}
	e.current.Event = *ev
	e.current.arrival++
	for i := first; i < maxBits; i = awake.next(i + 1) {
		op, state := e.plan.operators[i], e.operators[i]
		if !e.brake.Allows(op.cost) {
			e.halt()
			return
		}
		if state.admit() {
			e.evaluateRules(op, state, p)
		}
		state.finish()
	}
}

// evaluateRules runs an operator's rules on the event at hand. A rule sees only the events
// that came after its context began. Where that was longer ago than WITHIN, all rules see
// the same events, so one evaluation serves them. The others are young, and go afterwards.
func (e *Engine) evaluateRules(op *operator, state evaluator, p *partition) {
	oldest := e.now - op.Within
	young := e.young[:0]
	evaluated, fires := never, false // the start of the last evaluation, and its result
	run := func(r *rule, from event.Time) {
		if from != evaluated {
			evaluated = from
			fires = state.evaluate(from)
		}
		if fires {
			state.deliver(r)
		}
	}
	for _, r := range op.rules {
		switch {
		case r.in&p.holds == 0: // none of its contexts holds
		case p.opened[r.window] < oldest:
			run(r, oldest)
		default:
			young = append(young, r)
		}
	}
	for _, r := range young {
		run(r, p.opened[r.window]+1)
	}
	e.young = young
	if evaluated == never {
		state.evaluate(oldest) // only without push-down: the context window then drops the result
	}
}

// fire is the top of a rule's plan: its projection, or its change of context.
func (e *Engine) fire(r *rule, alternative int, b *binding, partition event.Value) {
	ev := event.Event{Type: r.Derives, Time: e.now, Partition: partition, Rule: r.Index}
	if r.Action == lang.Derive {
		ev.Fields = make([]event.Value, len(r.Derives.Fields))
		for i, output := range r.outputs[alternative] {
			ev.Fields[i] = output(b)
		}
		ev.Fields[r.Derives.Place] = e.place
	}
	e.enqueue(&ev)
}

func (e *Engine) enqueue(ev *event.Event) {
	if e.queued >= e.plan.limits.Derived {
		e.counters.Dropped++
		e.markMissed(e.plan.rules[ev.Rule])
		return
	}
	e.queued++
	e.fired.add(ev.Rule)
	e.derived[ev.Rule] = append(e.derived[ev.Rule], *ev)
}

// closeInstant goes through the rules in order. By its turn, a rule has seen all
// that it reads, so its waiting matches can be judged and its events passed on.
func (e *Engine) closeInstant() {
	for e.queued > 0 || e.waiting.due(e.now) {
		i := e.fired.next(0)
		if e.waiting.due(e.now) && e.waiting[0].rule.Index <= i {
			e.endWait()
			continue
		}
		r, events := e.plan.rules[i], e.derived[i]
		for j := range events {
			e.passOn(r, &events[j])
		}
		clear(events)
		e.derived[i] = events[:0]
		e.queued -= len(events)
		e.fired.remove(i)
	}
	if len(e.contexts.changing) > 0 {
		e.contexts.commit(e.now)
	}
}

func (e *Engine) passOn(r *rule, ev *event.Event) {
	if r.Action != lang.Derive {
		if !e.contexts.change(ev.Partition, r.after) {
			e.counters.Unswitched++
			e.markMissed(r)
		}
		return
	}
	if r.operator != nil {
		e.counters.Derived++
		e.emit(ev)
	}
	e.route(ev)
}
