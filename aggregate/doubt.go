package aggregate

import (
	"errors"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// doubts are those of a state's cells and keys. Most states have none, and both fields are then empty.
type doubts struct {
	cells []precision.Doubt
	keys  map[string]KeyDoubt // of listed keys, where they differ from what the total's implies
}

func (s *state) doubtful() bool { return len(s.doubts.cells) > 0 || len(s.doubts.keys) > 0 }

func (s *state) doubtOf(cell int) precision.Doubt {
	if len(s.doubts.cells) == 0 {
		return precision.Doubt{}
	}
	return s.doubts.cells[cell]
}

// anyKeyDoubt holds for a key of which only the count is known. It may have had all of the loss,
// and nothing but samples of the greatest weight, as far as the total's variance allows.
func (s *state) anyKeyDoubt(counted precision.Range) precision.Doubt {
	d := s.doubtOf(0)
	variance := d.Variance(s.cells[0])
	d.Spread = max(d.Spread, float64(d.Weight))
	d.Shared = 0
	if d.Variance(counted) > variance {
		d.Spread = variance / float64(counted.Hi)
	}
	return d
}

func (s *state) keyDoubt(k listed) precision.Doubt {
	d := s.anyKeyDoubt(k.Range)
	if own, ok := s.doubts.keys[k.text]; ok {
		d.Spread = min(d.Spread, own.Spread)
		d.Shared = own.Shared
	}
	return d
}

// traffic returns the ranges of what passed, for the cells.
func (s *state) traffic() []precision.Range {
	if !s.doubtful() {
		return s.cells
	}
	cells := make([]precision.Range, len(s.cells))
	for cell, counted := range s.cells {
		cells[cell] = s.doubtOf(cell).Traffic(counted)
	}
	return cells
}

func (s *state) trafficOf(k listed) precision.Range {
	if !s.doubtful() {
		return k.Range
	}
	return s.keyDoubt(k).Traffic(k.Range)
}

// trafficFloor is the most that can have passed of a key that is not listed.
func (s *state) trafficFloor() uint64 {
	hidden := precision.Range{Hi: s.floor}
	return s.anyKeyDoubt(hidden).Traffic(hidden).Hi
}

// addUpDoubts follows the sum of the parts' cells and keys.
func (s *state) addUpDoubts(parts []*state) {
	if !slices.ContainsFunc(parts, (*state).doubtful) {
		return
	}
	s.doubts.cells = make([]precision.Doubt, len(s.cells))
	for cell := range s.cells {
		var tally precision.Tally
		for _, part := range parts {
			tally.Add(part.cells[cell], part.doubtOf(cell))
		}
		s.doubts.cells[cell] = tally.Doubt()
	}
	if len(s.keys) == 0 {
		return
	}
	tallies := make([]precision.Tally, len(s.keys))
	for _, part := range parts {
		part.tallyKeys(s.keys, tallies)
	}
	s.doubts.keys = make(map[string]KeyDoubt, len(s.keys))
	for i, k := range s.keys {
		d := tallies[i].Doubt()
		s.doubts.keys[k.text] = KeyDoubt{Key: k.text, Spread: d.Spread, Shared: d.Shared}
	}
}

// tallyKeys adds what s has of each key, listed or not, to that key's tally.
func (s *state) tallyKeys(keys keyList, tallies []precision.Tally) {
	hidden := precision.Range{Hi: s.floor}
	hiddenDoubt := s.anyKeyDoubt(hidden)
	rest := s.keys
	for i, k := range keys {
		counted, found := rest.seek(k.key)
		if found {
			tallies[i].Add(counted, s.keyDoubt(listed{k.key, counted}))
		} else {
			tallies[i].Add(hidden, hiddenDoubt)
		}
	}
}

// reviseDoubts adds to a report, whose ranges the uplink has just promised, the doubts
// that must change with them, and promises those too.
func (u *uplink) reviseDoubts(actual *state, r *Report) {
	promised := &u.promised
	if !actual.doubtful() && !promised.doubtful() {
		return
	}
	for cell := range actual.cells {
		last := promised.doubtOf(cell)
		if next := last.Revise(actual.doubtOf(cell)); next != last {
			r.Doubts = append(r.Doubts, CellDoubt{cell, next})
		}
	}
	promised.setDoubts(r.Doubts)
	rest := actual.keys
	for _, k := range promised.keys {
		counted := rest.seekAbove(k.key, actual.floor)
		if next, changed := promised.reviseKeyDoubt(k, actual.keyDoubt(listed{k.key, counted})); changed {
			r.KeyDoubts = append(r.KeyDoubts, next)
		}
	}
	promised.setKeyDoubts(r.KeyDoubts)
}

// reviseKeyDoubt returns a listed key's own doubt, and whether it must be promised.
func (s *state) reviseKeyDoubt(k listed, actual precision.Doubt) (next KeyDoubt, changed bool) {
	last, has := s.doubts.keys[k.text]
	if !has {
		last = KeyDoubt{Key: k.text, Spread: s.anyKeyDoubt(k.Range).Spread}
	}
	revised := precision.Doubt{Spread: last.Spread, Shared: last.Shared}.Revise(actual)
	next = KeyDoubt{Key: k.text, Spread: revised.Spread, Shared: revised.Shared}
	if next.Shared != last.Shared || has && last.Spread < actual.Spread {
		return next, true
	}
	// The range of a key under half a sample's weight is nearly all that weight's doing.
	return next, next.Spread < last.Spread && k.Hi >= actual.Weight/2
}

func (s *state) applyDoubts(r *Report) {
	if r.Snapshot {
		s.doubts = doubts{}
	}
	if len(s.doubts.keys) > 0 {
		for _, key := range r.Unlisted {
			delete(s.doubts.keys, key)
		}
	}
	s.setDoubts(r.Doubts)
	s.setKeyDoubts(r.KeyDoubts)
}

func (s *state) setDoubts(changes []CellDoubt) {
	if len(changes) == 0 {
		return
	}
	if len(s.doubts.cells) == 0 {
		s.doubts.cells = make([]precision.Doubt, len(s.cells))
	}
	for _, change := range changes {
		s.doubts.cells[change.Cell] = change.Doubt
	}
	if !slices.ContainsFunc(s.doubts.cells, func(d precision.Doubt) bool { return d != precision.Doubt{} }) {
		s.doubts.cells = nil
	}
}

func (s *state) setKeyDoubts(changes []KeyDoubt) {
	if len(changes) > 0 && s.doubts.keys == nil {
		s.doubts.keys = map[string]KeyDoubt{}
	}
	for _, change := range changes {
		s.doubts.keys[change.Key] = change
	}
}

// allDoubts lists them for a snapshot.
func (s *state) allDoubts() (cells []CellDoubt, keys []KeyDoubt) {
	for cell, d := range s.doubts.cells {
		if d != (precision.Doubt{}) {
			cells = append(cells, CellDoubt{cell, d})
		}
	}
	for _, k := range s.keys {
		if d, ok := s.doubts.keys[k.text]; ok {
			keys = append(keys, d)
		}
	}
	return cells, keys
}

func checkDoubts(l *layout, r *Report) error {
	badCell := func(c CellDoubt) bool { return c.Cell < 0 || c.Cell >= l.cells || !c.Valid() }
	badKey := func(k KeyDoubt) bool {
		return l.Kind != Keyed || !precision.Doubt{Spread: k.Spread, Shared: k.Shared}.Valid()
	}
	if slices.ContainsFunc(r.Doubts, badCell) || slices.ContainsFunc(r.KeyDoubts, badKey) {
		return errors.New("it has a doubt that the metric cannot hold")
	}
	return nil
}
