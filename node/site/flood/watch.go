package flood

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
)

// siteHold is the Hold of a site's own attacks, which its rules hear of.
const siteHold = 10 * time.Second

// A Watch is all that one site does about floods. It must be made by NewWatch.
type Watch struct {
	*Detector
	site    dht.Site
	tracker Tracker
	told    []netip.Prefix
	risen   bool // the last second listed something
	key     []byte

	memory *Memory
	stale  bool // the memory may have what the mask hides
}

// NewWatch returns one that goes on, at the given second, from a memory, which may be nil.
func NewWatch(site dht.Site, memory *Memory, since aggregate.Tick) *Watch {
	w := &Watch{Detector: NewDetector(), site: site, tracker: Tracker{Hold: siteHold}, memory: memory}
	w.resume(memory, since)
	return w
}

// Tell names the targets that are flooded over all sites. This one is flooded too while it has any of that.
func (w *Watch) Tell(targets []netip.Prefix) { w.told = targets }

// Follow is the Detector's. Another mask also applies to the open attacks, and to the memory.
func (w *Watch) Follow(settings *Settings, m mask.Mask, sites int) {
	masked := m != w.mask
	w.Detector.Follow(settings, m, sites)
	if masked {
		for _, a := range w.tracker.attacks {
			a.Target = w.mask.Cut(a.Target)
		}
		w.stale = true
	}
}

// Fill ends the open second, and puts what has risen in the metric's window, which is yet to close.
func (w *Watch) Fill(window *aggregate.Window, second Second) {
	second.Flooded = slices.Clone(w.told)
	for _, a := range w.tracker.attacks {
		if a.Raised != 0 || a.Strength >= 1 {
			second.Flooded = append(second.Flooded, a.Target)
		}
	}
	rises := w.Close(second)
	w.risen = len(rises) > 0
	for _, r := range rises {
		into := window
		if r.Left != 0 {
			into = window.Elsewhere(int(r.Left))
		}
		w.key = r.Append(w.key[:0])
		into.AddKey(w.key, r.Amount)
		// What is too small to move a range is not worth a doubt.
		if r.Variance >= max(1, math.Pow(strayShare*float64(r.Amount)/deviations/2, 2)) {
			into.AddKeyVariance(w.key, r.Variance)
			// No key's variance may pass its amount times the weight. A power of two seldom changes.
			window.Sample(0, 1<<int(math.Ceil(math.Log2(max(r.Variance/float64(r.Amount), 1)))))
		}
	}
}

// Track reads the window once it has closed, and gives the site's open attacks.
func (w *Watch) Track(window *aggregate.Window) []Attack {
	var rises []Flood
	sites := 0
	if window.Whole() {
		sites = 1
	}
	if w.risen {
		rises = w.withTold(window.Answer(w.site))
	}
	changed := w.tracker.step(window.Tick(), sites, rises)
	if len(changed) > 0 || w.stale || window.Tick()%rememberEvery == 0 {
		w.remember(window.Tick())
	}
	return w.tracker.Open()
}

// withTold gives the rises of an answer, with the site's parts of the cluster's floods as floods.
func (w *Watch) withTold(a *aggregate.Answer) []Flood {
	rises := Rises(a, w.settings)
	for _, target := range w.told {
		target = w.mask.Cut(target)
		part, has := At(a, target, w.settings)
		if has && !slices.ContainsFunc(rises, func(f Flood) bool { return f.Sure && isDrift(target, f.Target) }) {
			part.Sure = true
			rises = slices.DeleteFunc(rises, func(f Flood) bool { return !f.Sure && holds(target, f.Target) })
			rises = append(rises, part)
		}
	}
	return rises
}

// Idle reports whether seconds without traffic would change nothing.
func (w *Watch) Idle() bool { return len(w.tracker.attacks) == 0 && len(w.tally.last) == 0 }
