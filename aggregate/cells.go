package aggregate

import (
	"math"

	"github.com/treeline-net/treeline/precision"
)

// Where each kind keeps its cells. Sum, Ratio and Keyed have one for each value.
const (
	partCell, wholeCell = 0, 1 // Ratio

	samplesCell = 0 // Min, Max and Distribution
	extremeCell = 1 // Min and Max

	keptCell      = 1 // Distribution: the samples that the trim kept,
	keptSumCell   = 2 // their sum,
	firstEdgeCell = 3 // and from here the samples above each edge
)

// edgeStep puts each edge of a distribution an eleventh, about 9%, above the last.
const edgeStep = 11

// MaxCells is the most cells that a metric has, keys apart.
const MaxCells = 1024

// A layout is a spec with its cells worked out. It holds all that differs
// between the kinds on the way up a tree, so one vertex serves them all.
type layout struct {
	Spec
	tree  Tree
	label string    // of tree
	host  EventHost // of a tree of events
	hash  uint64
	cells int
	edges []uint64 // rising; no sample is above the last
}

func newLayout(spec Spec) *layout {
	l := &layout{Spec: spec, tree: spec.Tree(), label: spec.Name, hash: spec.Hash(), cells: len(spec.Values)}
	switch spec.Kind {
	case Min, Max:
		l.cells = extremeCell + 1
	case Distribution:
		l.edges = edgesFrom(max(spec.FirstEdge, 1))
		l.cells = firstEdgeCell + len(l.edges)
	}
	return l
}

// edgesFrom uses integers alone, so that every machine gets the same edges.
func edgesFrom(first uint64) []uint64 {
	var edges []uint64
	for edge := first; edge < math.MaxUint64; edge = precision.Sum(edge, edge/edgeStep+1) {
		edges = append(edges, edge)
	}
	return append(edges, math.MaxUint64)
}

// totalCell is the cell against which shares are measured and grants are split.
func (l *layout) totalCell() int {
	if l.Kind == Ratio {
		return wholeCell
	}
	return 0
}

// additive reports whether the widths of children add up in their parent.
func (l *layout) additive() bool { return l.Kind != Min && l.Kind != Max }

// blank appends the cells of no input at all.
func (l *layout) blank(cells []precision.Range) []precision.Range {
	cells = append(cells, make([]precision.Range, l.cells)...)
	if l.Kind == Min {
		cells[extremeCell] = precision.Exactly(math.MaxUint64)
	}
	return cells
}

// combine folds the cells of more input into sum.
func (l *layout) combine(sum, more []precision.Range) {
	for cell, r := range more {
		switch {
		case l.Kind == Min && cell == extremeCell:
			sum[cell] = sum[cell].Min(r)
		case l.Kind == Max && cell == extremeCell:
			sum[cell] = sum[cell].Max(r)
		default:
			sum[cell] = sum[cell].Add(r)
		}
	}
}

// toleranceOf adapts the metric's tolerance to one cell.
func (l *layout) toleranceOf(cell int, t precision.Tolerance) precision.Tolerance {
	switch {
	case !l.additive() && cell == samplesCell:
		// Without an absolute part, no samples is always told from some.
		return precision.Tolerance{Relative: t.Relative}
	case l.Kind == Ratio && cell == partCell,
		l.Kind == Distribution && cell != samplesCell && cell != keptSumCell:
		return t
	}
	return t.OfTotal()
}
