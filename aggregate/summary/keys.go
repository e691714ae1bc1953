// Package summary holds the bounded summaries that a site keeps in place of
// its raw input: totals by key, and a fine histogram of samples.
package summary

import (
	"iter"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// Keys adds up amounts by key in bounded memory. It is exact until it is full.
// Then it forgets its lighter half, as Space-Saving does one key at a time, and
// what it forgot widens the floor and the ranges of the keys that come later.
// The floor stays under 2/limit of the total.
type Keys struct {
	limit   int
	index   map[string]int32
	entries []entry // the pinned ones first
	pinned  int
	floor   uint64
	scratch []uint64
}

type entry struct {
	key   string
	total precision.Range
}

// NewKeys returns a summary of at most limit keys, not counting pinned ones.
func NewKeys(limit int) *Keys {
	return &Keys{limit: max(limit, 2), index: map[string]int32{}}
}

// Add counts amount toward key. It does not keep the slice.
func (k *Keys) Add(key []byte, amount uint64) {
	if i, ok := k.index[string(key)]; ok {
		total := &k.entries[i].total
		*total = total.Add(precision.Exactly(amount))
		return
	}
	if len(k.entries)-k.pinned >= k.limit {
		k.forgetLighterHalf()
	}
	k.insert(string(key), precision.Range{Lo: amount, Hi: precision.Sum(amount, k.floor)})
}

// Floor is the most that a key can be when All does not yield it.
func (k *Keys) Floor() uint64 { return k.floor }

// Len counts the keys that are remembered.
func (k *Keys) Len() int { return len(k.entries) }

// All yields the keys that are remembered, in the order of their arrival.
func (k *Keys) All() iter.Seq2[string, precision.Range] {
	return func(yield func(string, precision.Range) bool) {
		for _, e := range k.entries {
			if !yield(e.key, e.total) {
				return
			}
		}
	}
}

// Reset empties the summary. The pinned keys stay exact until the next Reset.
func (k *Keys) Reset(pinned []string) {
	clear(k.index)
	clear(k.entries)
	k.entries, k.floor, k.pinned = k.entries[:0], 0, len(pinned)
	for _, key := range pinned {
		k.insert(key, precision.Range{})
	}
}

func (k *Keys) insert(key string, total precision.Range) {
	k.index[key] = int32(len(k.entries))
	k.entries = append(k.entries, entry{key, total})
}

func (k *Keys) forgetLighterHalf() {
	k.scratch = k.scratch[:0]
	for _, e := range k.entries[k.pinned:] {
		k.scratch = append(k.scratch, e.total.Hi)
	}
	slices.Sort(k.scratch)
	k.floor = k.scratch[(len(k.scratch)-1)/2]

	all := k.entries
	clear(k.index)
	k.entries = all[:0]
	for i, e := range all {
		if i < k.pinned || e.total.Hi > k.floor {
			k.insert(e.key, e.total)
		}
	}
	clear(all[len(k.entries):])
}
