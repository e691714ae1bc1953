package aggregate

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// MaxKeys is the most keys that a vertex lists, besides those in focus. Past
// it, the lightest go under a higher floor.
const MaxKeys = 1 << 15

// A state is what is known of a metric over some sites at one tick.
// Invariant: each cell, and each key, of what the covered sites counted lies in its range.
// The traffic lies in that range as its doubt widens it.
type state struct {
	coverage dht.Set
	dormant  dht.Set
	contexts []ContextSites // never changed in place
	caveats  Caveats
	cells    []precision.Range
	keys     keyList
	floor    uint64 // every key not in keys lies in [0, floor]
	doubts   doubts

	elsewhere levels // what passed the sites, and belongs to others
	stamp     uint64 // of the rules by which they told

	child       dht.Vertex // whose it is, if it is a part of a sum
	flows       overlap.Sample
	overlapping dht.Set

	// exact says that every key is known exactly. If so, population counts those
	// above 0, and changes is what the tick would cost if each change were sent.
	exact               bool
	population, changes int
	news                keyList // the keys of the last report, or of those of its parts

	// A tree of events has the tick's own: for the parent, for the answer, and
	// from each part that was added up.
	events, shown []byte
	below         [][]byte
}

func newState(l *layout) state {
	return state{cells: make([]precision.Range, l.cells)}
}

// total is the least that the metric's total can be.
func (s *state) total(l *layout) uint64 { return s.cells[l.totalCell()].Lo }

// rangeOf gives the range of a key, listed or not.
func (s *state) rangeOf(k key) precision.Range {
	if i, found := slices.BinarySearchFunc(s.keys, listed{key: k}, byKey); found {
		return s.keys[i].Range
	}
	return precision.Range{Hi: s.floor}
}

// boundsKeys reports whether the state of a keyed metric has an upper bound for every key.
func (s *state) boundsKeys() bool {
	return max(s.doubtOf(0).Traffic(s.cells[0]).Hi, s.trafficFloor()) != precision.Unbounded &&
		!slices.ContainsFunc(s.keys, func(k listed) bool { return k.Hi == precision.Unbounded })
}

// apply brings the state to the report's tick.
func (s *state) apply(r *Report) {
	if r.Snapshot {
		clear(s.cells)
		s.coverage, s.dormant, s.keys, s.floor = nil, nil, nil, 0
		s.child, s.flows = r.Child, overlap.Sample{}
	}
	s.flows, s.overlapping = s.flows.Apply(r.Flows), r.Overlapping
	s.coverage, s.caveats = s.coverage.Minus(r.Left).Union(r.Joined), r.Caveats
	s.dormant, s.contexts = s.dormant.Minus(r.Woke).Union(r.Slept), r.Contexts
	s.exact, s.events = r.Exact, r.Events
	for _, change := range r.Cells {
		s.cells[change.Cell] = change.Range
	}
	s.news = listOf(r.Keys)
	s.keys = s.keys.without(setOf(r.Unlisted)).with(s.news)
	if r.Floor != nil {
		s.floor = *r.Floor
	}
	s.applyDoubts(r)
	s.stamp = r.Stamp
	s.applyElsewhere(r)
}

// addUp makes s the sum of those parts that count no site twice, taking the
// largest first. It reorders parts, and returns those that it has added.
func (s *state) addUp(l *layout, parts []*state) []*state {
	slices.SortStableFunc(parts, func(a, b *state) int { return len(b.coverage) - len(a.coverage) })
	s.reset(l)
	s.exact, s.stamp = l.Kind == Keyed, commonStamp(parts)
	added := parts[:0]
	for _, part := range parts {
		if !s.coverage.Disjoint(part.coverage) || !s.dormant.Disjoint(part.dormant) {
			continue
		}
		if len(part.coverage) > 0 && part.stamp != s.stamp {
			continue
		}
		s.dormant = s.dormant.Union(part.dormant)
		s.caveats.add(part.caveats)
		if len(part.coverage) == 0 {
			continue
		}
		added = append(added, part)
		s.coverage = s.coverage.Union(part.coverage)
		s.floor, s.exact = precision.Sum(s.floor, part.floor), s.exact && part.exact
		l.combine(s.cells, part.cells)
		if len(part.events) > 0 {
			s.below = append(s.below, part.events)
		}
	}
	s.dormant = s.dormant.Minus(s.coverage)
	s.contexts = l.tally(func(context string) (sites int) {
		for _, part := range added {
			sites += part.sitesIn(context)
		}
		return sites
	})
	s.addUpKeys(added)
	s.addUpDoubts(added)
	s.addUpElsewhere(l, added)
	s.limitKeys()
	s.exact = s.exact && s.floor == 0
	if s.exact {
		s.countChanges(added)
	}
	return added
}

func (s *state) addUpKeys(parts []*state) {
	type cursor struct {
		rest  keyList
		floor uint64
	}
	var cursors []cursor
	for _, part := range parts {
		if len(part.keys) > 0 {
			cursors = append(cursors, cursor{part.keys, part.floor})
		}
	}
	for len(cursors) > 0 {
		// A key starts as if no part listed it; each that does trades its floor for the range.
		sum := listed{cursors[0].rest[0].key, precision.Range{Hi: s.floor}}
		for i := range cursors {
			if first := &cursors[i].rest[0]; first.before(sum.key) {
				sum.key = first.key
			}
		}
		for i := len(cursors) - 1; i >= 0; i-- {
			if c := &cursors[i]; c.rest[0].is(sum.key) {
				if sum.Hi != precision.Unbounded {
					sum.Hi -= c.floor
				}
				sum.Range = sum.Add(c.rest[0].Range)
				c.rest = c.rest[1:]
				if len(c.rest) == 0 {
					cursors = slices.Delete(cursors, i, i+1)
				}
			}
		}
		s.keys = append(s.keys, sum)
	}
}

func (s *state) countChanges(parts []*state) {
	for _, part := range parts {
		s.news = s.news.with(part.news)
	}
	s.population, s.changes = len(s.keys), len(s.news)
}

// read makes s the site's window. Keys that the uplink can hide under its floor
// are left out, unless it is already watching them.
func (s *state) read(l *layout, w *Window, site dht.Site, up *uplink) {
	s.readOwned(l, w, site, up)
	s.readElsewhere(l, w, site, up)
}

func (s *state) readOwned(l *layout, w *Window, site dht.Site, up *uplink) {
	s.reset(l)
	if w.abstained {
		return
	}
	s.caveats = w.caveats
	if w.dormant {
		s.dormant = dht.Set{site}
		return
	}
	s.coverage, s.stamp = dht.Set{site}, w.stamp
	s.contexts = l.tally(func(context string) int {
		if slices.Contains(w.contexts, context) {
			return 1
		}
		return 0
	})
	copy(s.cells, w.cells)
	s.flows = w.flows.closed
	s.doubts.cells = slices.Clone(w.doubts)
	if w.keys == nil {
		return
	}
	// The totals by key wrap where the total stops. They are right again once it is bounded.
	if s.cells[0].Hi == precision.Unbounded {
		s.floor = precision.Unbounded
		return
	}
	s.population, s.changes = w.keys.totals.Len(), w.keys.changes
	s.exact = w.keys.floor == 0 && s.population <= MaxKeys
	s.keys, s.floor = w.keys.list(s.keys, up.inForce(l, s).LowestFloor(s.total(l)), up.promised.keys)
	s.limitKeys()
	s.listMore(w.closedKeys(), up.focus)
}

// closedKeys are the parts of a window that nothing but its next Close changes.
type closedKeys struct {
	amounts   *keyWindow
	variances *keyVariances
}

func (w *Window) closedKeys() closedKeys { return closedKeys{w.keys, w.variances} }

// listMore makes a site's state list some keys, however light.
func (s *state) listMore(from closedKeys, keys keyList) {
	if from.amounts != nil && s.floor != precision.Unbounded {
		s.keys = s.keys.with(from.amounts.lookUp(keys.minus(s.keys)))
		s.doubts.keys = from.variances.doubtsOf(s.keys)
	}
}

func (s *state) reset(l *layout) {
	*s = state{cells: l.blank(s.cells[:0]), keys: s.keys[:0]}
}

func (s *state) limitKeys() {
	if len(s.keys) <= MaxKeys {
		return
	}
	his := make([]uint64, 0, len(s.keys))
	for _, k := range s.keys {
		his = append(his, k.Hi)
	}
	slices.Sort(his)
	cut := his[len(his)-MaxKeys-1]
	s.floor = max(s.floor, cut)
	s.keys = slices.DeleteFunc(s.keys, func(k listed) bool { return k.Hi <= cut })
}
