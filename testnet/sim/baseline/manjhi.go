package baseline

import (
	"cmp"
	"math"
	"slices"

	"github.com/treeline-net/treeline/testnet/sim/cost"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// A gradient is the part of the error that may be used up at and below level i of
// a tree with fan-out d, whose levels run from the root, 0, to the leaves, l-1.
type gradient func(i, l, d float64) float64

var gradients = []gradient{
	func(_, _, _ float64) float64 { return 1 },
	func(i, _, _ float64) float64 { return max(2-i, 0) }, // all of it at level 1
	func(i, l, d float64) float64 { return ((l-1-i)*(d-1) + d) / ((l-2)*(d-1) + d) },
	func(i, l, d float64) float64 { return 1 - math.Pow(d, -(l-i)/2) }, // a leaf's height is 1
}

type manjhi []*graded

// A graded is the algorithm under one gradient.
type graded struct {
	*post
	roots  []*vertex
	errors [][]float64 // by metric and level
}

// Manjhi is the algorithm of Manjhi, Shkapenyuk, Dhamdhere and Olston, "Finding
// (recently) frequent items in distributed data streams" (ICDE 2005), with one
// epoch a tick. It tries four gradients, and costs what the one with the fewest
// updates does. Its streams remember every key that they have ever named.
func Manjhi(w *Work) Baseline {
	var m manjhi
	for _, part := range gradients {
		g := &graded{post: newPost(w)}
		for _, spec := range w.Specs {
			root := newTree(w.Roster, spec.Name)
			levels, fanOut := root.extent()
			errors := make([]float64, levels)
			for i := 1; i < levels; i++ {
				errors[i] = spec.Tolerance.Share * part(float64(i), float64(levels), float64(fanOut))
			}
			g.roots, g.errors = append(g.roots, root), append(g.errors, errors)
		}
		m = append(m, g)
	}
	return m
}

func (v *vertex) extent() (levels, fanOut int) {
	fanOut = len(v.children)
	for _, child := range v.children {
		l, d := child.extent()
		levels, fanOut = max(levels, l), max(fanOut, d)
	}
	return levels + 1, fanOut
}

func (m manjhi) Advance(second int) error {
	for _, g := range m {
		err := g.round(second, func(metric int) {
			for _, v := range g.roots[metric].children {
				g.report(v, metric, second)
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m manjhi) Cost() cost.Cost {
	return slices.MinFunc(m, func(a, b *graded) int { return cmp.Compare(a.Cost().Updates, b.Cost().Updates) }).Cost()
}

// report sends a vertex's synopsis of the epoch, and returns its counts.
func (g *graded) report(v *vertex, metric, second int) []workload.Count {
	v.news.Reset()
	share := g.errors[metric][v.level]
	if len(v.children) == 0 {
		g.gather(&v.news, v.from, metric, second, workload.Plus)
	} else {
		share -= g.errors[metric][v.level+1]
	}
	for _, child := range v.children {
		counts := g.report(child, metric, second)
		v.news.Add(child.news.Sums[:], counts, workload.Plus)
	}
	off := shareOf(share, v.news.Sums[0])
	v.kept = v.kept[:0]
	for _, count := range v.news.Keys.Counts() {
		if count.Amount > off {
			v.kept = append(v.kept, workload.Count{Key: count.Key, Amount: count.Amount - off})
		}
	}
	g.send(v, second, &v.news.Sums, v.kept)
	return v.kept
}
