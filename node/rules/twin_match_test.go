package rules_test

import (
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

type match struct {
	*window
	alternative *lang.Alternative
	bound       []*event.Event // by step; nil for a NOT
	aggregates  []event.Value
}

// complete selects among the matches that an event completes.
func (t *twin) complete(w *window, ev *event.Event) {
	var matches []match
	for i := range w.Alternatives {
		for _, m := range (match{window: w, alternative: &w.Alternatives[i]}).combinations(ev.Time) {
			if slices.Contains(m.bound, ev) && m.fits() && t.stands(m) {
				spent := slices.ContainsFunc(m.bound, func(ev *event.Event) bool { return w.consumed[ev] })
				t.note("CONSUME", spent)
				if !spent {
					matches = append(matches, m)
				}
			}
		}
	}
	slices.SortStableFunc(matches, func(a, b match) int { return slices.Compare(a.arrivals(), b.arrivals()) })
	t.note([...]string{lang.Each: "EACH", lang.First: "FIRST", lang.Last: "LAST"}[w.Select], len(matches) > 1)
	switch {
	case matches == nil:
	case w.Select == lang.First:
		matches = matches[:1]
	case w.Select == lang.Last:
		matches = matches[len(matches)-1:]
	}
	for _, m := range matches {
		for _, ev := range m.events() {
			w.consumed[ev] = w.Consume
		}
		if m.waits() {
			t.waiting = append(t.waiting, m)
		} else {
			t.fire(m)
		}
	}
}

// combinations has every way to give each remaining step a recent event of its own.
func (m match) combinations(now event.Time) (all []match) {
	if len(m.bound) == len(m.alternative.Steps) {
		return []match{m}
	}
	with := func(ev *event.Event) []match {
		longer := m
		longer.bound = append(slices.Clip(m.bound), ev)
		return longer.combinations(now)
	}
	step := m.alternative.Steps[len(m.bound)]
	if step.Not {
		return with(nil)
	}
	for _, ev := range m.window.events {
		if ev.Type == step.Type && now-ev.Time <= m.Within && !slices.Contains(m.bound, ev) {
			all = append(all, with(ev)...)
		}
	}
	return all
}

// fits reports whether the bound events keep to SEQ, WITHIN and the parts of WHERE on them.
func (m match) fits() bool {
	var bound lang.Steps
	for i, a := range m.bound {
		for j, b := range m.bound {
			if a != nil && b != nil && (a.Time-b.Time > m.Within || m.follows(i, j) && a.Time <= b.Time) {
				return false
			}
		}
		if a != nil {
			bound |= 1 << i
		}
	}
	return !slices.ContainsFunc(m.alternative.Where, func(x *lang.Expr) bool { return x.Steps()&^bound == 0 && !m.value(x).True() })
}

func (m match) follows(i, j int) bool { return m.alternative.Steps[i].After>>j&1 == 1 }

// stands reports whether no event so far could take the place of a NOT.
func (t *twin) stands(m match) bool {
	for i, step := range m.alternative.Steps {
		for _, ev := range m.window.events {
			if step.Not && ev.Type == step.Type && !slices.Contains(m.bound, ev) {
				with := m
				with.bound = slices.Clone(m.bound)
				if with.bound[i] = ev; with.fits() {
					t.note(m.kindOfNot(i)+" blocks", true)
					return false
				}
			}
		}
	}
	return true
}

// neighbours reports whether a SEQ puts any of the match's events before a step, and any after it.
func (m match) neighbours(step int) (before, after bool) {
	for i, ev := range m.bound {
		before, after = before || ev != nil && m.follows(step, i), after || ev != nil && m.follows(i, step)
	}
	return before, after
}

func (m match) waits() bool {
	for i, ev := range m.bound {
		if _, after := m.neighbours(i); ev == nil && !after {
			return true
		}
	}
	return false
}

func (m match) events() []*event.Event {
	return slices.DeleteFunc(slices.Clone(m.bound), func(ev *event.Event) bool { return ev == nil })
}

func (m match) arrivals() (order []int) {
	for _, ev := range m.events() {
		order = append(order, slices.Index(m.window.events, ev))
	}
	return order
}

func (m match) due() event.Time { return m.window.events[slices.Min(m.arrivals())].Time + m.Within }

// A member is an event that has joined the window of an aggregate.
type member struct {
	match
	group []event.Value
}

func (t *twin) aggregate(w *window, ev *event.Event) {
	for i, alternative := range w.Alternatives {
		m := match{window: w, alternative: &w.Alternatives[i], bound: []*event.Event{ev}}
		if alternative.Steps[0].Type != ev.Type || !m.fits() {
			continue
		}
		group := m.values(alternative.GroupBy)
		inGroup := func(other member) bool { return slices.Equal(other.group, group) }
		w.members = append(w.members, member{m, group})
		for j, aggregate := range alternative.Aggregates {
			var values []event.Value
			for _, other := range w.members {
				if v := other.value(other.alternative.Aggregates[j].Of); inGroup(other) && t.now <= other.due() && v != absent {
					values = append(values, v)
				}
			}
			m.aggregates = append(m.aggregates, fold(aggregate.Function, values))
		}
		if alternative.Having == nil || m.value(alternative.Having).True() {
			t.fire(m)
			if w.Consume {
				w.members = slices.DeleteFunc(w.members, inGroup)
			}
		}
	}
}
