package rules

import (
	"cmp"
	"container/heap"

	"github.com/treeline-net/treeline/node/rules/event"
)

// A waitingMatch has all its events, and fires at its deadline unless one has come
// by then that breaks a NOT.
type waitingMatch struct {
	rule     *rule
	search   *search
	events   []held // by step
	text     int    // in those
	first    event.Time
	deadline event.Time
	order    uint64

	earliestAbsence event.Time
}

// waitingMatches is a heap, in the order in which they would fire.
type waitingMatches []*waitingMatch

func (w waitingMatches) Len() int      { return len(w) }
func (w waitingMatches) Swap(i, j int) { w[i], w[j] = w[j], w[i] }
func (w *waitingMatches) Push(x any)   { *w = append(*w, x.(*waitingMatch)) }

func (w waitingMatches) Less(i, j int) bool {
	a, b := w[i], w[j]
	return cmp.Or(
		cmp.Compare(a.deadline, b.deadline),
		cmp.Compare(a.rule.Index, b.rule.Index),
		cmp.Compare(a.order, b.order),
	) < 0
}

func (w *waitingMatches) Pop() any {
	last := len(*w) - 1
	x := (*w)[last]
	(*w)[last] = nil
	*w = (*w)[:last]
	return x
}

func (w waitingMatches) due(now event.Time) bool { return len(w) > 0 && w[0].deadline <= now }

// wait sets the bound match aside.
func (m *matcher) wait(r *rule, s *search, earliestAbsence event.Time) {
	if len(m.waiting) >= m.plan.limits.Waiting || m.text >= m.plan.limits.Text {
		m.counters.Unheld++
		m.markMissed(r)
		return
	}
	m.waited++
	w := &waitingMatch{
		rule: r, search: s, events: make([]held, len(r.Alternatives[s.alternative].Steps)),
		first: m.now, order: m.waited, earliestAbsence: earliestAbsence,
	}
	for steps := s.steps; steps != 0; steps &= steps - 1 {
		step := lowest(steps)
		w.events[step] = *m.binding.events[step]
		w.first = min(w.first, w.events[step].Time)
		w.text += textIn(&w.events[step].Event)
	}
	m.text += w.text
	w.deadline = w.first + r.Within
	heap.Push(&m.waiting, w)
}

// endWait judges the match that is due. What lay before its first event was
// looked at when it began to wait.
func (e *Engine) endWait() {
	w := heap.Pop(&e.waiting).(*waitingMatch)
	e.text -= w.text
	r := w.rule
	m := e.operators[r.operator.index].(*matcher)
	m.from = w.first
	m.partition = w.events[w.search.step].Partition
	p := e.contexts.of(m.partition)
	if r.in&p.holds == 0 || p.opened[r.window] >= w.first { // its context has not held all the while
		return
	}
	for step := range w.events {
		m.binding.events[step] = &w.events[step]
	}
	if !m.broken(w.search) {
		m.conclude(r, w.search, w.earliestAbsence)
	}
}
