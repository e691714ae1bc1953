package aggregate

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/precision"
)

// A tick visits every listed key of every child. So keys are kept in order, in
// slices that are merged rather than searched, which is several times faster
// than maps.

// A key's rank holds its bytes and length if it is short, and else its hash. So
// ordering two different keys hardly ever needs to follow their texts.
type key struct {
	rank uint64
	text string
}

const rankedBytes = 7

func keyOf(text string) key {
	if len(text) > rankedBytes {
		return key{xxhash.Sum64String(text)<<8 | (rankedBytes + 1), text}
	}
	rank := uint64(len(text))
	for i := range len(text) {
		rank |= uint64(text[i]) << (56 - 8*i)
	}
	return key{rank, text}
}

func (k key) before(other key) bool {
	return k.rank < other.rank || k.rank == other.rank && len(k.text) > rankedBytes && k.text < other.text
}

func (k key) is(other key) bool {
	return k.rank == other.rank && (len(k.text) <= rankedBytes || k.text == other.text)
}

type listed struct {
	key
	precision.Range
}

// A keyList holds ranges by key. A set of keys is one whose ranges mean nothing.
// Invariant: the keys rise strictly.
type keyList []listed

func byKey(a, b listed) int {
	if a.rank != b.rank {
		return cmp.Compare(a.rank, b.rank)
	}
	return cmp.Compare(a.text, b.text)
}

// sorted makes a keyList of entries in any order. Of equal keys it keeps one.
func sorted(entries []listed) keyList {
	slices.SortFunc(entries, byKey)
	return slices.CompactFunc(entries, func(a, b listed) bool { return a.is(b.key) })
}

func setOf(texts []string) keyList {
	entries := make([]listed, len(texts))
	for i, text := range texts {
		entries[i].key = keyOf(text)
	}
	return sorted(entries)
}

func listOf(ranges []KeyRange) keyList {
	entries := make([]listed, len(ranges))
	for i, k := range ranges {
		entries[i] = listed{keyOf(k.Key), k.Range}
	}
	return sorted(entries)
}

func (l keyList) texts() []string {
	var texts []string
	for i := range l {
		texts = append(texts, l[i].text)
	}
	return texts
}

// seek drops the entries before k from the front of l, and returns k's range if
// it is then the first. Seeking rising keys walks a list once.
func (l *keyList) seek(k key) (r precision.Range, found bool) {
	rest, i := *l, 0
	for i < len(rest) && rest[i].before(k) {
		i++
	}
	*l = rest[i:]
	if i < len(rest) && rest[i].is(k) {
		return rest[i].Range, true
	}
	return r, false
}

// seekAbove is seek for the keys that a state lists above its floor.
func (l *keyList) seekAbove(k key, floor uint64) precision.Range {
	if r, found := l.seek(k); found {
		return r
	}
	return precision.Range{Hi: floor}
}

// minus returns the entries of l whose keys are not in other.
func (l keyList) minus(other keyList) keyList {
	var rest keyList
	for i := range l {
		if _, found := other.seek(l[i].key); !found {
			rest = append(rest, l[i])
		}
	}
	return rest
}

// with adds or replaces entries, and without removes them. Both use l's own memory.
func (l keyList) with(changes keyList) keyList { return l.merge(changes, true) }
func (l keyList) without(keys keyList) keyList { return l.merge(keys, false) }

func (l keyList) merge(changes keyList, keep bool) keyList {
	if len(changes) == 0 {
		return l
	}
	// With the old entries moved to the end, the new never overtake them.
	whole := slices.Grow(l, len(changes))[:len(l)+len(changes)]
	rest, merged := whole[len(changes):], whole[:0]
	copy(rest, whole)
	for _, change := range changes {
		before := rest
		_, found := rest.seek(change.key)
		merged = append(merged, before[:len(before)-len(rest)]...)
		if found {
			rest = rest[1:]
		}
		if keep {
			merged = append(merged, change)
		}
	}
	merged = append(merged, rest...)
	clear(whole[len(merged):])
	return merged
}
