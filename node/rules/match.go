package rules

import (
	"cmp"
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A matcher is the state of an operator with a pattern.
type matcher struct {
	*Engine
	op     *operator
	stores []store // by index
	held   int

	comparisons int // in the second that ends at counted
	counted     event.Time

	// These are about the event at hand.
	admitted  []*search
	binding   binding
	partition event.Value
	from      event.Time
}

type match struct {
	search *search
	events [lang.MaxSteps]*held
}

func newMatcher(e *Engine, op *operator) *matcher {
	return &matcher{Engine: e, op: op, stores: make([]store, len(op.pattern.indexes))}
}

func (m *matcher) expire(before event.Time) bool {
	for i := range m.stores {
		gone, text := m.stores[i].expire(before)
		m.held -= gone
		m.counters.Held -= gone
		m.text -= text
	}
	m.binding = binding{} // it may point into a ring that has been replaced
	return m.held > 0
}

func (m *matcher) admit() bool {
	m.admitted = m.admitted[:0]
	m.matches = m.matches[:0]
	m.partition = m.current.Partition
	for _, s := range m.op.pattern.searches {
		if s.typeID != m.current.Type.ID {
			continue
		}
		m.binding.events[s.step] = &m.current
		if s.filter(&m.binding) {
			m.admitted = append(m.admitted, s)
		}
	}
	return len(m.admitted) > 0
}

func (m *matcher) evaluate(from event.Time) bool {
	m.from = from
	m.matches = m.matches[:0]
	for _, s := range m.admitted {
		m.binding.events[s.step] = &m.current
		m.extend(s, 0)
	}
	if len(m.matches) > 1 {
		slices.SortFunc(m.matches, compareMatches)
		switch m.op.Select {
		case lang.First:
			m.matches = m.matches[:1]
		case lang.Last:
			m.matches = append(m.matches[:0], m.matches[len(m.matches)-1])
		}
	}
	return len(m.matches) > 0
}

// extend binds the joins of a search from depth on, and reports whether to stop.
// Under FIRST and LAST it goes in such an order that its first match is the one.
func (m *matcher) extend(s *search, depth int) (stop bool) {
	if depth < len(s.joins) {
		return m.scan(&s.joins[depth], s, depth)
	}
	if m.broken(s) {
		return false
	}
	if len(m.matches) == m.plan.limits.Derived {
		return m.cutShort()
	}
	m.matches = append(m.matches, match{s, m.binding.events})
	return m.op.Select != lang.Each
}

// broken reports whether a held event can take the place of a NOT.
func (m *matcher) broken(s *search) bool {
	for i := range s.absences {
		if m.scan(&s.absences[i], s, 0) {
			return true
		}
	}
	return false
}

// scan goes through the events that can take a join's step. For a NOT it stops at
// the first. It also stops when it runs out of comparisons, so a NOT is then broken.
func (m *matcher) scan(j *join, s *search, depth int) (stop bool) {
	store := &m.stores[j.index]
	if store.len() == 0 {
		return false
	}
	from, through := m.bounds(j)
	hash, known := m.hash(j.key)
	if !known {
		return false
	}
	direction := older
	if m.op.Select == lang.First && !j.not {
		direction = newer
	}
	for position := store.chain(hash)[direction]; position != 0; {
		e := store.at(position)
		position = e.next[direction]
		switch {
		case e.Time < from && direction == older, e.Time > through && direction == newer:
			return false
		case e.hash != hash: // another key in the same bucket
		case e.Time < m.from && e.Partition == m.partition:
			store.unlink(e) // it has left the window for good, and would stand in the way of every search
		case !m.brake.Allows(m.op.cost):
			m.halt()
			return true
		case !m.compare():
			return m.cutShort()
		case e.Time < from || e.Time > through: // out of the pattern's order
		case e.Partition != m.partition || m.isBound(j.distinct, e.arrival): // not this match's to take
		default:
			m.binding.events[j.step] = &e.held
			if !j.check(&m.binding) {
				continue
			}
			if j.not || m.extend(s, depth+1) {
				return true
			}
		}
	}
	return false
}

// bounds gives the times between which a join's event must lie, given the events bound so far.
func (m *matcher) bounds(j *join) (from, through event.Time) {
	from, through = m.from, m.now
	for steps := j.earlier; steps != 0; steps &= steps - 1 {
		from = max(from, m.binding.events[lowest(steps)].Time+1)
	}
	for steps := j.later; steps != 0; steps &= steps - 1 {
		through = min(through, m.binding.events[lowest(steps)].Time-1)
	}
	return from, through
}

func (m *matcher) isBound(steps lang.Steps, arrival uint64) bool {
	for ; steps != 0; steps &= steps - 1 {
		if m.binding.events[lowest(steps)].arrival == arrival {
			return true
		}
	}
	return false
}

// compare counts a comparison, and reports whether it is within the second's limit.
func (m *matcher) compare() bool {
	if m.counted != m.second {
		m.counted = m.second
		m.comparisons = 0
	}
	m.comparisons++
	return m.comparisons <= m.plan.limits.Comparisons
}

func (m *matcher) cutShort() (stop bool) {
	m.counters.CutShort++
	m.markMissed(m.op.rules...)
	return true
}

// hash reports false if a part of the key is absent, and so equal to nothing.
func (m *matcher) hash(key []value) (hash uint64, known bool) {
	hash = m.mix(m.secret, m.partition)
	for _, part := range key {
		v := part(&m.binding)
		if v.Kind() == event.Null {
			return 0, false
		}
		hash = m.mix(hash, v)
	}
	return hash, true
}

func (m *matcher) mix(hash uint64, v event.Value) uint64 {
	const odd = 0x9e3779b97f4a7c15
	word := uint64(v.Int())
	if v.Kind() == event.Text {
		word = maphash.String(m.seed, v.Text())
	}
	hi, lo := bits.Mul64(hash^word, odd)
	return hi ^ lo
}

func compareMatches(a, b match) int {
	left, right := a.search.steps, b.search.steps
	for ; left != 0 && right != 0; left, right = left&(left-1), right&(right-1) {
		if c := cmp.Compare(a.events[lowest(left)].arrival, b.events[lowest(right)].arrival); c != 0 {
			return c
		}
	}
	return cmp.Or(cmp.Compare(left, right), cmp.Compare(a.search.alternative, b.search.alternative))
}

func (m *matcher) deliver(r *rule) {
	for i := range m.matches {
		if !m.brake.Allows(r.cost) {
			m.halt()
			return
		}
		s := m.matches[i].search
		m.binding.events = m.matches[i].events
		if earliest := m.earliestAbsence(s); s.waits {
			m.wait(r, s, earliest)
		} else {
			m.conclude(r, s, earliest)
		}
	}
}

// earliestAbsence is the first time at which the bound match's NOTs look.
func (m *matcher) earliestAbsence(s *search) event.Time {
	earliest := -never
	for i := range s.absences {
		from, _ := m.bounds(&s.absences[i])
		earliest = min(earliest, from)
	}
	return earliest
}

// conclude fires the bound match, unless the rule may have missed an event that breaks one of its NOTs.
func (m *matcher) conclude(r *rule, s *search, earliestAbsence event.Time) {
	if m.missed[r.Index]+r.lag >= earliestAbsence {
		m.counters.Withheld++
		return
	}
	m.fire(r, s.alternative, &m.binding, m.partition)
}

func (m *matcher) finish() {
	consumed := m.op.Consume && len(m.matches) > 0
	for i, x := range m.op.pattern.indexes {
		if consumed && !x.not {
			m.consume(&m.stores[i])
		}
	}
	for i, x := range m.op.pattern.indexes {
		if x.typeID != m.current.Type.ID || consumed && !x.not {
			continue
		}
		m.binding.events[x.step] = &m.current
		if !x.filter(&m.binding) {
			continue
		}
		if hash, known := m.hash(x.key); known && m.hold(m.op, m.held) {
			m.held++
			m.text += m.stores[i].add(&m.current, hash)
		}
	}
}

func (m *matcher) consume(from *store) {
	for i := range m.matches {
		for _, j := range m.matches[i].search.joins {
			from.consume(m.matches[i].events[j.step].arrival)
		}
	}
}
