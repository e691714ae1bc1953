// Package summary holds the bounded summaries that a site keeps in place of
// its raw input: totals by key, and a fine histogram of samples.
package summary

import (
	"iter"
	"math/bits"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/aggregate/summary/prefetch"
	"github.com/treeline-net/treeline/precision"
)

const (
	binsPerKey = 2
	// The floor is kept at so many times the mean bin, which few bins reach by chance.
	binsPerFloor = 4
)

// Keys adds up amounts by key in bounded memory. It is exact until it is full.
// Then it forgets its lighter half, as Space-Saving does one key at a time, and
// what it forgot widens the floor and the ranges of the keys that come later.
// The floor stays under 2/limit of the total.
//
// From then on most new keys would only be forgotten in turn. So they add up in bins, by hash,
// and one gets a place only once its bin passes the floor (Homem and Carvalho's filter).
//
// Invariant: a key without a place is at most its bin, which is at most the floor. Each 1 that the
// floor rises uses up limit/2 of the total, from binned or from what the places hold above the floor.
type Keys struct {
	limit  int
	totals Table[precision.Range] // in the order of arrival, the pinned ones first
	pinned int
	floor  uint64
	bins   []uint64 // the most that each one's keys without a place can be; in use while floor is over 0
	binned uint64   // the amounts that have gone to bins since the floor last rose with them

	// Amounts wait until there is a batch of them, or the summary is read.
	waiting int
	keys    [BatchSize]Key
	amounts [BatchSize]uint64
	texts   []byte // of the long keys among them

	// Memory for the next forgetLighterHalf.
	spare   Table[precision.Range]
	scratch []uint64
	sorter  Sorter
}

// NewKeys returns a summary of at most limit keys, not counting pinned ones.
func NewKeys(limit int) *Keys { return &Keys{limit: max(limit, 2)} }

// Add counts amount toward key. It does not keep the slice.
func (k *Keys) Add(key []byte, amount uint64) {
	if len(key) > shortKey {
		k.texts = append(k.texts, key...)
		k.keys[k.waiting] = KeyOf(k.texts[len(k.texts)-len(key):])
	} else {
		stamp := pack(key)
		// Both directions of a flow often have the same key.
		if last := k.waiting - 1; last >= 0 && k.keys[last].stamp == stamp {
			k.amounts[last] = precision.Sum(k.amounts[last], amount)
			return
		}
		k.keys[k.waiting] = stamped(stamp, nil)
	}
	k.amounts[k.waiting] = amount
	k.totals.Expect(k.keys[k.waiting])
	if k.floor > 0 {
		prefetch.Of(k.binOf(k.keys[k.waiting]))
	}
	k.waiting++
	if k.waiting == BatchSize {
		k.settle()
	}
}

func (k *Keys) settle() {
	keys := k.keys[:k.waiting]
	k.totals.Warm(keys)
	for i := range keys {
		if p, ok := k.totals.Find(keys[i]); ok {
			total := k.totals.At(p)
			*total = total.Add(precision.Exactly(k.amounts[i]))
		} else {
			k.addNew(keys[i], k.amounts[i])
		}
	}
	k.waiting, k.texts = 0, k.texts[:0]
	k.raiseFloor()
}

func (k *Keys) addNew(key Key, amount uint64) {
	if k.totals.Len()-k.pinned >= k.limit {
		k.forgetLighterHalf()
	}
	most := amount
	if k.floor > 0 {
		bin := k.binOf(key)
		most = precision.Sum(amount, *bin)
		if most <= k.floor {
			*bin, k.binned = most, precision.Sum(k.binned, amount)
			return
		}
	}
	k.totals.Insert(key, precision.Range{Lo: amount, Hi: most})
}

// raiseFloor keeps it ahead of the bins. Else a flood of keys would pass them as fast as it is forgotten.
func (k *Keys) raiseFloor() {
	step := uint64(binsPerKey*k.limit+binsPerFloor-1) / binsPerFloor
	k.floor = precision.Sum(k.floor, k.binned/step)
	k.binned %= step
}

// binOf has no secret, so that the same input gives the same ranges. Keys that are
// chosen to share a bin gain no more than the floor.
func (k *Keys) binOf(key Key) *uint64 {
	hash := key.stamp
	if key.long != "" {
		hash = xxhash.Sum64String(key.long)
	}
	bin, _ := bits.Mul64(hash*golden, uint64(len(k.bins)))
	return &k.bins[bin]
}

// Floor is the most that a key can be when All does not yield it.
func (k *Keys) Floor() uint64 {
	k.settle()
	return k.floor
}

// Len counts the keys that are remembered.
func (k *Keys) Len() int { return k.Totals().Len() }

// Trim forgets the keys that the floor has overtaken, but for pinned ones.
func (k *Keys) Trim() {
	if k.Floor() > 0 {
		k.forgetUnderFloor()
	}
}

// Totals lends out the keys that are remembered, placed in the order of their
// arrival. The table is for reading, until the summary next changes.
func (k *Keys) Totals() *Table[precision.Range] {
	k.settle()
	return &k.totals
}

// All yields the keys that are remembered, in the order of their arrival. Some may lie under the floor.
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
	k.floor, k.binned, k.pinned = 0, 0, len(pinned)
	k.waiting, k.texts = 0, k.texts[:0]
	var key []byte
	for _, text := range pinned {
		key = append(key[:0], text...)
		k.totals.Insert(KeyOf(key), precision.Range{})
	}
}

// forgetLighterHalf keeps at most half the limit.
func (k *Keys) forgetLighterHalf() {
	k.scratch = k.scratch[:0]
	for p := Place(k.pinned); p < k.totals.End(); p++ {
		k.scratch = append(k.scratch, k.totals.At(p).Hi)
	}
	k.scratch = k.sorter.Sort(k.scratch, 0)
	if k.bins == nil {
		k.bins = make([]uint64, binsPerKey*k.limit)
	} else if k.floor == 0 {
		clear(k.bins)
	}
	k.floor = max(k.floor, k.scratch[len(k.scratch)-1-k.limit/2])
	k.forgetUnderFloor()
}

func (k *Keys) forgetUnderFloor() {
	k.spare.Reset()
	for p := range k.totals.End() {
		key, total := k.totals.Key(p), *k.totals.At(p)
		if int(p) < k.pinned || total.Hi > k.floor {
			k.spare.Insert(key, total)
		} else {
			bin := k.binOf(key)
			*bin = max(*bin, total.Hi)
		}
	}
	k.totals, k.spare = k.spare, k.totals
}
