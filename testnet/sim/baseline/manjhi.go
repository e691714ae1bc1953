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

type manjhi struct {
	*Work
	trials []*graded // one for each gradient, which only counts updates
	leader *graded   // the best of them in the first window, whose frames are encoded
}

// A graded is the algorithm under one gradient.
type graded struct {
	*Work
	part    gradient
	post    *post // nil if it only counts
	roots   []*vertex
	errors  [][]float64 // by metric and level
	updates uint64
}

// Manjhi is the algorithm of Manjhi, Shkapenyuk, Dhamdhere and Olston, "Finding
// (recently) frequent items in distributed data streams" (ICDE 2005), with one
// epoch a tick. Its updates are the fewest of four gradients, and its other costs
// are those of the gradient that led in the first window. Its streams remember
// every key that they have ever named.
func Manjhi(w *Work) Baseline {
	m := &manjhi{Work: w}
	for _, part := range gradients {
		m.trials = append(m.trials, newGraded(w, part, nil))
	}
	return m
}

func newGraded(w *Work, part gradient, p *post) *graded {
	g := &graded{Work: w, part: part, post: p}
	for _, spec := range w.Specs {
		root := newTree(w.Roster, spec.Name)
		levels, fanOut := root.extent()
		errors := make([]float64, levels)
		for i := 1; i < levels; i++ {
			errors[i] = spec.Tolerance.Share * part(float64(i), float64(levels), float64(fanOut))
		}
		g.roots, g.errors = append(g.roots, root), append(g.errors, errors)
	}
	return g
}

func (v *vertex) extent() (levels, fanOut int) {
	fanOut = len(v.children)
	for _, child := range v.children {
		l, d := child.extent()
		levels, fanOut = max(levels, l), max(fanOut, d)
	}
	return levels + 1, fanOut
}

func (m *manjhi) Advance(second int) error {
	first := second
	if m.leader == nil && second > m.Free {
		// The leader begins again, so that its streams have named the keys of the first window.
		m.leader, first = newGraded(m.Work, m.best().part, newPost(m.Work)), 1
		for _, g := range m.trials {
			g.updates = 0
		}
	}
	for _, g := range m.trials {
		g.epoch(second)
	}
	for ; m.leader != nil && first <= second; first++ {
		m.leader.epoch(first)
		if err := m.leader.post.charge(first); err != nil {
			return err
		}
	}
	return nil
}

func (m *manjhi) best() *graded {
	return slices.MinFunc(m.trials, func(a, b *graded) int { return cmp.Compare(a.updates, b.updates) })
}

func (m *manjhi) Cost() cost.Cost {
	c := m.leader.post.Cost()
	c.Updates = m.best().updates
	return c
}

func (g *graded) epoch(second int) {
	for metric := range g.due(second) {
		for _, v := range g.roots[metric].children {
			g.report(v, metric, second)
		}
	}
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
	if g.post != nil {
		g.post.send(v, second, &v.news.Sums, v.kept)
	} else if v.from != v.to {
		g.updates += uint64(len(v.revise(&v.news.Sums)) + len(v.kept))
	}
	return v.kept
}
