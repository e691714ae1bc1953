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
	limit  int
	totals Table[precision.Range] // in the order of arrival, the pinned ones first
	pinned int
	floor  uint64

	// Amounts wait until there is a batch of them, or the summary is read.
	waiting int
	keys    [BatchSize]Key
	amounts [BatchSize]uint64
	texts   []byte // of the long keys among them

	// Memory for the next forgetLighterHalf.
	spare   Table[precision.Range]
	scratch []uint64
}

// NewKeys returns a summary of at most limit keys, not counting pinned ones.
func NewKeys(limit int) *Keys { return &Keys{limit: max(limit, 2)} }

// Add counts amount toward key. It does not keep the slice.
func (k *Keys) Add(key []byte, amount uint64) {
	if len(key) > shortKey {
		k.texts = append(k.texts, key...)
		k.keys[k.waiting] = KeyOf(k.texts[len(k.texts)-len(key):])
	} else {
		k.keys[k.waiting] = Key{stamp: pack(key)}
	}
	k.amounts[k.waiting] = amount
	k.totals.Expect(k.keys[k.waiting])
	k.waiting++
	if k.waiting == BatchSize {
		k.settle()
	}
}

func (k *Keys) settle() {
	keys := k.keys[:k.waiting]
	k.totals.Warm(keys)
	for i, key := range keys {
		amount := k.amounts[i]
		if p, ok := k.totals.Find(key); ok {
			total := k.totals.At(p)
			*total = total.Add(precision.Exactly(amount))
			continue
		}
		if k.totals.Len()-k.pinned >= k.limit {
			k.forgetLighterHalf()
		}
		k.totals.Insert(key, precision.Range{Lo: amount, Hi: precision.Sum(amount, k.floor)})
	}
	k.waiting, k.texts = 0, k.texts[:0]
}

// Floor is the most that a key can be when All does not yield it.
func (k *Keys) Floor() uint64 {
	k.settle()
	return k.floor
}

// Len counts the keys that are remembered.
func (k *Keys) Len() int { return k.Totals().Len() }

// Totals lends out the keys that are remembered, placed in the order of their
// arrival. The table is for reading, until the summary next changes.
func (k *Keys) Totals() *Table[precision.Range] {
	k.settle()
	return &k.totals
}

// All yields the keys that are remembered, in the order of their arrival.
func (k *Keys) All() iter.Seq2[string, precision.Range] {
	return func(yield func(string, precision.Range) bool) {
		totals := k.Totals()
		for p := range totals.End() {
			if !yield(totals.Key(p).String(), *totals.At(p)) {
				return
			}
		}
	}
}

// Reset empties the summary. The pinned keys, which must differ from each other,
// stay exact until the next Reset.
func (k *Keys) Reset(pinned []string) {
	k.totals.Reset()
	k.floor, k.pinned, k.waiting, k.texts = 0, len(pinned), 0, k.texts[:0]
	var key []byte
	for _, text := range pinned {
		key = append(key[:0], text...)
		k.totals.Insert(KeyOf(key), precision.Range{})
	}
}

func (k *Keys) forgetLighterHalf() {
	k.scratch = k.scratch[:0]
	for p := Place(k.pinned); p < k.totals.End(); p++ {
		k.scratch = append(k.scratch, k.totals.At(p).Hi)
	}
	slices.Sort(k.scratch)
	k.floor = k.scratch[(len(k.scratch)-1)/2]

	k.spare.Reset()
	for p := range k.totals.End() {
		if total := *k.totals.At(p); int(p) < k.pinned || total.Hi > k.floor {
			k.spare.Insert(k.totals.Key(p), total)
		}
	}
	k.totals, k.spare = k.spare, k.totals
}
