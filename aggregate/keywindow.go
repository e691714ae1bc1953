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
	entries summary.Table[keyEntry]
	index   []struct{}      // as long as there are entries
	spare   []keyPart       // of a bucket that has expired
	gone    []summary.Place // memory for the next expire
	floor   uint64          // the sum of the buckets' floors
	changes int             // the keys whose totals the last tick changed
}

// A keyEntry is a key's total over the buckets that remember it. In the others
// it may have had up to their floors, so it lies in [lo, floor + excess].
type keyEntry struct {
	lo      uint64
	excess  int64  // under 0 for a pinned key that is smaller than the floors
	added   uint64 // in the last tick, while the window slides
	buckets int32
}

// A keyBucket is what one tick added to the entries, kept to take it out again.
type keyBucket struct {
	floor uint64
	parts []keyPart
}

type keyPart struct {
	entry  summary.Place
	lo     uint64
	excess int64
}

func newKeyWindow(ticks int) *keyWindow {
	limit := min(max(windowKeys/ticks, leastTickKeys), mostTickKeys)
	return &keyWindow{open: summary.NewKeys(limit)}
}

// slide ends the open tick and takes out the expired ones.
func (w *keyWindow) slide(expired []bucket) keyBucket {
	b := w.close()
	w.changes = len(b.parts)
	for i := range expired {
		w.expire(expired[i].keys)
	}
	for _, part := range b.parts {
		w.entries.At(part.entry).added = 0
	}
	w.index = make([]struct{}, w.entries.Len())
	return b
}

func (w *keyWindow) close() keyBucket {
	b := keyBucket{floor: w.open.Floor(), parts: w.spare[:0]}
	if n := w.open.Len(); cap(b.parts) < n || cap(b.parts) > 2*n {
		b.parts = make([]keyPart, 0, n+n/8)
	}
	w.spare = nil
	totals := w.open.Totals()
	var batch [summary.BatchSize]summary.Key
	for first := summary.Place(0); first < totals.End(); first += summary.BatchSize {
		keys := batch[:min(totals.End()-first, summary.BatchSize)]
		for i := range keys {
			keys[i] = totals.Key(first + summary.Place(i))
		}
		w.entries.Warm(keys)
		for i, key := range keys {
			w.add(&b, key, *totals.At(first + summary.Place(i)))
		}
	}
	w.floor += b.floor
	w.open.Reset(w.pinned)
	return b
}

func (w *keyWindow) add(b *keyBucket, key summary.Key, total precision.Range) {
	part := keyPart{lo: total.Lo, excess: int64(total.Hi - b.floor)}
	if part.lo == 0 && part.excess == 0 {
		return
	}
	var known bool
	if part.entry, known = w.entries.Find(key); !known {
		part.entry = w.entries.Insert(key, keyEntry{})
	}
	entry := w.entries.At(part.entry)
	entry.lo += part.lo
	entry.excess += part.excess
	entry.buckets++
	entry.added = part.lo
	b.parts = append(b.parts, part)
}

// expire has no branch on an entry in its first loop, so that the misses of the
// processor's cache overlap.
func (w *keyWindow) expire(b keyBucket) {
	w.floor -= b.floor
	for _, part := range b.parts {
		entry := w.entries.At(part.entry)
		entry.lo -= part.lo
		entry.excess -= part.excess
		entry.buckets--
	}
	w.gone = w.gone[:0]
	for _, part := range b.parts {
		entry := w.entries.At(part.entry)
		switch entry.added {
		case 0:
			w.changes++
		case part.lo:
			w.changes-- // as much came as went
		}
		if entry.buckets == 0 {
			w.gone = append(w.gone, part.entry)
		}
	}
	w.entries.DeleteAll(w.gone)
	w.spare = b.parts
}

func (w *keyWindow) rangeOf(entry *keyEntry) precision.Range {
	return precision.Range{Lo: entry.lo, Hi: w.floor + uint64(entry.excess)}
}

// lookup returns a key's range, and whether any bucket remembers the key.
func (w *keyWindow) lookup(key string) (precision.Range, bool) {
	if p, ok := w.entries.Find(summary.KeyOf([]byte(key))); ok {
		return w.rangeOf(w.entries.At(p)), true
	}
	return precision.Range{Hi: w.floor}, false
}

// list puts the keys that may exceed cut into keys, and returns the floor of the rest.
func (w *keyWindow) list(cut uint64, keys map[string]precision.Range) uint64 {
	floor := w.floor
	cut = max(cut, floor)
	for p := range w.entries.End() { // a free place is at the floor, and so changes nothing
		if r := w.rangeOf(w.entries.At(p)); r.Hi > cut {
			keys[w.entries.Key(p).String()] = r
		} else {
			floor = max(floor, r.Hi)
		}
	}
	return floor
}
