package aggregate

import (
	"errors"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// Traffic that is counted elsewhere. A site may see packets that another site owns. It counts
// those apart, by their level: how many zones, from the root down, hold both sites. Each level
// is a window and a state of its own, and is promised to the parent as the rest is, only coarsely.
//
// A zone that holds the owner has those packets already, and drops the level, unless a site is
// missing that may be the owner. What a state still has did pass its sites, and may be in none
// of their counts. One site's answer adds it in full. Several sites may have seen the same
// packets, so their answer adds it to the upper ends alone.

// levels has a state for each level that holds anything, the first at 0.
type levels [dht.MaxNameDepth]*state

// levelCoarseness is the least width of a level's floor and keys, as a share of its total.
const levelCoarseness = 0.005

// A Level is the part of a report that is of traffic counted elsewhere. Its own report has only
// ranges and doubts, or is Withdrawn.
type Level struct {
	Level int
	Report
}

// Elsewhere returns the window for traffic that belongs to a site which shares so many zones with
// this one, from 1 to dht.MaxNameDepth. It takes amounts and their variances. All else that is
// said of the input is said to w, which also closes it.
func (w *Window) Elsewhere(level int) *Window {
	if w.elsewhere[level-1] == nil {
		w.elsewhere[level-1] = newWindow(w.layout)
	}
	return w.elsewhere[level-1]
}

// SetStamp names the rules by which the site told its own traffic from others' in the open
// tick. Sites whose stamps differ could both count a packet, or neither, so no vertex adds them up.
func (w *Window) SetStamp(stamp uint64) { w.stamp = stamp }

func (w *Window) closeElsewhere(tick Tick) {
	for _, other := range w.elsewhere {
		if other == nil {
			continue
		}
		if other.open.sampling != nil {
			for value, s := range w.open.sampling {
				other.Sample(value, s.weight)
			}
		}
		other.Close(tick)
	}
}

func holdsInput(w *Window) bool { return w != nil && !w.Empty() }

// readElsewhere follows read. A key that one part lists is listed in all, so that their sum is narrow.
func (s *state) readElsewhere(l *layout, w *Window, site dht.Site, up *uplink) {
	if len(s.coverage) == 0 || !slices.ContainsFunc(w.elsewhere[:], holdsInput) {
		return
	}
	keys := slices.Clone(s.keys)
	for i, other := range w.elsewhere {
		if !holdsInput(other) {
			continue
		}
		lister := uplink{allowance: l.aim(s).allowance()}
		if promised := up.promised.elsewhere[i]; promised != nil {
			lister.promised.keys = promised.keys
		}
		part := newState(l)
		part.readOwned(l, other, site, &lister)
		part.coverage, part.exact = nil, false
		s.elsewhere[i], keys = &part, keys.with(part.keys)
	}
	s.listMore(w.closedKeys(), keys)
	for i, part := range s.elsewhere {
		if part != nil {
			part.listMore(w.elsewhere[i].closedKeys(), keys)
		}
	}
}

// commonStamp is the one of most sites. Of two with as many, it is the greater.
func commonStamp(parts []*state) (common uint64) {
	if !slices.ContainsFunc(parts, func(part *state) bool { return part.stamp != 0 }) {
		return 0
	}
	sites := map[uint64]int{}
	for _, part := range parts {
		sites[part.stamp] += len(part.coverage)
	}
	for stamp, n := range sites {
		if n > sites[common] || n == sites[common] && stamp > common {
			common = stamp
		}
	}
	return common
}

func (s *state) addUpElsewhere(l *layout, parts []*state) {
	for i := range s.elsewhere {
		var level []*state
		for _, part := range parts {
			if part.elsewhere[i] != nil {
				level = append(level, part.elsewhere[i])
			}
		}
		if level != nil {
			s.elsewhere[i] = sumOf(l, level)
		}
	}
}

// sumOf adds up the ranges and doubts of parts, whatever sites they cover.
func sumOf(l *layout, parts []*state) *state {
	sum := &state{cells: l.blank(nil)}
	for _, part := range parts {
		l.combine(sum.cells, part.cells)
		sum.floor = precision.Sum(sum.floor, part.floor)
	}
	sum.addUpKeys(parts)
	sum.addUpDoubts(parts)
	sum.limitKeys()
	return sum
}

// dropCounted forgets the levels whose owners lie in a zone, if all of its sites are covered.
func (s *state) dropCounted(zone dht.Vertex, sitesOf func(dht.Vertex) dht.Set) {
	if s.elsewhere == (levels{}) || zone.IsGroup() || s.isOf(zone) {
		return
	}
	if missing := sitesOf(zone).Minus(s.coverage); len(missing) == 0 {
		clear(s.elsewhere[min(zone.Depth(), len(s.elsewhere)):])
	}
}

// isOf reports whether the state is that of one site, and v is that site.
func (s *state) isOf(v dht.Vertex) bool { return len(s.coverage) == 1 && s.coverage[0].Vertex() == v }

// seen returns the state of all that passed the sites, whoever owns it.
func (s *state) seen(l *layout) *state {
	if s.elsewhere == (levels{}) {
		return s
	}
	parts := []*state{s}
	for _, part := range s.elsewhere {
		switch {
		case part == nil:
		case len(s.coverage) == 1:
			parts = append(parts, part)
		default:
			parts = append(parts, part.atMost(l))
		}
	}
	sum, all := sumOf(l, parts), *s
	all.cells, all.keys, all.floor, all.doubts = sum.cells, sum.keys, sum.floor, sum.doubts
	all.elsewhere = levels{}
	return &all
}

// atMost returns a copy with no lower ends. The least or greatest sample is none the less true.
func (s *state) atMost(l *layout) *state {
	bound := &state{cells: slices.Clone(s.cells), keys: slices.Clone(s.keys), floor: s.floor, doubts: s.doubts}
	for cell := range bound.cells {
		if l.additive() || cell != extremeCell {
			bound.cells[cell].Lo = 0
		}
	}
	for i := range bound.keys {
		bound.keys[i].Lo = 0
	}
	return bound
}

// reviseElsewhere is revise for the levels.
func (u *uplink) reviseElsewhere(l *layout, actual *state) (changes []Level) {
	allowance := l.allowance()
	allowance.Coarse = max(allowance.Coarse, levelCoarseness)
	for i, part := range actual.elsewhere {
		promised := u.promised.elsewhere[i]
		if part == nil {
			if promised != nil {
				changes = append(changes, Level{i + 1, Report{Withdrawn: true}})
			}
			u.promised.elsewhere[i] = nil
			continue
		}
		up := uplink{promised: newState(l), allowance: allowance}
		if promised != nil {
			up.promised = *promised
		}
		r := up.revise(l, part, false)
		if r.updates() > 0 || promised == nil {
			changes = append(changes, Level{i + 1, r})
		}
		u.promised.elsewhere[i] = &up.promised
	}
	return changes
}

func (s *state) allElsewhere(l *layout) (all []Level) {
	for i, part := range s.elsewhere {
		if part != nil {
			r := (&uplink{promised: *part}).snapshot(l)
			all = append(all, Level{i + 1, Report{
				Cells: r.Cells, Keys: r.Keys, Floor: r.Floor, Doubts: r.Doubts, KeyDoubts: r.KeyDoubts,
			}})
		}
	}
	return all
}

func (s *state) applyElsewhere(r *Report) {
	if r.Snapshot {
		s.elsewhere = levels{}
	}
	for i := range r.Elsewhere {
		change := &r.Elsewhere[i]
		part := &s.elsewhere[change.Level-1]
		if change.Withdrawn {
			*part = nil
			continue
		}
		if *part == nil {
			*part = &state{cells: make([]precision.Range, len(s.cells))}
		}
		(*part).apply(&change.Report)
	}
}

func checkElsewhere(l *layout, r *Report) error {
	last := 0
	for i := range r.Elsewhere {
		change := &r.Elsewhere[i]
		if change.Level <= last || change.Level > dht.MaxNameDepth || len(change.Elsewhere) > 0 {
			return errors.New("its levels do not rise from 1 to the depth of a name")
		}
		if err := checkRanges(l, &change.Report); err != nil {
			return err
		}
		last = change.Level
	}
	return nil
}
