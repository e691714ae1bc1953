package aggregate

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// A Window is one metric's recent input at one site. Input goes into the open
// tick, and Close slides the window past it. Engine.Close then reads it.
type Window struct {
	layout  *layout
	since   Tick
	doubted Tick     // the last second at which it may have been dormant wrongly
	tick    Tick     // the last one closed
	open    bucket   // the input since then
	closed  []bucket // those with input, oldest first
	keys    *keyWindow
	present situation
	flows   windowFlows

	variances *keyVariances // nil unless the window holds samples of keys
	losses    []Loss        // those that the window holds, or will

	elsewhere [dht.MaxNameDepth]*Window // by level, of traffic that other sites own
	stamp     uint64
	suspended bool

	// The window as of tick.
	cells     []precision.Range
	doubts    []precision.Doubt // of the cells; empty if none has any
	caveats   Caveats
	abstained bool
	situation
}

// A bucket is the input of one tick. A distribution's edge cells count the
// samples between that edge and the next; Close makes them cumulative.
type bucket struct {
	tick      Tick
	used      bool
	abstained bool
	unjudged  bool
	lost      bool // some of its input is lacking
	backdated Tick // if not 0, some of its input is as old as the second before this
	caveats   Caveats
	cells     []precision.Range
	samples   summary.Histogram
	keys      keyTotals
	sampling  []sampling // of the cells; empty if none is sampled
	variances keyTotals
}

// NewWindow returns an empty window for a site that has been watching since the
// given second. Until the window lies wholly after it, the site is warming.
func NewWindow(spec Spec, since Tick) *Window {
	w := newWindow(newLayout(spec))
	w.since, w.present.dormant = since, !w.Running()
	return w
}

func newWindow(l *layout) *Window {
	w := &Window{layout: l}
	w.open.cells = l.blank(nil)
	if l.Kind == Keyed {
		w.keys = newKeyWindow(l)
	}
	return w
}

// Spec is the window's metric.
func (w *Window) Spec() *Spec { return &w.layout.Spec }

// Tick is the last one closed.
func (w *Window) Tick() Tick { return w.tick }

// Add counts amount toward one of the values of a Sum or a Ratio.
func (w *Window) Add(value int, amount uint64) {
	w.open.used = true
	w.open.cells[value] = w.open.cells[value].Add(precision.Exactly(amount))
}

// AddKey counts amount toward a key of a Keyed metric. It does not keep the slice.
func (w *Window) AddKey(key []byte, amount uint64) {
	w.Add(0, amount)
	w.keys.open.Add(key, amount)
}

// Observe counts a sample of a Min, a Max or a Distribution.
func (w *Window) Observe(sample uint64) {
	if w.layout.Kind != Distribution {
		w.open.used = true
		w.layout.combine(w.open.cells, []precision.Range{precision.Exactly(1), precision.Exactly(sample)})
		return
	}
	w.Add(samplesCell, 1)
	w.open.samples.Add(sample)
	if below, _ := slices.BinarySearch(w.layout.edges, sample); below > 0 {
		w.Add(firstEdgeCell+below-1, 1)
	}
}

// Note adds to what the site could not see in the open tick.
func (w *Window) Note(c Caveats) {
	w.open.used = w.open.used || c != Caveats{}
	w.open.caveats.add(c)
}

// Unknown says that the site cannot know one value in the open tick. While the
// window holds that tick, a Sum leaves the value absent, and other kinds the site.
func (w *Window) Unknown(value int) { w.Note(Caveats{Unknown: 1 << value}) }

// Resume says that the site could not see until the given second. It is warming
// again until the window lies wholly after that.
func (w *Window) Resume(since Tick) { w.since = max(w.since, since) }

// Lose says that the open tick lacks an unknown amount of input. The site is missing
// for as long as the window holds that tick.
func (w *Window) Lose() { w.open.used, w.open.lost = true, true }

// Backdate says that some of the open tick's input belongs to an earlier second, the
// one that ends at own. The site is missing while the window holds the tick without that second.
func (w *Window) Backdate(own Tick) {
	w.open.used, w.open.backdated = true, min(cmp.Or(w.open.backdated, own), own)
}

// Abstain keeps the site out of the open tick's coverage: it does not know.
func (w *Window) Abstain() { w.open.abstained = true }

// Empty reports whether the window holds no input, open or closed.
func (w *Window) Empty() bool {
	return !w.open.used && len(w.closed) == 0 && len(w.losses) == 0 && !slices.ContainsFunc(w.elsewhere[:], holdsInput)
}

// Close ends the open tick. Ticks rise, and may skip those without input.
func (w *Window) Close(tick Tick) {
	w.closeElsewhere(tick)
	w.tick, w.abstained, w.open.abstained = tick, w.open.abstained, false
	w.situation = w.present
	w.dormant, w.open.unjudged = w.dormant || w.open.unjudged, false
	span := w.layout.span()
	expired := 0
	for expired < len(w.closed) && w.closed[expired].tick <= tick-span {
		expired++
	}
	if w.keys != nil {
		w.keys.tick = tick
		w.open.keys = w.keys.slide(w.closed[:expired], func(b *bucket) keyTotals { return b.keys })
	}
	if w.variances != nil {
		w.open.variances = w.variances.slide(w.closed[:expired], func(b *bucket) keyTotals { return b.variances })
	}
	w.closed = slices.Delete(w.closed, 0, expired)
	if w.open.used {
		w.open.tick = tick
		w.closed = append(w.closed, w.open)
		w.open = bucket{cells: w.layout.blank(nil)}
	}

	w.cells, w.caveats = w.layout.blank(w.cells[:0]), Caveats{}
	for _, b := range w.closed {
		w.layout.combine(w.cells, b.cells)
		w.caveats.add(b.caveats)
		if b.lost || b.backdated != 0 && b.backdated <= tick-span {
			w.abstained = w.abstained || !w.dormant
		}
	}
	w.closeDoubts(tick - span)
	w.flows.close(tick - span)
	w.caveats.Sampled, w.caveats.Overlong = min(w.caveats.Sampled, 1), min(w.caveats.Overlong, 1)
	w.abstained = w.abstained || w.layout.Kind != Sum && w.caveats.Unknown != 0
	if w.dormant {
		w.caveats = Caveats{}
	}
	if w.dormant && tick-span < w.doubted || !w.dormant && !w.layout.Gauge && tick-span < w.since {
		w.caveats.Warming = 1
	}
	if w.layout.Kind == Distribution {
		w.finishDistribution()
	}
}

func (w *Window) finishDistribution() {
	for cell := len(w.cells) - 2; cell >= firstEdgeCell; cell-- {
		w.cells[cell] = w.cells[cell].Add(w.cells[cell+1])
	}
	var samples summary.Histogram
	for i := range w.closed {
		samples.Merge(&w.closed[i].samples)
	}
	kept := samples.All()
	if w.layout.Trim > 0 {
		kept = samples.Trimmed(w.layout.Trim)
	}
	w.cells[keptCell], w.cells[keptSumCell] = precision.Exactly(kept.Count), precision.Exactly(kept.Sum)
}
