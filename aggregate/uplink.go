package aggregate

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// firstGuess is the part of the spec's allowance that a vertex uses until its
// first grant arrives.
const firstGuess = 0.5

// An uplink is a vertex's side of the edge to its parent: what it has promised,
// and how wide its promises may be.
type uplink struct {
	edge Edge
	host dht.Site // empty at the root
	// synced says that host has been sent promised, so changes are enough.
	synced   bool
	promised state

	allowance precision.Allowance
	focus     keySet
	granted   Tick

	// exact sets the allowance aside. Until then, regret is how many more updates
	// ranges have cost, and granting counts those in grants since the last tick.
	exact            bool
	regret, granting int
}

func newUplink(l *layout) uplink {
	return uplink{promised: newState(l), allowance: l.allowance().Scale(firstGuess), focus: keySet{}}
}

// revise returns the changes that make the promises true of actual, and makes them.
func (u *uplink) revise(l *layout, actual *state) Report {
	promised := &u.promised
	if !actual.exact {
		u.relax(0)
	}
	allowance := u.inForce()
	r := Report{Caveats: actual.caveats, Exact: u.exact}
	if !slices.Equal(actual.coverage, promised.coverage) {
		r.Joined, r.Left = actual.coverage.Minus(promised.coverage), promised.coverage.Minus(actual.coverage)
	}
	// Shares are of the total as promised, which is the one that the parent adds up.
	reviseCell := func(cell int, total uint64) precision.Range {
		return l.toleranceOf(cell, allowance.Tolerance).Revise(promised.cells[cell], actual.cells[cell], total)
	}
	total := reviseCell(l.totalCell(), 0).Lo
	for cell := range actual.cells {
		if next := reviseCell(cell, total); next != promised.cells[cell] {
			r.Cells = append(r.Cells, CellRange{cell, next})
		}
	}
	if l.Kind == Keyed {
		u.reviseKeys(allowance, actual, total, &r)
	}
	promised.apply(&r)
	return r
}

func (u *uplink) reviseKeys(allowance precision.Allowance, actual *state, total uint64, r *Report) {
	floor := allowance.ReviseFloor(u.promised.floor, actual.floor, total)
	if floor != u.promised.floor {
		r.Floor = &floor
	}
	hidden := precision.Range{Hi: floor}
	revise := func(key string, value precision.Range, present bool) {
		tolerance, hides := allowance.Unfocused(), value.Hi <= floor
		if u.focus[key] {
			tolerance = allowance.Tolerance
			hides = tolerance.Revise(hidden, value, total) == hidden
		}
		promised, listed := u.promised.keys[key]
		switch {
		case !listed && hides:
		case !listed:
			r.Keys = append(r.Keys, KeyRange{key, tolerance.Pad(value, total)})
		case hides && !present:
			r.Unlisted = append(r.Unlisted, key)
		default:
			// A listed key that still keeps its promise is cheapest left alone.
			if next := tolerance.Revise(promised, value, total); next != promised && hides {
				r.Unlisted = append(r.Unlisted, key)
			} else if next != promised {
				r.Keys = append(r.Keys, KeyRange{key, next})
			}
		}
	}
	for key, value := range actual.keys {
		revise(key, value, true)
	}
	absent := precision.Range{Hi: actual.floor}
	for key := range u.promised.keys {
		if _, present := actual.keys[key]; !present {
			revise(key, absent, false)
		}
	}
	sortKeys(r.Keys)
	slices.Sort(r.Unlisted)
}

// snapshot returns all the promises, for a parent that has none of them.
func (u *uplink) snapshot(l *layout) Report {
	promised := &u.promised
	r := Report{Snapshot: true, Spec: l.hash(), Caveats: promised.caveats, Exact: promised.exact, Joined: promised.coverage}
	for cell, value := range promised.cells {
		if value.Hi > 0 {
			r.Cells = append(r.Cells, CellRange{cell, value})
		}
	}
	for key, value := range promised.keys {
		r.Keys = append(r.Keys, KeyRange{key, value})
	}
	sortKeys(r.Keys)
	if promised.floor > 0 {
		r.Floor = new(promised.floor)
	}
	return r
}

func sortKeys(keys []KeyRange) {
	slices.SortFunc(keys, func(a, b KeyRange) int { return cmp.Compare(a.Key, b.Key) })
}

// accept takes on a grant. It shapes later promises; none made so far depends on it.
func (u *uplink) accept(g *Grant) {
	if g.First {
		clear(u.focus)
	}
	u.focus.change(g.Focus, g.Release)
	u.granted = g.Through
	if g.Allowance != nil {
		u.allowance = *g.Allowance
	}
}
