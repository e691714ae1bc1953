package oracle

import (
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// A ledger is the exact sum behind a topic's last answer. The next answer differs
// by a second or so at each end, and only those seconds are added up.
// Invariant: Totals is the sum of what passed along each route in its window.
type ledger struct {
	workload.Totals
	history *workload.History
	metric  int
	windows map[int]stretch // by route
}

// A stretch is the seconds of a route that a ledger holds.
type stretch struct {
	span
	grain uint64 // the sign with which it also holds the route's Grain, or 0
}

func (l *ledger) move(windows map[int]stretch) {
	for _, old := range l.windows {
		if !l.history.Remembers(old.from) {
			l.Reset()
			l.windows = nil
			break
		}
	}
	for route, window := range windows {
		l.add(route, window, l.windows[route].span, workload.Plus)
	}
	for route, old := range l.windows {
		l.add(route, old, windows[route].span, workload.Minus)
	}
	l.windows = windows
}

func (l *ledger) add(route int, s stretch, except span, sign uint64) {
	for second := s.from + 1; second <= s.to; second++ {
		if !except.has(second) {
			in := &l.history.At(route, second).Metrics[l.metric]
			l.Add(in.Sums, in.Keys, sign)
		}
	}
	if s.grain != 0 {
		in := &l.history.At(route, s.to).Grain[l.metric]
		l.Add(in.Sums, in.Keys, sign*s.grain)
	}
}

// values gives the exact values that exist, by their names in an answer.
func (l *ledger) values(spec *aggregate.Spec) map[string]float64 {
	if spec.Kind == aggregate.Distribution {
		return l.distribution(spec)
	}
	values := map[string]float64{}
	for i, name := range spec.Values {
		values[name] = float64(l.Sums[i])
	}
	if spec.Kind == aggregate.Ratio && l.Sums[1] > 0 {
		values["ratio"] = float64(l.Sums[0]) / float64(l.Sums[1])
	}
	return values
}

func (l *ledger) distribution(spec *aggregate.Spec) map[string]float64 {
	var samples []uint64
	var kept, keptSum uint64
	for site, window := range l.windows {
		// Which samples a site keeps for the mean is defined by its histogram.
		var own summary.Histogram
		for second := window.from + 1; second <= window.to; second++ {
			for _, sample := range l.history.At(site, second).Metrics[l.metric].Samples {
				own.Add(sample)
				samples = append(samples, sample)
			}
		}
		trimmed := own.Trimmed(spec.Trim)
		kept, keptSum = kept+trimmed.Count, keptSum+trimmed.Sum
	}
	values := map[string]float64{"samples": float64(len(samples))}
	if len(samples) == 0 {
		return values
	}
	values["mean_"+spec.Unit] = float64(keptSum) / float64(kept) / spec.PerUnit
	slices.Sort(samples)
	for _, percent := range []int{50, 95, 99} {
		rank := (percent*len(samples) + 99) / 100
		values[fmt.Sprintf("p%d_%s", percent, spec.Unit)] = float64(samples[rank-1]) / spec.PerUnit
	}
	return values
}
