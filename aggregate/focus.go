package aggregate

import (
	"cmp"
	"slices"
)

// MaxFocus is the most keys that a vertex has in focus. Past it, further heavy
// hitters are still listed, with coarse ranges.
const MaxFocus = 1 << 13

// focusLead is the part of the threshold at which a key comes into focus. A
// rising key is then already narrow when it first shows in an answer.
const focusLead = 0.9

type keySet map[string]bool

func (s keySet) change(add, remove []string) {
	for _, key := range remove {
		delete(s, key)
	}
	for _, key := range add {
		s[key] = true
	}
}

// minus lists, in order, the keys of s that are not in other.
func (s keySet) minus(other keySet) []string {
	var rest []string
	for key := range s {
		if !other[key] {
			rest = append(rest, key)
		}
	}
	slices.Sort(rest)
	return rest
}

// refocus updates the keys that a zone keeps narrow for its own answers.
func (s keySet) refocus(l *layout, sum *state) {
	level := max(focusLead*l.Threshold*float64(sum.total(l)), 1)
	// Exact children have no floor, but are judged by the one that they would have.
	doubt := float64(max(sum.floor, l.allowance().LowestFloor(sum.total(l))))
	for key := range s {
		// Out of focus a key can gain up to a floor of doubt. If that brought it
		// back, it would cost every site two updates for nothing.
		r, listed := sum.key(key)
		if hi := float64(r.Hi); !listed || hi < level && (r.Lo == 0 || hi+doubt < level) {
			delete(s, key)
		}
	}
	var rising []KeyRange
	for key, r := range sum.keys {
		if float64(r.Hi) >= level && !s[key] {
			rising = append(rising, KeyRange{key, r})
		}
	}
	slices.SortFunc(rising, heaviestFirst)
	for _, k := range rising[:min(len(rising), MaxFocus-len(s))] {
		s[k.Key] = true
	}
}

func heaviestFirst(a, b KeyRange) int {
	return cmp.Or(cmp.Compare(b.Hi, a.Hi), cmp.Compare(b.Lo, a.Lo), cmp.Compare(a.Key, b.Key))
}
