package metric

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
)

const maxEdges = 32

var defaultEdges = []float64{1, 2, 5, 10, 20, 50, 100, 200, 500, 1000}

// setBands makes a distribution with a key count the samples of each key and band.
func (m *Metric) setBands(w *treelinev1.Spec) error {
	if w.Key == "" || !m.takesSamples() {
		if len(w.Edges) > 0 {
			return mistake("edges", "only a distribution with a key has bands; remove it")
		}
		return nil
	}
	if len(w.Edges) == 0 {
		w.Edges = defaultEdges
	}
	var edges []uint64
	unit := strings.TrimRight(" "+m.Unit, " ")
	for i, edge := range w.Edges {
		scaled := math.Round(edge * m.PerUnit)
		if i == maxEdges || !within(scaled, 0, maxNumber) || i > 0 && uint64(scaled) <= edges[i-1] {
			return mistake("edges", "give up to %d rising numbers, none negative, like [10, 50, 200]", maxEdges)
		}
		if scaled/m.PerUnit != edge { // rounded, it would put samples in a band that does not hold them
			return mistake("edges", "%s has more decimals than the samples; round it", numberText(edge))
		}
		from := "up"
		if i > 0 {
			from = numberText(w.Edges[i-1])
		}
		edges = append(edges, uint64(scaled))
		name := fmt.Sprintf("%s to %s%s", from, numberText(edge), unit)
		m.Bands = append(m.Bands, aggregate.Band{Name: name, Edge: edge})
	}
	last := "over " + numberText(w.Edges[len(edges)-1]) + unit
	m.Bands = append(m.Bands, aggregate.Band{Name: last, Edge: math.Inf(1)})
	m.Key, m.Values = aggregate.ByLabel, []string{"samples"}
	m.Band = func(key []byte, sample uint64) []byte {
		band, _ := slices.BinarySearch(edges, sample)
		return m.inBand(key, band)
	}
	return nil
}

// setRatio makes a ratio with a key count the part and the whole of each key. Keys are listed by
// their share of the two together, which is the metric's one total.
func (m *Metric) setRatio(w *treelinev1.Spec) error {
	if !m.KeyRatio {
		return nil
	}
	m.Bands = []aggregate.Band{{Name: w.Values[0]}, {Name: w.Values[1]}}
	m.Key, m.Values = aggregate.ByLabel, []string{w.Values[0] + "_plus_" + w.Values[1]}
	m.Units = slices.Insert(m.Units, 0, either(m.Units[0] == m.Units[1], m.Units[0], aggregate.Count))
	m.Band = func(key []byte, value uint64) []byte { return m.inBand(key, int(value)) }
	return nil
}

// inBand turns a key into that of one of its bands, and may use its memory.
func (m *Metric) inBand(key []byte, band int) []byte {
	key = append(key[:0], m.keyKind.Format(string(key))...)
	return append(append(key, aggregate.BandSeparator...), m.Bands[band].Name...)
}
