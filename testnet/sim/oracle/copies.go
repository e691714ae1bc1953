package oracle

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

const (
	// The manual says that copies of TCP may go unnoticed while they are under thinShare of the
	// bytes of a zone's largest child, over the window or thinSpan seconds, whichever is longer.
	thinShare, thinSpan = overlap.UnnoticedOfLarge, int(overlap.LeastSpan / time.Second)
	// newFor is the seconds that word of overlap may take to reach the other metrics' hosts.
	newFor = 2
)

// watchers gives, for each covered site on a route, since when it has watched. The earliest is first.
func (h *hearing) watchers(route int) (since []int) {
	for _, site := range h.routes[route].Sites {
		if from, covered := h.since[site]; covered {
			since = append(since, from)
		}
	}
	slices.Sort(since)
	return since
}

// withCopies is the traffic, if that of some routes may count at each covered site.
func (h *hearing) withCopies(routes []int, lag int) traffic {
	once, copied := h.traffic(h.newBook(), lag), h.traffic(h.newBook(), lag)
	for _, route := range routes {
		for _, since := range h.watchers(route)[1:] {
			_, may := h.counted(route, since, lag)
			copied.most.add(route, may, span{}, workload.Plus)
		}
	}
	return traffic{once.least, copied.most}
}

// thinRoutes lists those that had the fewest copies some seconds ago, as many as were thin together.
func (h *hearing) thinRoutes(lag, ago int) (thin []int) {
	recent := span{min(h.window.from, h.window.to-thinSpan) - ago, h.window.to - ago}
	copies := map[int]float64{}
	for route := range h.routes {
		for i, since := range h.watchers(route) {
			if i > 0 {
				copies[route] += h.bytes(route, span{max(recent.from, since), recent.to - lag})
			}
		}
	}
	if len(copies) == 0 {
		return nil
	}
	room := thinShare * h.largestChild(recent, lag)
	thinner := func(a, b int) int { return cmp.Or(cmp.Compare(copies[a], copies[b]), cmp.Compare(a, b)) }
	for _, route := range slices.SortedFunc(maps.Keys(copies), thinner) {
		room -= copies[route]
		if room >= 0 {
			thin = append(thin, route)
		}
	}
	return thin
}

// largestChild is the most bytes that the covered sites of any child of the zone can have counted.
func (h *hearing) largestChild(recent span, lag int) (largest float64) {
	for _, child := range h.shape.Children(h.answer.Zone) {
		var bytes float64
		for _, name := range h.shape.Sites(child) {
			site := h.index[name]
			since, covered := h.since[site]
			if !covered {
				continue
			}
			for _, route := range h.through[site] {
				bytes += h.bytes(route, span{max(recent.from, since) - lag, recent.to})
			}
		}
		largest = max(largest, bytes)
	}
	return largest
}

// bytes is for a workload with paths, in which they are every metric's first value.
func (h *hearing) bytes(route int, s span) (bytes float64) {
	for second := max(s.from, h.history.Forgotten(), 0) + 1; second <= s.to; second++ {
		bytes += float64(h.history.At(route, second).Metrics[h.metric].Sums[0])
	}
	return bytes
}
