package baseline

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

type sketch struct {
	*post
	sites   [][]sketcher // by metric
	changed []workload.Count
}

type sketcher struct {
	vertex
	cut uint64 // the server has the keys that were above it
}

// Sketch has each site keep one server up to date with every key of its window
// that is above the error share of its total. A key that has not changed since
// the tick before is not sent again. The server stands where the metric's root does.
func Sketch(w *Work) Baseline {
	s := &sketch{post: newPost(w)}
	for _, spec := range w.Specs {
		server := newTree(w.Roster, spec.Name).from
		var sites []sketcher
		for i, site := range w.Roster.Sites() {
			edge := aggregate.Edge{Tree: aggregate.Tree{Metric: spec.Name}, Child: site.Vertex(), Parent: dht.Root}
			sites = append(sites, sketcher{vertex: vertex{edge: edge, from: i, to: server}})
		}
		s.sites = append(s.sites, sites)
	}
	return s
}

func (s *sketch) Advance(second int) error {
	for metric := range s.due(second) {
		for i := range s.sites[metric] {
			s.report(&s.sites[metric][i], metric, second)
		}
	}
	return s.charge(second)
}

func (s *sketch) report(site *sketcher, metric, second int) {
	site.news.Reset()
	s.slide(&site.vertex, metric, second)
	site.totals.Add(site.news.Sums[:], nil, workload.Plus)
	before := site.cut
	site.cut = shareOf(s.Specs[metric].Tolerance.Share, site.totals.Sums[0])

	s.changed = s.changed[:0]
	revise := func(key workload.Key, was, is uint64) {
		if is > site.cut {
			s.changed = append(s.changed, workload.Count{Key: key, Amount: is})
		} else if was > before {
			s.changed = append(s.changed, workload.Count{Key: key})
		}
	}
	for _, change := range site.news.Keys.Counts() {
		total := site.totals.Keys.Add(change.Key, change.Amount)
		revise(change.Key, total-change.Amount, total)
	}
	// The cut has moved too, past keys that stood still.
	for _, count := range site.totals.Keys.Counts() {
		if (count.Amount > before) != (count.Amount > site.cut) && site.news.Keys.Get(count.Key) == 0 {
			revise(count.Key, count.Amount, count.Amount)
		}
	}
	s.send(&site.vertex, second, &site.totals.Sums, s.changed)
}

// shareOf rounds down, but not for the error in a share such as 0.05 - 0.03.
func shareOf(share float64, total uint64) uint64 { return uint64(share*float64(total) + 1e-6) }
