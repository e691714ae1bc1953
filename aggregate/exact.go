package aggregate

import "github.com/treeline-net/treeline/precision"

// Floors and focus cost about the same whatever the traffic, so for a quiet
// child it is cheaper to list every key exactly, over a floor of 0. Each switch
// is decided by the end that can see both costs. A child with ranges knows how
// many of its keys changed. The parent of an exact child knows the focus, and
// can run that child's filter in its place.
//
// Either waits until it has overpaid by about what the switch costs, which keeps
// the total near that of the better choice.

// exactEdge is how much cheaper ranges must be before an exact child takes them up.
const exactEdge = 0.95

// inForce is the allowance that the uplink actually uses for a state.
func (u *uplink) inForce(l *layout, s *state) precision.Allowance {
	if u.exact {
		return precision.Allowance{}
	}
	if whole, finer := l.allowance(), l.aim(s).allowance(); finer != whole {
		return u.allowance.Refine(whole, finer)
	}
	return u.allowance
}

// weighExact is the child's side, after a tick that cost some updates.
func (u *uplink) weighExact(actual *state, updates int) {
	updates, u.granting = updates+u.granting, 0
	if u.exact || u.allowance.Coarse == 0 {
		return
	}
	if !actual.exact {
		u.overpaid = 0
		return
	}
	// Going exact lists every key once. Savings are remembered up to as much.
	u.overpaid = max(u.overpaid+updates-actual.changes, -actual.population)
	u.exact = u.overpaid > actual.population/4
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

// weighRanges runs a trial for a tick, and reports whether ranges have won.
func (s *slot) weighRanges(l *layout, focus keyList) bool {
	first := s.trial == nil
	if first {
		s.trial = &trial{uplink: newUplink(l)}
	}
	t := s.trial
	var g Grant
	g.moveFocus(t.focus, focus)
	t.allowance, t.alone, t.focus = s.allowance, s.alone, focus
	report := t.revise(l, &s.state)
	if first {
		return false
	}
	ranged := report.updates() + g.updates()
	t.gain = max(t.gain+exactEdge*float64(s.state.changes)-float64(ranged), 0)
	// Taking up ranges costs a grant and a report for each key in focus.
	return t.gain > float64(2*len(focus)+2)
}
