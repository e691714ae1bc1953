package aggregate

import (
	"math"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// sampling is how one cell of a tick was sampled.
type sampling struct {
	variance float64
	weight   uint64
}

// A Loss bounds what a site miscounted of one value, in the seconds from the
// open one to the one that ends at Through.
type Loss struct {
	Value   int
	Through Tick
	// Lost may have passed uncounted, and Spurious may have been counted falsely.
	// Any one key may have had all of it.
	Lost, Spurious uint64
	// Estimated says that the bounds hold only with precision.Confidence.
	Estimated bool
	// Unseen passed uncounted too. A window bounds all its estimates together.
	Unseen precision.Estimate
}

// Sample says that the open tick's input of a value is sampled, and the most that one
// sample can stand for. A tick in which no sample happens to come needs it too.
func (w *Window) Sample(value int, weight uint64) {
	s := w.openSampling(value)
	s.weight = max(s.weight, weight)
}

// AddVariance goes with Add for an amount that is scaled up from samples.
func (w *Window) AddVariance(value int, variance float64) { w.openSampling(value).variance += variance }

// AddKeyVariance goes with AddKey in the same way. It does not keep the slice.
func (w *Window) AddKeyVariance(key []byte, variance float64) {
	if variance == 0 {
		return
	}
	w.AddVariance(0, variance)
	if w.variances == nil {
		w.variances = newKeyVariances(w.layout, variance)
	}
	w.variances.add(key, variance)
}

func (w *Window) openSampling(value int) *sampling {
	w.open.used = true
	if w.open.sampling == nil {
		w.open.sampling = make([]sampling, w.layout.cells)
	}
	return &w.open.sampling[value]
}

// Miss widens each window that holds a second of the loss. A sample that was lost could
// have been of any size, so the site is missing from a Min, a Max or a Distribution instead.
func (w *Window) Miss(loss Loss) {
	if loss.Lost == 0 && loss.Spurious == 0 && loss.Unseen == (precision.Estimate{}) {
		return
	}
	// It lasts as long as the bucket of its last second.
	every := ticks(w.layout.Every)
	loss.Through = (max(loss.Through, w.tick+1) + every - 1) / every * every
	w.losses = append(w.losses, loss)
}

// closeDoubts works out those of the window that begins at start.
func (w *Window) closeDoubts(start Tick) {
	w.doubts = nil
	w.losses = slices.DeleteFunc(w.losses, func(loss Loss) bool { return loss.Through <= start })
	sampled := slices.ContainsFunc(w.closed, func(b bucket) bool { return b.sampling != nil })
	if !sampled {
		w.variances = nil
	}
	if !sampled && len(w.losses) == 0 {
		return
	}
	if kind := w.layout.Kind; kind == Min || kind == Max || kind == Distribution {
		w.abstained = w.abstained || !w.dormant
		return
	}
	tallies := make([]precision.Tally, len(w.cells))
	for cell, counted := range w.cells {
		tallies[cell].Add(counted, precision.Doubt{})
	}
	for i := range w.closed {
		for cell, s := range w.closed[i].sampling {
			tallies[cell].Variance += s.variance
			tallies[cell].Weight = max(tallies[cell].Weight, s.weight)
		}
	}
	unseen := make([]precision.Estimate, len(w.cells))
	for _, loss := range w.losses {
		unseen[loss.Value] = unseen[loss.Value].Add(loss.Unseen)
		tallies[loss.Value].Add(precision.Range{}, precision.Doubt{Lost: loss.Lost, Spurious: loss.Spurious})
		if loss.Estimated || loss.Unseen != (precision.Estimate{}) {
			w.caveats.Estimated = 1
		}
	}
	for i := range tallies {
		tallies[i].Lost = precision.Sum(tallies[i].Lost, unseen[i].Most())
		w.doubts = append(w.doubts, tallies[i].Doubt())
	}
	if w.variances != nil {
		w.variances.total = tallies[0].Variance
	}
}

// keyVariances adds up variances by key, in bounded memory, as a keyWindow does amounts.
// What it forgets or rounds only raises them.
type keyVariances struct {
	*keyWindow
	unit  float64 // the variance that counts as 1
	total float64 // in the window that has closed
}

// The first variance is this many units, which leaves room for far smaller and far greater ones.
const firstVariance = 1 << 20

func newKeyVariances(l *layout, first float64) *keyVariances {
	return &keyVariances{keyWindow: newKeyWindow(l), unit: first / firstVariance}
}

func (v *keyVariances) add(key []byte, variance float64) {
	v.open.Add(key, precision.Ceil(variance/v.unit))
}

// doubtsOf gives the keys' own doubts. It gives none if v is nil, or if its sums may have wrapped.
func (v *keyVariances) doubtsOf(keys keyList) map[string]KeyDoubt {
	if v == nil || v.total/v.unit > math.MaxInt64 {
		return nil
	}
	doubts := make(map[string]KeyDoubt, len(keys))
	for i, units := range v.lookUp(keys) {
		if k := keys[i]; k.Hi > 0 {
			doubts[k.text] = KeyDoubt{Key: k.text, Spread: float64(units.Hi) * v.unit / float64(k.Hi)}
		}
	}
	return doubts
}
