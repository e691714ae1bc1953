package aggregate

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/precision"
)

// A window remembers about windowKeys keys, shared among its ticks, and between
// leastTickKeys and mostTickKeys for each. Even the least keeps what is forgotten
// under 0.025% of the total, whatever the traffic.
const (
	windowKeys    = 1 << 19
	leastTickKeys = 1 << 13
	mostTickKeys  = 1 << 15
)

// keyTotals is the totals by key of one tick or of many. A key that a tick forgot
// may have had up to that tick's floor. So Hi holds only the key's excess over
// the floor, modulo 2^64, and then ticks add and subtract entry by entry.
type keyTotals struct {
	floor   uint64
	entries keyList // none is zero, which is what an absent key has
}

func plus(a, b precision.Range) (precision.Range, bool) {
	sum := precision.Range{Lo: a.Lo + b.Lo, Hi: a.Hi + b.Hi}
	return sum, sum != precision.Range{}
}

func less(a, b precision.Range) (precision.Range, bool) {
	return plus(a, precision.Range{Lo: -b.Lo, Hi: -b.Hi})
}

// A keyWindow holds the totals by key of a window's closed ticks.
type keyWindow struct {
	keyTotals
	open    *summary.Keys
	pinned  keyList // the keys in focus, which the next tick must not forget
	changes keyList // what the last tick did to the entries
}

func newKeyWindow(ticks int) *keyWindow {
	return &keyWindow{open: summary.NewKeys(min(max(windowKeys/ticks, leastTickKeys), mostTickKeys))}
}

// slide ends the open tick, which it returns, and takes out the expired ones.
func (w *keyWindow) slide(expired []bucket) keyTotals {
	tick := keyTotals{floor: w.open.Floor(), entries: make(keyList, 0, w.open.Len())}
	for text, total := range w.open.All() {
		if total.Hi -= tick.floor; total != (precision.Range{}) {
			tick.entries = append(tick.entries, listed{keyOf(text), total})
		}
	}
	tick.entries = sorted(tick.entries)
	w.open.Reset(w.pinned.texts())

	w.floor, w.changes = w.floor+tick.floor, append(w.changes[:0], tick.entries...)
	for i := range expired {
		w.floor, w.changes = w.floor-expired[i].keys.floor, w.changes.merge(expired[i].keys.entries, less)
	}
	w.entries = w.entries.merge(w.changes, plus)
	return tick
}

// list appends to keys those that may exceed cut or are watched, and returns the
// floor of the rest.
func (w *keyWindow) list(keys keyList, cut uint64, watched keyList) (keyList, uint64) {
	floor := w.floor
	cut = max(cut, floor)
	for _, entry := range w.entries {
		entry.Hi += w.floor
		if entry.Hi <= cut {
			if _, found := watched.seek(entry.key); !found {
				floor = max(floor, entry.Hi)
				continue
			}
		}
		keys = append(keys, entry)
	}
	return keys, floor
}

// lookUp returns the ranges of some keys, remembered or not.
func (w *keyWindow) lookUp(keys keyList) keyList {
	ranges, entries := slices.Clone(keys), w.entries
	for i := range ranges {
		ranges[i].Range, _ = entries.seek(ranges[i].key)
		ranges[i].Hi += w.floor
	}
	return ranges
}
