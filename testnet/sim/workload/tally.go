package workload

import "math/bits"

// A Key stands for one key of a keyed metric. Source.Name gives its bytes.
type Key uint32

// A Count is an amount under a key. Amounts wrap, so adding -n takes n away.
type Count struct {
	Key    Key
	Amount uint64
}

// A Tally adds up amounts by key, and forgets a key that returns to 0. Unlike a
// map it has a repeatable order and is quick to scan. The zero Tally is empty.
type Tally struct {
	counts []Count
	slots  []slot // open addressing, at most half full
	shift  int
}

type slot struct {
	key   Key
	place uint32 // in counts, from 1; 0 marks a free slot
}

// Counts lists the keys that are not 0. It is valid until the next change.
func (t *Tally) Counts() []Count { return t.counts }

// Get returns a key's total.
func (t *Tally) Get(key Key) uint64 {
	if len(t.counts) == 0 {
		return 0
	}
	if s := t.slots[t.find(key)]; s.place != 0 {
		return t.counts[s.place-1].Amount
	}
	return 0
}

// Add counts amount toward key, and returns the key's new total.
func (t *Tally) Add(key Key, amount uint64) uint64 {
	if 2*len(t.counts) >= len(t.slots) {
		t.grow()
	}
	i := t.find(key)
	if t.slots[i].place == 0 {
		t.counts = append(t.counts, Count{Key: key})
		t.slots[i] = slot{key, uint32(len(t.counts))}
	}
	count := &t.counts[t.slots[i].place-1]
	count.Amount += amount
	if count.Amount != 0 {
		return count.Amount
	}
	t.remove(i)
	return 0
}

// Reset empties the tally, and keeps its memory.
func (t *Tally) Reset() {
	t.counts = t.counts[:0]
	clear(t.slots)
}

func (t *Tally) home(key Key) int {
	const golden = 0x9e3779b97f4a7c15
	return int(uint64(key) * golden >> t.shift)
}

// find returns the key's slot, or the free one that it would take.
func (t *Tally) find(key Key) int {
	i := t.home(key)
	for t.slots[i].place != 0 && t.slots[i].key != key {
		i = (i + 1) & (len(t.slots) - 1)
	}
	return i
}

func (t *Tally) grow() {
	t.slots = make([]slot, max(2*len(t.slots), 16))
	t.shift = 64 - bits.TrailingZeros(uint(len(t.slots)))
	for i, count := range t.counts {
		t.slots[t.find(count.Key)] = slot{count.Key, uint32(i + 1)}
	}
}

func (t *Tally) remove(hole int) {
	place, last := t.slots[hole].place, t.counts[len(t.counts)-1]
	t.slots[t.find(last.Key)].place = place
	t.counts[place-1] = last
	t.counts = t.counts[:len(t.counts)-1]

	// Keys that had to step over the hole move back, so that none is cut off from its home.
	mask := len(t.slots) - 1
	for i := (hole + 1) & mask; t.slots[i].place != 0; i = (i + 1) & mask {
		if (i-t.home(t.slots[i].key))&mask >= (i-hole)&mask {
			t.slots[hole], hole = t.slots[i], i
		}
	}
	t.slots[hole] = slot{}
}
