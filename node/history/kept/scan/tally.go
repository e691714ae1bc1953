package scan

import (
	"errors"
	"math"
	"math/bits"

	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/rows"
	"github.com/treeline-net/treeline/precision"
)

// ErrTooLarge says that an answer would not fit in the question's memory.
var ErrTooLarge = errors.New("the answer would take too much memory; ask for fewer keys, or give a longer step")

// A tallier makes the second pass.
type tallier struct {
	*picker
	result   *partial.Result
	targets  *memo[*target] // nil if no key is listed
	keys     *keyer
	outlined map[shape]map[string]*target // by outline
	detail   detail

	row entry // at hand
}

// A target is the series of the listed keys that a row has, or may have. A nil one has none.
type target struct {
	series []*partial.Series
	doubt  partial.Wide
}

// An entry is what one row adds to a tally.
type entry struct {
	amounts     [2]uint64
	variance    float64
	low, high   uint32 // of its samples
	element     element
	first, last int // the steps that it touches
}

// detail is how fine samples and sketches are. The more tallies there are, the coarser.
type detail struct{ sampleBits, hashes int }

// What the parts of a tally take at most, in bytes.
const (
	tallySize    = 160
	hashSize     = 40          // in two sketches that each hold twice their limit
	doublingSize = 2 * 48 * 24 // for a bin in each doubling of two maps
	mostHashes   = 1 << 12     // but for the total
	fewestHashes = 16
	finestBits   = 6
)

func detailOf(q *Question, keys int) (detail, error) {
	room := q.memory()/2/((keys+1)*(q.Steps()+1)) - tallySize
	d := detail{min(bits.Len(uint(max(room, 0)/doublingSize))-1, finestBits), min(room/hashSize, mostHashes)}
	d.sampleBits = max(d.sampleBits, 0)
	need := map[partial.Kind]int{partial.Percentile: doublingSize / 4, partial.DistinctKeys: fewestHashes * hashSize}
	if room < need[q.Value.Kind] {
		return d, ErrTooLarge
	}
	return d, nil
}

func tally(p *picker, keys []string, pass func(func(*rows.Batch)) error) (*partial.Result, error) {
	t := &tallier{
		picker: p, result: &partial.Result{Keys: map[string]*partial.Series{}},
		outlined: map[shape]map[string]*target{},
	}
	var err error
	t.detail, err = detailOf(p.Question, len(keys))
	if err != nil {
		return nil, err
	}
	t.result.Total.Steps = make([]partial.Tally, p.Steps())
	if p.By != nil && len(keys) > 0 {
		t.list(keys)
	}
	if err := pass(t.take); err != nil {
		return nil, err
	}
	if p.elements != nil {
		t.finishSketches()
	}
	return t.result, nil
}

func (t *tallier) list(keys []string) {
	byKey := map[string]*target{}
	for _, key := range keys {
		series := &partial.Series{Steps: make([]partial.Tally, t.Steps())}
		t.result.Keys[key], byKey[key] = series, &target{series: []*partial.Series{series}}
	}
	t.keys = newKeyer(t.By)
	t.targets = newMemo(t.By.Uses(), t.memory()/8, func(box *rows.Box) *target {
		key, s := t.keys.of(box)
		if s == whole {
			return byKey[string(key)]
		}
		return t.outlines(s)[string(key)]
	})
}

// outlines has the listed keys by their outlines of a shape.
func (t *tallier) outlines(s shape) map[string]*target {
	if targets, known := t.outlined[s]; known {
		return targets
	}
	targets := map[string]*target{}
	for key, series := range t.result.Keys {
		outline := t.keys.outline(key, s)
		if targets[outline] == nil {
			targets[outline] = &target{doubt: partial.ByRemainder}
		}
		targets[outline].series = append(targets[outline].series, series)
	}
	t.outlined[s] = targets
	return targets
}

func (t *tallier) take(b *rows.Batch) {
	var targets []*target
	if t.targets != nil {
		targets = t.targets.each(b, t.picked)
	}
	var elements []element
	if t.elements != nil {
		elements = t.elements.each(b, t.picked)
	}
	for i, row := range t.picked {
		if !t.read(b, int(row)) {
			continue
		}
		if elements != nil {
			t.row.element, t.row.amounts[0] = elements[i], mostElements(b, row)
		}
		t.addTo(&t.result.Total, t.doubts[i])
		if targets != nil && targets[i] != nil {
			for _, series := range targets[i].series {
				t.addTo(series, t.doubts[i]|targets[i].doubt)
			}
		}
	}
}

// read makes a row the one at hand, and reports whether it adds anything.
func (t *tallier) read(b *rows.Batch, row int) bool {
	e := &t.row
	for i, c := range t.measure.counts {
		e.amounts[i] = b.Of[c].At(row)
	}
	if e.amounts == [2]uint64{} {
		return false
	}
	if t.measure.sampled {
		e.variance = t.measure.varianceAt(b, row)
	}
	if t.Value.Kind == partial.Percentile {
		low, high := b.Of[rows.RTTMin].At(row), b.Of[rows.RTTMax].At(row)
		e.low, e.high = uint32(low&^t.finerThanBin(low)), uint32(min(high|t.finerThanBin(high), math.MaxUint32))
	}
	if t.Step > 0 {
		e.first, e.last = t.StepsOf(spanOf(b, row))
	}
	return true
}

// finerThanBin has the bits of a sample that its bin does not tell.
func (t *tallier) finerThanBin(sample uint64) uint64 {
	return 1<<max(bits.Len64(sample)-1-t.detail.sampleBits, 0) - 1
}

func (t *tallier) addTo(series *partial.Series, doubt partial.Wide) {
	t.add(&series.Whole, doubt)
	if t.Step == 0 {
		return
	}
	if t.row.first < t.row.last {
		doubt |= partial.BySteps
	}
	for step := t.row.first; step <= t.row.last; step++ {
		t.add(&series.Steps[step], doubt)
	}
}

func (t *tallier) add(to *partial.Tally, doubt partial.Wide) {
	e := &t.row
	t.result.Wide |= doubt
	if t.elements != nil {
		t.addElement(to, doubt == 0)
		return
	}
	for i := range t.measure.counts {
		to.Counts[i].Range = to.Counts[i].Range.Add(counted(e.amounts[i], doubt))
	}
	to.Counts[0].Variance += e.variance
	if t.Value.Kind == partial.Percentile {
		if to.Samples == nil {
			to.Samples = &partial.Samples{}
		}
		to.Samples.Add(e.low, e.high, counted(e.amounts[0], doubt))
	}
}

func counted(amount uint64, doubt partial.Wide) precision.Range {
	if doubt != 0 {
		return precision.Range{Hi: amount}
	}
	return precision.Exactly(amount)
}

func (t *tallier) addElement(to *partial.Tally, sure bool) {
	if to.Distinct == nil {
		to.Distinct = &partial.Distinct{}
	}
	switch d, e := to.Distinct, &t.row; {
	case e.element == 0:
		d.Unseen = precision.Sum(d.Unseen, e.amounts[0])
		t.result.Wide |= partial.ByRemainder
	case sure:
		d.Sure.Add(uint64(e.element), t.hashes(to))
	default:
		d.Maybe.Add(uint64(e.element), t.hashes(to))
	}
}

func (t *tallier) hashes(of *partial.Tally) int {
	if of == &t.result.Total.Whole {
		return partial.MaxHashes
	}
	return t.detail.hashes
}

func (t *tallier) finishSketches() {
	t.result.Each(func(tally *partial.Tally, _ int) {
		if tally.Distinct == nil {
			tally.Distinct = &partial.Distinct{}
		}
		tally.Distinct.Sure.Trim(t.hashes(tally))
		tally.Distinct.Maybe.Trim(t.hashes(tally))
		tally.Counts[0].Hi = tally.Distinct.Range().Hi
		if !tally.Distinct.Exact() {
			t.result.Wide |= partial.Estimated
		}
	})
}
