package scan

import (
	"bytes"
	"hash/maphash"
	"slices"

	"github.com/treeline-net/treeline/node/history/kept/partial"
)

// A table counts by key, and holds no pointer for the collector to follow.
// Invariant: no key that it lacks has more than slack, and none that it has more than its count.
type table struct {
	counts []uint64 // of each entry
	doubts []doubt  // likewise, once one has any; most questions need only the counts in the processor's cache
	ends   []uint32 // of each entry's key in keys
	keys   []byte
	slots  []uint64 // the top half of a key's hash, above its entry counted from 1
	slack  uint64
}

// A doubt is the part of a count that may not belong to it, and the count's variance.
type doubt struct {
	unsure   uint64
	variance float64
}

func (t *table) doubt(entry uint32) *doubt {
	if missing := len(t.counts) - len(t.doubts); missing > 0 {
		t.doubts = append(t.doubts, make([]doubt, missing)...)
	}
	return &t.doubts[entry]
}

// count holds only while the table has dropped no key.
func (t *table) count(entry uint32) (c partial.Count) {
	c.Lo, c.Hi = t.counts[entry], t.counts[entry]
	if int(entry) < len(t.doubts) {
		c.Lo, c.Variance = c.Lo-t.doubts[entry].unsure, t.doubts[entry].variance
	}
	return c
}

var tableSeed = maphash.MakeSeed()

func (t *table) key(entry int) []byte {
	if entry == 0 {
		return t.keys[:t.ends[0]]
	}
	return t.keys[t.ends[entry-1]:t.ends[entry]]
}

// entry finds a key, or adds it.
func (t *table) entry(key []byte) uint32 {
	if 2*len(t.counts) >= len(t.slots) {
		t.grow()
	}
	hash, mask := maphash.Bytes(tableSeed, key)>>32, uint64(len(t.slots)-1)
	i := hash & mask
	for ; t.slots[i] != 0; i = (i + 1) & mask {
		if entry := uint32(t.slots[i]) - 1; t.slots[i]>>32 == hash && bytes.Equal(t.key(int(entry)), key) {
			return entry
		}
	}
	t.keys = append(t.keys, key...)
	t.ends = append(t.ends, uint32(len(t.keys)))
	t.counts = append(t.counts, t.slack) // it may have been dropped before
	t.slots[i] = hash<<32 | uint64(len(t.counts))
	return uint32(len(t.counts) - 1)
}

// grow doubles every slice at once, which leaves far less garbage than append would.
func (t *table) grow() {
	old := t.slots
	t.slots = make([]uint64, max(2*len(old), 256))
	mask := uint64(len(t.slots) - 1)
	for _, slot := range old {
		if slot != 0 {
			i := slot >> 32 & mask
			for t.slots[i] != 0 {
				i = (i + 1) & mask
			}
			t.slots[i] = slot
		}
	}
	more := len(t.slots)/2 - len(t.counts)
	t.counts, t.ends, t.keys = slices.Grow(t.counts, more), slices.Grow(t.ends, more), slices.Grow(t.keys, len(t.keys))
}

// size is the memory that the entries need, in bytes. The slices may hold up to twice that.
func (t *table) size() int { return 28*len(t.counts) + 16*len(t.doubts) + len(t.keys) }

// halve drops the smaller half of the keys, or more. The others get new entries.
func (t *table) halve() {
	var sample []uint64
	for i := 0; i < len(t.counts); i += len(t.counts)/1024 + 1 {
		sample = append(sample, t.counts[i])
	}
	slices.Sort(sample)
	t.slack = max(t.slack, sample[len(sample)/2], 1)

	// Each entry that stays moves towards the front, and so overwrites none that is yet to come.
	counts, ends, keys := t.counts, t.ends, t.keys
	t.counts, t.doubts, t.ends, t.keys = counts[:0], t.doubts[:0], ends[:0], keys[:0]
	clear(t.slots)
	var start uint32
	for i, count := range counts {
		end := ends[i]
		if count > t.slack {
			entry := t.entry(keys[start:end])
			t.counts[entry] = count
		}
		start = end
	}
}
