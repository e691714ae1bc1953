package metric

import (
	"cmp"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/precision"
)

// A threshold under the least would lie among what a site's summary may forget.
const defaultThreshold, leastThreshold = 0.001, 0.0005

func (m *Metric) setTimes(w *treelinev1.Spec) error {
	w.WindowS = cmp.Or(w.WindowS, uint32(builtin.DefaultWindow/time.Second))
	fits := func(every uint32) bool { return w.WindowS%every == 0 && w.WindowS/every <= aggregate.MaxWindowTicks }
	// Plain sums cost little, and so tick each second, as the built-in ones do.
	for _, every := range []uint32{either[uint32](m.Kind == aggregate.Sum, 1, 5), 5, 10, 30, 60, 1} {
		if w.EveryS == 0 && fits(every) {
			w.EveryS = every
		}
	}
	m.Window, m.Every = time.Duration(w.WindowS)*time.Second, time.Duration(w.EveryS)*time.Second
	switch {
	case w.EveryS == 0:
		return mistake("window", "%v cannot be cut into %d ticks or fewer; give whole minutes, up to %v",
			m.Window, aggregate.MaxWindowTicks, aggregate.MaxWindowTicks*aggregate.MaxEvery)
	case m.Every > aggregate.MaxEvery:
		return mistake("every", "ticks may be at most %v apart; a longer span goes under window", aggregate.MaxEvery)
	case !fits(w.EveryS):
		return mistake("every", "a window of %v is not 1 to %d whole ticks of %v; change one of the two",
			m.Window, aggregate.MaxWindowTicks, m.Every)
	}
	return nil
}

func (m *Metric) setTolerance(w *treelinev1.Spec) (err error) {
	usual := &treelinev1.Tolerance{Relative: 0.02}
	switch m.Kind {
	case aggregate.Ratio, aggregate.Distribution:
		usual.Relative = 0.04
	case aggregate.Keyed:
		// A share of all samples would drown the few that decide one key's percentiles.
		usual.Share, w.Threshold = either(m.Bands == nil, 0.0001, 0), cmp.Or(w.Threshold, new(defaultThreshold))
	}
	w.Tolerance = cmp.Or(w.Tolerance, usual)
	if w.Depth != nil {
		m.Depth = new(int(w.GetDepth()))
	}
	m.Tolerance, m.Threshold, err = m.precisionOf(w.Tolerance, w.Threshold)
	return err
}

// precisionOf checks a tolerance and a threshold, and gives them as the engine takes them.
func (m *Metric) precisionOf(
	written *treelinev1.Tolerance, share *float64,
) (t precision.Tolerance, threshold float64, err error) {
	t = precision.Tolerance{Absolute: written.Absolute, Share: written.Share, Relative: written.Relative}
	if m.Kind == aggregate.Min || m.Kind == aggregate.Max {
		t.Absolute *= m.PerUnit
	}
	if share != nil {
		threshold = *share
	}
	switch {
	case !within(t.Share, 0, 1) || !within(t.Relative, 0, 1):
		err = mistake("tolerance", "give percentages from 0%% to under 100%%")
	case !within(t.Absolute, 0, 1e18):
		err = mistake("tolerance", "its absolute part is negative or too large; give a width in the value's unit")
	case m.Kind != aggregate.Keyed && share != nil:
		err = mistake("threshold", "only a metric with a key has one; remove it, or add a key")
	case m.Kind == aggregate.Keyed && !within(threshold, leastThreshold, 1):
		err = mistake("threshold", "give from %v to under 100%%", units.FormatPercent(leastThreshold))
	}
	return t, threshold, err
}

// within is false for NaN.
func within(x, from, below float64) bool { return from <= x && x < below }
