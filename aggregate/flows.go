package aggregate

import (
	"errors"
	"slices"

	"github.com/treeline-net/treeline/aggregate/overlap"
)

// SetFlows gives the window the site's sample of flows as of a second. Call it for each second,
// before any Close at it.
func (w *Window) SetFlows(second Tick, flows overlap.Sample) {
	w.flows.set(second, flows, ticks(w.layout.Window))
}

// windowFlows are the samples that reach over a window. Most windows need only one.
type windowFlows struct {
	open, closed overlap.Sample
	earlier      []pastFlows // one for each LeastSpan, and the last before the sampler forgot
}

type pastFlows struct {
	tick Tick
	overlap.Sample
}

func (f *windowFlows) set(second Tick, flows overlap.Sample, window Tick) {
	if flows.Seconds < f.open.Seconds && Tick(flows.Seconds) < window {
		f.earlier = append(f.earlier, pastFlows{second - 1, f.open})
	}
	f.open = flows
	if window > max(Tick(flows.Seconds), ticks(overlap.LeastSpan)) && second%ticks(overlap.LeastSpan) == 0 {
		f.earlier = append(f.earlier, pastFlows{second, flows})
	}
}

func (f *windowFlows) close(start Tick) {
	f.closed = f.open
	f.earlier = slices.DeleteFunc(f.earlier, func(past pastFlows) bool { return past.tick <= start })
}

// whole has flows of all the window, though it tells of amounts only if one sample spans that.
func (f *windowFlows) whole() overlap.Sample {
	samples := []overlap.Sample{f.closed}
	for _, past := range f.earlier {
		samples = append(samples, past.Sample)
	}
	whole := overlap.Merge(samples...)
	if len(samples) > 1 {
		whole.Seconds = 0
	}
	return whole.Fit()
}

func checkFlows(r *Report) error {
	if len(r.Overlapping) > MaxMissing || !isSetBeneath(r.Overlapping, r.Child) {
		return errors.New("its overlapping sites are no set of sites beneath it")
	}
	foreign := func(e overlap.Entry) bool { return !e.Site.Valid() || !r.Child.MayHold(e.Site) }
	if r.Flows != nil && (!r.Flows.Valid() || slices.ContainsFunc(r.Flows.Entries, foreign)) {
		return errors.New("its sample of flows is unsound")
	}
	return nil
}
