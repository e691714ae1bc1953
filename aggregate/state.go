package aggregate

import (
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// MaxKeys is the most keys that a vertex lists, besides those in focus. Past
// it, the lightest go under a higher floor.
const MaxKeys = 1 << 15

// A state is what is known of a metric over some sites at one tick.
// Invariant: each cell, and each key, of the sum over coverage lies in its range.
type state struct {
	coverage dht.Set
	caveats  Caveats
	cells    []precision.Range
	keys     map[string]precision.Range
	floor    uint64 // every key not in keys lies in [0, floor]

	// exact says that every key is known exactly. If so, population counts those
	// above 0, and changes is what the tick would cost if each change were sent.
	exact               bool
	population, changes int
	earlier             map[string]precision.Range // the keys of the tick before
}

func newState(l *layout) state {
	return state{cells: make([]precision.Range, l.cells), keys: map[string]precision.Range{}, earlier: map[string]precision.Range{}}
}

// key returns a key's range, and whether it is listed.
func (s *state) key(key string) (precision.Range, bool) {
	if r, listed := s.keys[key]; listed {
		return r, true
	}
	return precision.Range{Hi: s.floor}, false
}

// total is the least that the metric's total can be.
func (s *state) total(l *layout) uint64 { return s.cells[l.totalCell()].Lo }

// apply brings the state to the report's tick.
func (s *state) apply(r *Report) {
	if r.Snapshot {
		clear(s.cells)
		clear(s.keys)
		s.coverage, s.floor = nil, 0
	}
	s.coverage, s.caveats = s.coverage.Minus(r.Left).Union(r.Joined), r.Caveats
	s.exact, s.changes = r.Exact, r.updates()
	for _, change := range r.Cells {
		s.cells[change.Cell] = change.Range
	}
	for _, key := range r.Unlisted {
		delete(s.keys, key)
	}
	for _, change := range r.Keys {
		s.keys[change.Key] = change.Range
	}
	if r.Floor != nil {
		s.floor = *r.Floor
	}
}

// addUp makes s the sum of those parts that count no site twice, taking the
// largest first. It reorders parts.
func (s *state) addUp(l *layout, parts []*state) {
	slices.SortStableFunc(parts, func(a, b *state) int { return len(b.coverage) - len(a.coverage) })
	s.keys, s.earlier = s.earlier, s.keys
	s.reset(l)
	s.exact = l.Kind == Keyed
	added := parts[:0]
	for _, part := range parts {
		if len(part.coverage) == 0 || !s.coverage.Disjoint(part.coverage) {
			continue
		}
		added = append(added, part)
		s.coverage = s.coverage.Union(part.coverage)
		s.caveats.add(part.caveats)
		s.floor, s.exact = precision.Sum(s.floor, part.floor), s.exact && part.exact
		l.combine(s.cells, part.cells)
	}
	// A key starts as if no part listed it; each that does trades its floor for the range.
	for _, part := range added {
		for key, listed := range part.keys {
			r, _ := s.key(key)
			r.Hi -= part.floor
			s.keys[key] = r.Add(listed)
		}
	}
	s.limitKeys()
	if s.exact = s.exact && s.floor == 0; s.exact {
		s.countChanges()
	}
}

func (s *state) countChanges() {
	stayed := 0
	for key, r := range s.keys {
		before, listed := s.earlier[key]
		if listed {
			stayed++
		}
		if r != before {
			s.changes++
		}
	}
	s.population = len(s.keys)
	s.changes += len(s.earlier) - stayed + 1 // the keys that have gone, and the total
}

// read makes s the site's window. Keys that the uplink can hide under its floor
// are left out, unless it is already watching them.
func (s *state) read(w *Window, site dht.Site, up *uplink) {
	s.reset(w.layout)
	if w.abstained {
		return
	}
	s.coverage, s.caveats = dht.Set{site}, w.caveats
	copy(s.cells, w.cells)
	if w.keys == nil {
		return
	}
	s.population, s.changes = len(w.keys.index), w.keys.changes+1 // and the total
	s.exact = w.keys.floor == 0 && s.population <= MaxKeys
	s.floor = w.keys.list(up.inForce().LowestFloor(s.total(w.layout)), s.keys)
	for key := range up.promised.keys {
		if r, remembered := w.keys.lookup(key); remembered {
			s.keys[key] = r
		}
	}
	s.limitKeys()
	for key := range up.focus {
		s.keys[key], _ = w.keys.lookup(key)
	}
}

func (s *state) reset(l *layout) {
	clear(s.keys)
	*s = state{cells: l.blank(s.cells[:0]), keys: s.keys, earlier: s.earlier}
}

func (s *state) limitKeys() {
	if len(s.keys) <= MaxKeys {
		return
	}
	his := make([]uint64, 0, len(s.keys))
	for _, r := range s.keys {
		his = append(his, r.Hi)
	}
	slices.Sort(his)
	cut := his[len(his)-MaxKeys-1]
	s.floor = max(s.floor, cut)
	for key, r := range s.keys {
		if r.Hi <= cut {
			delete(s.keys, key)
		}
	}
}
