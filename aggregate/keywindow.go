package aggregate

import (
	"math"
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

// A keyWindow holds the totals by key of a window's closed ticks.
type keyWindow struct {
	open   *summary.Keys
	pinned keyList // the keys in focus, which the next tick must not forget
	totals summary.Table[keyEntry]
	floor  uint64 // the sum of the buckets' floors
	lists  uint32 // the calls of list so far

	// Few keys are anywhere near being listed. near has all whose excess is over bar, and some that were.
	near []summary.Place
	bar  uint64

	tick    Tick // the last that it has slid past
	changes int  // the keys that gained in it, and not just what they lost

	// Memory for the next tick.
	spare []keyPart
	gone  []summary.Place
	over  keyList
}

// A keyEntry is a key's total over the buckets that remember it. In the others
// it may have had up to their floors, so it lies in [lo, floor + excess].
type keyEntry struct {
	lo      uint64
	excess  int64  // under 0 for a pinned key that is smaller than the floors
	added   uint64 // in the last tick, while the window slides
	buckets int32
	watched uint32 // in which call of list it last was
}

// keyTotals is what one tick added to the entries, kept to take it out again.
type keyTotals struct {
	floor uint64
	parts []keyPart
}

type keyPart struct {
	entry  summary.Place
	lo     uint64
	excess int64
}

func newKeyWindow(l *layout) *keyWindow {
	limit := min(max(windowKeys/int(l.Window/l.Every), leastTickKeys), mostTickKeys)
	return &keyWindow{open: summary.NewKeys(limit), bar: math.MaxUint64} // no key is near before the first list
}

// slide ends the open tick and takes out the expired ones.
func (w *keyWindow) slide(expired []bucket, totalsOf func(*bucket) keyTotals) keyTotals {
	b := w.close()
	w.changes = len(b.parts)
	for i := range expired {
		w.changes -= w.expire(totalsOf(&expired[i]))
	}
	for _, part := range b.parts {
		w.totals.At(part.entry).added = 0
	}
	w.tidyNear()
	return b
}

func (w *keyWindow) close() keyTotals {
	w.open.Trim()
	b := keyTotals{floor: w.open.Floor(), parts: w.spare[:0]}
	if n := w.open.Len(); cap(b.parts) < n || cap(b.parts) > 2*n {
		b.parts = make([]keyPart, 0, n+n/8)
	}
	w.spare = nil
	open := w.open.Totals()
	var batch [summary.BatchSize]summary.Key
	for first := summary.Place(0); first < open.End(); first += summary.BatchSize {
		keys := batch[:min(open.End()-first, summary.BatchSize)]
		for i := range keys {
			keys[i] = open.Key(first + summary.Place(i))
			w.totals.Expect(keys[i])
		}
		w.totals.Warm(keys)
		for i, key := range keys {
			w.add(&b, key, *open.At(first + summary.Place(i)))
		}
	}
	w.floor += b.floor
	w.open.Reset(w.pinned.texts())
	return b
}

func (w *keyWindow) add(b *keyTotals, key summary.Key, total precision.Range) {
	part := keyPart{lo: total.Lo, excess: int64(total.Hi - b.floor)}
	if part.lo == 0 && part.excess == 0 {
		return
	}
	place, known := w.totals.Find(key)
	if !known {
		place = w.totals.Insert(key, keyEntry{})
	}
	part.entry = place
	entry := w.totals.At(part.entry)
	entry.lo += part.lo
	w.addExcess(place, entry, part.excess)
	entry.buckets++
	entry.added = part.lo
	b.parts = append(b.parts, part)
}

// expire returns how many keys lose just what they have gained.
func (w *keyWindow) expire(b keyTotals) (steady int) {
	w.floor -= b.floor
	for i, part := range b.parts {
		w.totals.ExpectAt(b.parts[min(i+2*summary.Lead, len(b.parts)-1)].entry)
		entry := w.totals.At(part.entry)
		entry.lo -= part.lo
		w.addExcess(part.entry, entry, -part.excess)
		entry.buckets--
	}
	w.gone = w.gone[:0]
	for _, part := range b.parts {
		entry := w.totals.At(part.entry)
		if entry.added == part.lo {
			steady++
		}
		if entry.buckets == 0 {
			w.gone = append(w.gone, part.entry)
		}
	}
	w.totals.DeleteAll(w.gone)
	w.spare = b.parts
	return steady
}

// isNear takes in the few under 0 too, since a vast excess looks the same.
func (w *keyWindow) isNear(excess int64) bool { return uint64(excess) > w.bar }

func (w *keyWindow) addExcess(p summary.Place, entry *keyEntry, more int64) {
	if !w.isNear(entry.excess) && w.isNear(entry.excess+more) {
		w.near = append(w.near, p)
	}
	entry.excess += more
}

// nearCut brings near up to date for listing the keys above a cut, and returns it.
func (w *keyWindow) nearCut(cut uint64) []summary.Place {
	excess := cut - w.floor
	if excess < w.bar || excess/4 > w.bar {
		w.bar, w.near = excess/2, w.near[:0]
		for p := range w.totals.End() {
			if w.isNear(w.totals.At(p).excess) {
				w.near = append(w.near, p)
			}
		}
	}
	return w.near
}

// tidyNear drops the keys that have fallen, and the repeats of those that have risen again.
func (w *keyWindow) tidyNear() {
	w.near = slices.DeleteFunc(w.near, func(p summary.Place) bool { return !w.isNear(w.totals.At(p).excess) })
	slices.Sort(w.near)
	w.near = slices.Compact(w.near)
}

func (w *keyWindow) rangeOf(entry *keyEntry) precision.Range {
	return precision.Range{Lo: entry.lo, Hi: w.floor + uint64(entry.excess)}
}

// list fills keys, which is empty, with those that may exceed cut or are watched,
// and returns the floor of the rest. Only the keys that are new to the list cost
// a string and a place in a sort.
func (w *keyWindow) list(keys keyList, cut uint64, watched keyList) (keyList, uint64) {
	w.lists++
	for _, k := range watched {
		if p, ok := w.totals.Find(summary.KeyOf([]byte(k.text))); ok {
			entry := w.totals.At(p)
			entry.watched, keys = w.lists, append(keys, listed{k.key, w.rangeOf(entry)})
		}
	}
	cut, w.over = max(cut, w.floor), w.over[:0]
	near, floor := w.nearCut(cut), w.floor
	if len(near) < w.totals.Len() {
		floor += w.bar
	}
	for _, p := range near {
		entry := w.totals.At(p)
		switch r := w.rangeOf(entry); {
		case entry.watched == w.lists:
		case r.Hi > cut:
			w.over = append(w.over, listed{keyOf(w.totals.Key(p).String()), r})
		default:
			floor = max(floor, r.Hi)
		}
	}
	return keys.with(sorted(w.over)), floor
}

// lookUp returns the ranges of some keys, remembered or not.
func (w *keyWindow) lookUp(keys keyList) keyList {
	ranges := slices.Clone(keys)
	for i := range ranges {
		ranges[i].Range = precision.Range{Hi: w.floor}
		if p, ok := w.totals.Find(summary.KeyOf([]byte(ranges[i].text))); ok {
			ranges[i].Range = w.rangeOf(w.totals.At(p))
		}
	}
	return ranges
}
