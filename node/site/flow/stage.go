package flow

import (
	"math"
	"time"
)

// A stage says how long a flow may stay idle, and how much its loss would cost.
// Each stage has a queue in the order of its timers, so that no step of the
// table ever looks at a flow that is not due.
type stage uint8

// The stages, in the order in which a full table evicts from them.
const (
	finished    stage = iota // a session that both sides closed, kept for its stragglers
	closed                   // a session that ended in any other way
	opening                  // a session that has yet to show that it is real
	plain                    // a flow that is no TCP session
	closing                  // a session whose server's FIN awaits an answer
	established              // any other session
	stages
)

const (
	// IdleTimeout is how long a flow is kept after its last packet.
	IdleTimeout = 2 * time.Minute
	// EstablishedTimeout replaces it for established sessions, many of which
	// live on a keep-alive every few minutes.
	EstablishedTimeout = 10 * time.Minute
	// FinishedTimeout replaces it once both sides have sent FIN and the client
	// has acknowledged the server's. Only a resent FIN can follow that.
	FinishedTimeout = 30 * time.Second

	// refileAfter spares a busy flow from moving in its queue at every packet.
	// Timeouts are that much longer, to make up for it.
	refileAfter = time.Second
	// A stage with no more than this part of a full table is not evicted from.
	// Else a table of old sessions would leave new ones no time for a handshake.
	reservedPart = 16

	never = math.MaxInt64
)

var lifetime = [stages]time.Duration{
	finished:    FinishedTimeout + refileAfter,
	closed:      IdleTimeout + refileAfter,
	opening:     IdleTimeout + refileAfter,
	plain:       IdleTimeout + refileAfter,
	closing:     FINWait,
	established: EstablishedTimeout + refileAfter,
}

func (t *tcp) stage() stage {
	switch {
	case t.has(awaitsACK):
		return closing
	case t.has(ended):
		if t.facts&(clientFIN|finACKed) == clientFIN|finACKed {
			return finished
		}
		return closed
	case t.has(sawPlain) && t.total[client].Packets+t.total[server].Packets >= 3:
		return established
	}
	return opening
}

// file puts an entry that is in no queue at the back of a stage's.
func (t *Table) file(i slot, e *entry, s stage) {
	e.stage, e.filed = s, t.clock
	t.push(&t.queues[s], i)
	t.due = min(t.due, t.clock+int64(lifetime[s]))
}

func (t *Table) refile(i slot, e *entry, s stage) {
	t.remove(&t.queues[e.stage], i)
	t.file(i, e, s)
}

// deadline is when the first timer of a stage is due.
func (t *Table) deadline(s stage) int64 {
	if t.queues[s].front == 0 {
		return never
	}
	return t.at(t.queues[s].front).filed + int64(lifetime[s])
}

// Advance moves the table's clock to now, and fires the timers due before it.
// The clock never goes back.
func (t *Table) Advance(now int64) {
	if now > t.due {
		t.fireBefore(now)
	}
	t.clock = max(t.clock, now)
}

func (t *Table) fireBefore(now int64) {
	for {
		first := finished
		t.due = never
		for s := range stages {
			if due := t.deadline(s); due < t.due {
				first, t.due = s, due
			}
		}
		if t.due >= now {
			return
		}
		t.clock = max(t.clock, t.due)
		t.fire(t.queues[first].front)
		t.expectTimer(&t.queues[first])
	}
}

func (t *Table) fire(i slot) {
	e := t.at(i)
	if e.stage != closing {
		t.abandon(i, e)
		return
	}
	if e.filed < t.missed {
		e.tcp.facts = e.tcp.facts&^awaitsACK | unjudged | ended
	} else {
		e.tcp.finOverdue(&e.news)
	}
	if e.news.ended {
		t.touch(i, e)
	}
	t.tellEnd(e)
	if e.tcp.has(replaced) {
		t.drop(i, Timeout)
	} else {
		t.refile(i, e, closed)
	}
}

// abandon drops a flow that will see no more packets. A session ends by that,
// unless it never got going: a flood of SYNs must not dilute FIN-No-ACK.
func (t *Table) abandon(i slot, e *entry) {
	if e.stage == established {
		e.tcp.finish(&e.news)
		e.changed = e.changed || e.news.ended
	}
	t.tellEnd(e)
	t.drop(i, Timeout)
}

// evict drops the longest idle flow of the cheapest stage. How it would have
// ended is unknown, so it is in neither count of FIN-No-ACK.
func (t *Table) evict() {
	s := finished
	for s < established && t.queues[s].length <= t.config.Limit/reservedPart {
		s++
	}
	t.evicted++
	t.drop(t.queues[s].front, Timeout)
}

// NextTimer returns a time no later than the next at which a delta could arise
// without another packet, or false if none can.
func (t *Table) NextTimer() (int64, bool) {
	if len(t.changed) > 0 {
		return t.clock, true
	}
	due := min(t.deadline(closing), t.deadline(established))
	return due, due != never
}
