package aggregate

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// firstGuess is the part of the spec's allowance that a vertex uses until its
// first grant arrives.
const firstGuess = 0.5

// An uplink is a vertex's side of the edge to its parent: what it has promised,
// and how wide its promises may be.
type uplink struct {
	edge  Edge
	host  dht.Site // empty at the root
	local bool     // that is this node, so its updates cost nothing
	// synced says that host has been sent promised, so changes are enough.
	synced   bool
	promised state
	tick     Tick // of the promises; 0 before the first
	expiry   expiry
	lent     closedKeys // of the window, if it is a site's

	allowance precision.Allowance
	focus     keyList
	granted   Tick
	asked     bool // its parent waits for an amendment

	pacer    overlap.Pacer
	verdicts []*Verdict // of its parent, and on up

	// exact sets the allowance aside. Until then, overpaid is how many more updates
	// ranges have cost, and spent counts those on its edge since the last tick began.
	exact           bool
	overpaid, spent int
}

func newUplink(l *layout) uplink {
	return uplink{promised: newState(l), allowance: l.allowance().Scale(firstGuess)}
}

// revise returns the changes that make the promises true of actual, and makes them.
func (u *uplink) revise(l *layout, actual *state, amends bool) Report {
	promised := &u.promised
	u.exact = u.exact && actual.exact
	allowance := u.inForce(l, actual)
	r := Report{Caveats: actual.caveats, Exact: u.exact, Contexts: actual.contexts, Events: actual.events}
	r.Stamp, r.Tick, r.Amends = actual.stamp, u.tick, amends
	lapsed := u.expiry.lapse(l, promised, u.tick, u.exact)
	if !slices.Equal(actual.coverage, promised.coverage) {
		r.Joined, r.Left = actual.coverage.Minus(promised.coverage), promised.coverage.Minus(actual.coverage)
	}
	r.Slept, r.Woke = actual.dormant.Minus(promised.dormant), promised.dormant.Minus(actual.dormant)
	// Shares are of the total as promised, which is the one that the parent adds up.
	reviseCell := func(cell int, total uint64) precision.Range {
		value := actual.cells[cell]
		return actual.keepGain(l.toleranceOf(cell, allowance.Tolerance).Revise(promised.cells[cell], value, total), value)
	}
	total := reviseCell(l.totalCell(), 0).Lo
	if l.Kind == Keyed {
		u.reviseKeys(allowance, actual, total, &r)
	}
	if l.CarriesFlows {
		r.Flows, r.Overlapping = u.pacer.Next(promised.flows, actual.flows), actual.overlapping
	}
	u.expiry.note(promised, &r)
	promised.apply(&r)
	if u.exact {
		promised.cells[0] = promised.sumOfKeys() // as its parent will take it to be, unless it is told
	}
	for cell := range actual.cells {
		if next := reviseCell(cell, total); next != promised.cells[cell] {
			r.Cells = append(r.Cells, CellRange{cell, next})
			promised.cells[cell] = next
		}
	}
	r.Lapsed = setOf(lapsed).minus(promised.news).texts()
	u.reviseDoubts(actual, &r)
	return r
}

// keepGain stops padding from taking up the width that the sites in a context have
// saved, so that the zones further up gain from them too.
func (s *state) keepGain(promise, value precision.Range) precision.Range {
	if s.mixed() {
		return precision.Hug(promise, value)
	}
	return promise
}

func (u *uplink) reviseKeys(allowance precision.Allowance, actual *state, total uint64, r *Report) {
	floor := allowance.ReviseFloor(u.promised.floor, actual.floor, total)
	if floor != u.promised.floor {
		r.Floor = &floor
	}
	hidden, coarse := precision.Range{Hi: floor}, allowance.Unfocused()
	focus := u.focus
	revise := func(k key, value precision.Range, present bool, promised *listed) {
		tolerance, hides := coarse, value.Hi <= floor
		width, inFocus := focus.seek(k)
		fit := func(promise precision.Range) precision.Range {
			if inFocus {
				return actual.keepGain(promise, value)
			}
			return promise
		}
		if inFocus {
			tolerance = focused(allowance, width.Hi)
			hides = hides && tolerance.Revise(hidden, value, total) == hidden
		}
		switch {
		case promised == nil && hides:
		case promised == nil:
			r.Keys = append(r.Keys, KeyRange{k.text, fit(tolerance.Pad(value, total))})
		case hides && (!present || !inFocus && promised.Hi <= floor):
			r.Unlisted = append(r.Unlisted, k.text)
		default:
			// A listed key that still keeps its promise is cheapest left alone.
			if next := fit(tolerance.Revise(promised.Range, value, total)); next != promised.Range && hides {
				r.Unlisted = append(r.Unlisted, k.text)
			} else if next != promised.Range {
				r.Keys = append(r.Keys, KeyRange{k.text, next})
			}
		}
	}
	for now, was := actual.keys, u.promised.keys; len(now)+len(was) > 0; {
		switch {
		case len(now) > 0 && len(was) > 0 && now[0].is(was[0].key):
			if now[0].Range != was[0].Range || was[0].Width() > 0 { // an exact value that stands is fine
				revise(now[0].key, now[0].Range, true, &was[0])
			}
			now, was = now[1:], was[1:]
		case len(was) == 0 || len(now) > 0 && now[0].before(was[0].key):
			revise(now[0].key, now[0].Range, true, nil)
			now = now[1:]
		default:
			revise(was[0].key, precision.Range{Hi: actual.floor}, false, &was[0])
			was = was[1:]
		}
	}
	// Exact children list no key that they lack, not even one in focus.
	focus = u.focus
	for _, k := range u.focus.minus(actual.keys).minus(u.promised.keys) {
		revise(k.key, precision.Range{Hi: actual.floor}, false, nil)
	}
}

// snapshot returns all the promises, for a parent that has none of them.
func (u *uplink) snapshot(l *layout) Report {
	promised := &u.promised
	r := Report{Snapshot: true, Spec: l.hash, Caveats: promised.caveats, Exact: promised.exact, Joined: promised.coverage}
	r.Slept, r.Contexts, r.Events = promised.dormant, promised.contexts, promised.events
	for cell, value := range promised.cells {
		if value.Hi > 0 {
			r.Cells = append(r.Cells, CellRange{cell, value})
		}
	}
	for _, k := range promised.keys {
		r.Keys = append(r.Keys, KeyRange{k.text, k.Range})
	}
	if promised.floor > 0 {
		r.Floor = new(promised.floor)
	}
	r.Doubts, r.KeyDoubts = promised.allDoubts()
	r.Stamp, r.Elsewhere = promised.stamp, promised.allElsewhere(l)
	r.Flows, r.Overlapping = promised.flows.Whole(), promised.overlapping
	u.expiry = expiry{}
	return r
}

// accept takes on a grant. It shapes later promises; none made so far depends on it.
func (u *uplink) accept(g *Grant) {
	if g.First {
		u.focus = nil
	}
	if len(g.Release)+len(g.Focus) > 0 {
		focus := append(make(keyList, 0, len(u.focus)+len(g.Focus)+len(g.Release)), u.focus...)
		u.focus = focus.without(setOf(g.Release)).with(focusOf(g.Focus))
	}
	if g.Amend {
		u.asked = g.Through == u.tick
	} else {
		u.granted = g.Through
	}
	if g.Allowance != nil {
		u.allowance = *g.Allowance
	}
}
