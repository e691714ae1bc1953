package aggregate

import (
	"cmp"
	"fmt"
	"math/bits"
	"strings"

	"github.com/treeline-net/treeline/precision"
)

// Percentiles do not add up over sites, but counts do. So a distribution with a
// key is a keyed metric that counts samples, with a cell for each key and band,
// and an answer derives each key's percentiles from the ranges of those cells.
// Ratios do not add up either, and one by key has two cells for each: its part and its whole.

// BandSeparator stands between a key and the name of a band, which holds none.
const BandSeparator = ": "

// A Band holds the samples above the edge of the one before, up to its own. The
// edge is in the unit of answers, and that of the last band is infinite.
type Band struct {
	Name string
	Edge float64
}

// A KeyDistribution has the percentiles and the number of one key's samples, or its ratio, part and whole.
type KeyDistribution struct {
	Key    string
	Values []Value
}

// KeyValues gives the names and units of what an answer derives for each key: its ratio, or its percentiles.
func (s Spec) KeyValues() []Value {
	switch {
	case s.KeyRatio:
		return []Value{{Name: "ratio", Unit: Fraction}}
	case s.Bands == nil:
		return nil
	}
	return (&layout{Spec: s}).bandValues(make([]precision.Range, len(s.Bands)))[:len(percentiles)]
}

// bandsOf gives the cells of all the bands of a key.
func (l *layout) bandsOf(key string) []string {
	cells := make([]string, len(l.Bands))
	for i, band := range l.Bands {
		cells[i] = key + BandSeparator + band.Name
	}
	return cells
}

// keysOfBands gives each key that some cells belong to, in the order of its first.
func keysOfBands(cells []string) (keys []string) {
	seen := map[string]bool{}
	for _, cell := range cells {
		if end := strings.LastIndex(cell, BandSeparator); end >= 0 && !seen[cell[:end]] {
			keys, seen[cell[:end]] = append(keys, cell[:end]), true
		}
	}
	return keys
}

// focusOn makes a focus of keys, the first as far as there is room. A band brings
// the others of its key along, since the light ones decide the high percentiles.
func (l *layout) focusOn(keys []string) keyList {
	if l.Bands == nil {
		return setOf(keys[:min(len(keys), MaxFocus)])
	}
	var cells []string
	for _, key := range keysOfBands(keys) {
		if len(cells)+len(l.Bands) <= MaxFocus {
			cells = append(cells, l.bandsOf(key)...)
		}
	}
	return setOf(cells)
}

// distribute adds the distribution of each key that has a band in Top, and reports
// whether all of their bands are within a tolerance.
func (a *Answer) distribute(l *layout, sum *state, tolerance precision.Tolerance) (within bool) {
	if l.Bands == nil {
		return true
	}
	top := make([]string, len(a.Top))
	for i, k := range a.Top {
		top[i] = k.Key
	}
	a.Distributions, within = nil, true
	for _, key := range keysOfBands(top) {
		var counts []precision.Range
		for _, cell := range l.bandsOf(key) {
			band := listed{key: keyOf(cell)}
			band.Range = sum.rangeOf(band.key)
			counts = append(counts, sum.trafficOf(band))
			within = within && tolerance.Allows(band.Range, sum.total(l))
		}
		a.Distributions = append(a.Distributions, KeyDistribution{key, l.bandValues(counts)})
	}
	return within
}

// bandValues derives one key's values from the counts of its bands.
func (l *layout) bandValues(counts []precision.Range) (values []Value) {
	if l.KeyRatio {
		values = append(values, quotient("ratio", counts[partCell], counts[wholeCell]).in(Fraction))
		for i, band := range l.Bands {
			values = append(values, summed(band.Name, counts[i]).in(l.unitOf(1+i)))
		}
		return values
	}
	for _, percent := range percentiles {
		values = append(values, l.named(l.bandPercentile(percent, counts)))
	}
	return append(values, summed("samples", addAll(counts)).in(Count))
}

// bandPercentile bounds the least sample that has at least percent of all samples
// at or under it. It is at or under an edge if the samples below that, as a part
// of those above, are at least percent over the rest.
func (l *layout) bandPercentile(percent uint64, counts []precision.Range) Value {
	v := Value{Name: fmt.Sprintf("p%d", percent), Known: addAll(counts).Lo > 0}
	reached := func(below, above uint64) bool {
		haveHigh, haveLow := bits.Mul64(below, 100-percent)
		needHigh, needLow := bits.Mul64(above, percent)
		return cmp.Or(cmp.Compare(haveHigh, needHigh), cmp.Compare(haveLow, needLow)) >= 0
	}
	for i, band := range l.Bands {
		below, above := addAll(counts[:i+1]), addAll(counts[i+1:])
		v.Hi = band.Edge
		if reached(below.Lo, above.Hi) {
			break
		}
		if below.Hi == 0 || !reached(below.Hi, above.Lo) {
			v.Lo = band.Edge
		}
	}
	return v
}

func addAll(ranges []precision.Range) (sum precision.Range) {
	for _, r := range ranges {
		sum = sum.Add(r)
	}
	return sum
}
