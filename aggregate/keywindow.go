package aggregate

import (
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

// A keyWindow holds the totals by key of a window's closed ticks.
type keyWindow struct {
	open    *summary.Keys
	pinned  []string // the keys in focus, which the next tick must not forget
	index   map[string]int32
	entries []keyEntry
	free    []int32
	floor   uint64 // the sum of the buckets' floors
	changes int    // the keys whose totals the last tick changed
}

// A keyEntry is a key's total over the buckets that remember it. In the others
// it may have had up to their floors, so it lies in [lo, floor + excess].
type keyEntry struct {
	key     string
	lo      uint64
	excess  int64  // under 0 for a pinned key that is smaller than the floors
	added   uint64 // in the last tick, while the window slides
	buckets int32  // 0 marks a free entry
}

// A keyBucket is what one tick added to the entries, kept to take it out again.
type keyBucket struct {
	floor uint64
	parts []keyPart
}

type keyPart struct {
	entry  int32
	lo     uint64
	excess int64
}

func newKeyWindow(ticks int) *keyWindow {
	limit := min(max(windowKeys/ticks, leastTickKeys), mostTickKeys)
	return &keyWindow{open: summary.NewKeys(limit), index: map[string]int32{}}
}

// slide ends the open tick and takes out the expired ones.
func (w *keyWindow) slide(expired []bucket) keyBucket {
	b := w.close()
	w.changes = len(b.parts)
	for i := range expired {
		w.expire(expired[i].keys)
	}
	for _, part := range b.parts {
		w.entries[part.entry].added = 0
	}
	return b
}

func (w *keyWindow) close() keyBucket {
	b := keyBucket{floor: w.open.Floor(), parts: make([]keyPart, 0, w.open.Len())}
	for key, total := range w.open.All() {
		part := keyPart{lo: total.Lo, excess: int64(total.Hi - b.floor)}
		if part.lo == 0 && part.excess == 0 {
			continue
		}
		part.entry = w.entryOf(key)
		entry := &w.entries[part.entry]
		entry.lo += part.lo
		entry.excess += part.excess
		entry.buckets++
		entry.added = part.lo
		b.parts = append(b.parts, part)
	}
	w.floor += b.floor
	w.open.Reset(w.pinned)
	return b
}

func (w *keyWindow) entryOf(key string) int32 {
	i, ok := w.index[key]
	if ok {
		return i
	}
	if last := len(w.free) - 1; last >= 0 {
		i, w.free = w.free[last], w.free[:last]
	} else {
		i, w.entries = int32(len(w.entries)), append(w.entries, keyEntry{})
	}
	w.entries[i].key, w.index[key] = key, i
	return i
}

func (w *keyWindow) expire(b keyBucket) {
	w.floor -= b.floor
	for _, part := range b.parts {
		entry := &w.entries[part.entry]
		switch entry.added {
		case 0:
			w.changes++
		case part.lo:
			w.changes-- // as much came as went
		}
		entry.lo -= part.lo
		entry.excess -= part.excess
		if entry.buckets--; entry.buckets == 0 {
			delete(w.index, entry.key)
			entry.key, w.free = "", append(w.free, part.entry)
		}
	}
}

func (w *keyWindow) rangeOf(entry *keyEntry) precision.Range {
	return precision.Range{Lo: entry.lo, Hi: w.floor + uint64(entry.excess)}
}

// lookup returns a key's range, and whether any bucket remembers the key.
func (w *keyWindow) lookup(key string) (precision.Range, bool) {
	if i, ok := w.index[key]; ok {
		return w.rangeOf(&w.entries[i]), true
	}
	return precision.Range{Hi: w.floor}, false
}

// list puts the keys that may exceed cut into keys, and returns the floor of the rest.
func (w *keyWindow) list(cut uint64, keys map[string]precision.Range) uint64 {
	floor := w.floor
	cut = max(cut, floor)
	for i := range w.entries {
		entry := &w.entries[i]
		if r := w.rangeOf(entry); r.Hi > cut {
			keys[entry.key] = r
		} else {
			floor = max(floor, r.Hi)
		}
	}
	return floor
}
