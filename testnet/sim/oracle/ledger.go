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
// Invariant: Totals is the sum of each site's input over its window.
type ledger struct {
	workload.Totals
	history *workload.History
	metric  int
	second  int          // of the last answer
	windows map[int]span // by site
}

func (l *ledger) move(windows map[int]span) {
	for _, old := range l.windows {
		if !l.history.Remembers(old.from) {
			l.Reset()
			l.windows = nil
			break
		}
	}
	for site, window := range windows {
		l.add(site, window, l.windows[site], workload.Plus)
	}
	for site, old := range l.windows {
		l.add(site, old, windows[site], workload.Minus)
	}
	l.windows = windows
}

func (l *ledger) add(site int, seconds, except span, sign uint64) {
	for second := seconds.from + 1; second <= seconds.to; second++ {
		if !except.has(second) {
			in := &l.history.At(site, second).Metrics[l.metric]
			l.Add(in.Sums, in.Keys, sign)
		}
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
