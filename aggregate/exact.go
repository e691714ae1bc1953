package aggregate

import (
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// Floors and focus cost about the same whatever the traffic, so for a quiet
// child it is cheaper to list every key exactly, over a floor of 0. Each switch
// is decided by the end that can see both costs. A child with ranges knows how
// many of its keys changed. The parent of an exact child knows the focus, and
// can run that child's filter in its place.
//
// Either waits until it has overpaid by about what the switch costs, which keeps
// the total near that of the better choice.

const (
	// startExact is the most keys with which a child begins as an exact one. So few are nearly all heavy.
	startExact = 128
	// exactEdge is how much cheaper ranges must be before an exact child takes them up. A trial
	// leaves out the rounds that they would cause.
	exactEdge = 0.8
)

// inForce is the allowance that the uplink actually uses for a state.
func (u *uplink) inForce(l *layout, s *state) precision.Allowance {
	if u.exact {
		return precision.Allowance{}
	}
	return l.refined(u.allowance, s)
}

// weighExact is the child's side, before it reports a tick.
func (u *uplink) weighExact(actual *state) {
	updates := u.spent
	u.spent = 0
	switch {
	case !actual.exact || u.allowance.Coarse == 0:
		u.exact, u.overpaid = false, 0
	case len(u.promised.keys) == 0 && u.promised.floor == 0:
		u.exact = 0 < actual.population && actual.population <= startExact
	case !u.exact:
		// Going exact lists every key once. Savings are remembered up to as much.
		u.overpaid = max(u.overpaid+updates-actual.changes, -actual.population)
		u.exact = u.overpaid > actual.population
	}
}

// relax takes up ranges again. Doing so costs updates, which must not count against them.
func (u *uplink) relax(population int) {
	if u.exact {
		u.exact, u.overpaid = false, -population
	}
}

// A trial is the parent's side: the ranges that an exact child would have sent.
type trial struct {
	uplink
	gain float64
}

// tryRanges runs the trials of the exact children for the tick that v has just settled.
func (v *vertex) tryRanges() {
	var focus keyList
	for _, s := range v.slots {
		if s.at != v.settled || !s.exact || !s.state.exact {
			continue
		}
		if focus == nil {
			focus = slices.Clone(v.childFocus())
			for i := range focus {
				focus[i] = inFocus(focus[i].key, EvenWidth)
			}
		}
		if s.weighRanges(v.layout, focus) {
			s.relaxing, s.trial = true, nil
		}
	}
}

// weighRanges runs a trial for a tick, and reports whether ranges have won.
func (s *slot) weighRanges(l *layout, focus keyList) bool {
	first := s.trial == nil
	if first {
		s.trial = &trial{uplink: newUplink(l)}
	}
	t := s.trial
	var g Grant
	g.moveFocus(t.focus, focus)
	t.allowance, t.focus, t.tick = s.allowance, focus, s.at
	report := t.revise(l, &s.state, false)
	if first {
		return false
	}
	ranged := report.updates() + g.updates()
	t.gain = max(t.gain+exactEdge*float64(s.expiry.rose)-float64(ranged), 0)
	// Taking up ranges costs a grant and a report for each key in focus, and going back would cost more.
	return t.gain > float64(2*len(focus)+2+len(s.state.keys)/4)
}
