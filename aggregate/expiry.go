package aggregate

import (
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// What a key gains at one tick leaves the window a known time later. So both ends of an edge note each
// rise, and take it back then, unasked. Traffic is thus paid for once, as it comes.
//
// From an exact child every rise is known, and the total is taken to be the sum of the keys. From any
// other, a key that comes up over the floor is taken to go back under it. A child that ceases to
// be exact begins with no key listed.
//
// These are only guesses that the two ends make alike. The child reports whatever differs from them.

// maxRises is the most that an edge remembers. The fall of any further one is reported.
const maxRises = 4 * MaxKeys

// An expiry is the rises that an edge is yet to take back.
// Invariant: after the same reports, a child's and its parent's are equal.
type expiry struct {
	rises []rise // by rising tick
	count int
	rose  int // how many keys did in the last report
	// fallen has the keys that the tick at hand has lowered, with their ranges before that.
	fallen keyList
}

type rise struct {
	tick Tick
	keys keyList // with the amounts
}

// apply is state.apply for the parent's end of an edge.
func (x *expiry) apply(l *layout, s *state, r *Report) {
	x.lapse(l, s, r.Tick, r.Exact)
	x.note(s, r)
	s.apply(r)
	if r.Exact && !r.Snapshot && len(r.Cells) == 0 {
		s.cells[0] = s.sumOfKeys()
	}
}

// lapse takes back the rises that have left the window at a tick, and returns the keys that are then gone.
func (x *expiry) lapse(l *layout, s *state, tick Tick, exact bool) (gone []string) {
	x.fallen = x.fallen[:0]
	if exact != s.exact {
		*x = expiry{}
	}
	if s.exact && !exact {
		gone, s.keys, s.doubts.keys = s.keys.texts(), nil, nil
	}
	for len(x.rises) > 0 && x.rises[0].tick <= tick-l.span() {
		gone = append(gone, x.takeBack(s, x.rises[0].keys)...)
		x.count -= len(x.rises[0].keys)
		x.rises = slices.Delete(x.rises, 0, 1)
	}
	return gone
}

func (x *expiry) takeBack(s *state, amounts keyList) (gone []string) {
	var before, lowered, ended keyList
	rest := s.keys
	for _, k := range amounts {
		was, isListed := rest.seek(k.key)
		if !isListed {
			continue
		}
		before = append(before, listed{k.key, was})
		if was.Lo > k.Lo {
			lowered = append(lowered, listed{k.key, precision.Exactly(was.Lo - k.Lo)})
		} else {
			ended = append(ended, k)
			delete(s.doubts.keys, k.text)
		}
	}
	x.fallen = x.fallen.with(before)
	s.keys = s.keys.without(ended).with(lowered)
	return ended.texts()
}

// note remembers the rises in a report that is about to be applied. One that only undoes a fall is of
// a steady key. That is left to stand, or the key would cost an update at every tick.
func (x *expiry) note(s *state, r *Report) {
	if r.Exact != s.exact || r.Snapshot || r.Amends || x.count+len(r.Keys) > maxRises {
		return
	}
	var amounts keyList
	rest, fallen := s.keys, x.fallen
	for _, k := range listOf(r.Keys) {
		was, wasListed := rest.seek(k.key)
		before, hasFallen := fallen.seek(k.key)
		switch {
		case r.Exact && k.Lo > was.Lo && k.Range != before:
			amounts = append(amounts, listed{k.key, precision.Exactly(k.Lo - was.Lo)})
		case !r.Exact && !wasListed && !hasFallen:
			amounts = append(amounts, listed{k.key, precision.Exactly(precision.Unbounded)})
		}
	}
	x.rose = len(amounts)
	if len(amounts) > 0 {
		x.rises = append(x.rises, rise{r.Tick, amounts})
		x.count += len(amounts)
	}
}

func (s *state) sumOfKeys() (sum precision.Range) {
	for i := range s.keys {
		sum = sum.Add(s.keys[i].Range)
	}
	return sum
}
