package aggregate

import (
	"errors"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// Read gives the tick that the window has just closed as a snapshot with no
// padding, for a query that goes to the sites instead of to the tree. Of a keyed
// metric it lists the given keys, and those that are heavy at this site.
func (w *Window) Read(site dht.Site, keys []string) Report {
	up := w.reading(site, keys)
	if w.layout.Traffic && len(up.promised.coverage) > 0 {
		up.promised.flows = w.flows.whole()
	}
	r := up.snapshot(w.layout)
	r.Edge, r.Tick = Edge{w.layout.tree, site.Vertex(), dht.Root}, w.tick
	return r
}

// reading is an uplink that promises just what the window holds.
func (w *Window) reading(site dht.Site, keys []string) *uplink {
	up := newUplink(w.layout)
	up.allowance, up.focus = precision.Allowance{Coarse: w.layout.Threshold}, w.layout.focusOn(keys)
	reading := newState(w.layout)
	reading.read(w.layout, w, site, &up)
	up.promised = reading
	return &up
}

// Answer is the site's own for the tick that the window has just closed, with no padding.
func (w *Window) Answer(site dht.Site) *Answer {
	return newAnswer(w.layout, site.Vertex(), w.tick, &w.reading(site, nil).promised, dht.Set{site})
}

// Whole reports whether the site knew the metric over all of the window that has just closed.
func (w *Window) Whole() bool { return !w.dormant && !w.Lacking() }

// Lacking reports whether the site ought to have known more of it. A dormant one ought not.
func (w *Window) Lacking() bool { return w.abstained || !w.dormant && w.caveats.Warming > 0 }

// Combine adds up what Read gave at the sites of a roster. A reading of another
// tick or spec leaves its site missing. If only is not empty, the answer lists
// just those keys, heavy or not.
func Combine(spec Spec, zone dht.Vertex, tick Tick, roster dht.Set, readings []Report, only []string) (*Answer, error) {
	l := newLayout(spec)
	var parts []*state
	for i := range readings {
		r := &readings[i]
		if r.Tick != tick || r.Spec != l.hash {
			continue
		}
		if err := checkReport(l, r); err != nil || !zone.MayHold(dht.Site(r.Child)) {
			return nil, errors.Join(errors.New("a site's reading is unsound"), err)
		}
		part := newState(l)
		part.apply(r)
		parts = append(parts, &part)
	}
	owned := newState(l)
	added := owned.addUp(l, parts)
	owned.judgeReadings(l, zone, added)
	owned.dropCounted(zone, func(dht.Vertex) dht.Set { return roster })
	a := newAnswer(l, zone, tick, &owned, roster)
	if len(only) == 0 || a.Sites == 0 || a.Floor == precision.Unbounded {
		return a, nil
	}
	sum := owned.seen(l)
	wanted, tolerance := setOf(only), l.aim(sum).Tolerance
	a.Top, a.Floor, a.WithinTolerance = nil, sum.trafficFloor(), true // the other keys do not matter
	for _, k := range wanted {
		r := sum.rangeOf(k.key)
		a.Top = append(a.Top, KeyRange{l.Key.Format(k.text), sum.trafficOf(listed{k.key, r})})
		a.WithinTolerance = a.WithinTolerance && tolerance.Allows(owned.rangeOf(k.key), sum.total(l))
	}
	for _, k := range sum.keys.minus(wanted) {
		a.Floor = max(a.Floor, sum.trafficOf(k).Hi)
	}
	slices.SortFunc(a.Top, heaviestFirst)
	a.WithinTolerance = a.distribute(l, sum, tolerance) && a.WithinTolerance
	return a, nil
}
