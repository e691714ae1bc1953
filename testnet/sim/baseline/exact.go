package baseline

import "github.com/treeline-net/treeline/testnet/sim/workload"

type exact struct {
	*post
	roots   []*vertex
	changed []workload.Count
}

// Exact ships every change up the tree: each vertex reports every cell whose
// total over the window differs from the tick before.
func Exact(w *Work) Baseline {
	e := &exact{post: newPost(w)}
	for _, spec := range w.Specs {
		e.roots = append(e.roots, newTree(w.Roster, spec.Name))
	}
	return e
}

func (e *exact) Advance(second int) error {
	for metric := range e.due(second) {
		for _, v := range e.roots[metric].children {
			e.report(v, metric, second)
		}
	}
	return e.charge(second)
}

func (e *exact) report(v *vertex, metric, second int) {
	v.news.Reset()
	if len(v.children) == 0 {
		e.slide(v, metric, second)
	}
	for _, child := range v.children {
		e.report(child, metric, second)
		v.news.Add(child.news.Sums[:], child.news.Keys.Counts(), workload.Plus)
	}
	if v.from == v.to {
		return
	}
	v.totals.Add(v.news.Sums[:], nil, workload.Plus)
	e.changed = e.changed[:0]
	for _, change := range v.news.Keys.Counts() {
		e.changed = append(e.changed, workload.Count{Key: change.Key, Amount: v.totals.Keys.Add(change.Key, change.Amount)})
	}
	e.send(v, second, &v.totals.Sums, e.changed)
}
