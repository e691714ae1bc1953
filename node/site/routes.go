package site

import (
	"fmt"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// routes lead deltas into one window of each metric.
type routes struct {
	all      counters    // of the metrics with no predicate
	filtered []*counters // one for each of the others
	picked   flow.Delta
}

// connect leads a metric's traffic into a window: its own, or one for what is counted elsewhere.
func (r *routes) connect(m measured, window *aggregate.Window) error {
	if m.Recorded || m.Unable || floodkey.Keys(&m.Spec) { // floods have a watch of their own
		return nil
	}
	to := &r.all
	if m.Where != nil {
		to = &counters{where: m.Where, filtered: m.window}
		r.filtered = append(r.filtered, to)
	}
	m.window = window
	for i, value := range m.Values {
		connected := to.connect(m, i, value)
		if !connected {
			return fmt.Errorf("metric %q: a site has no value %q for this kind of metric", m.Name, value)
		}
	}
	return nil
}

func (r *routes) take(d *flow.Delta, p *paths) {
	r.all.take(d, p)
	for _, c := range r.filtered {
		picked := p.narrow(&r.picked, d, c.where)
		if picked {
			c.take(&r.picked, p)
		}
		if p.unsure {
			c.filtered.Lose()
		}
	}
}

// take counts a delta that has been placed. Its halves may have different owners.
func (ws *windows) take(d *flow.Delta) {
	ws.paths.set(d)
	if d.UpLeft == d.DownLeft {
		ws.takeWhole(d, d.UpLeft)
		return
	}
	if d.HasUp() {
		keepHalves(&ws.half, d, true, false)
		ws.takeWhole(&ws.half, d.UpLeft)
	}
	if d.Down != (flow.Counts{}) {
		keepHalves(&ws.half, d, false, true)
		ws.takeWhole(&ws.half, d.DownLeft)
	}
}

func (ws *windows) takeWhole(d *flow.Delta, left flow.Left) {
	if left != 0 {
		ws.routesElsewhere(left).take(d, ws.shown())
		return
	}
	ws.flows.take(d, &ws.paths)
	ws.owned.take(d, ws.shown())
}

// shown is the paths at hand as metrics may see them, so no key, predicate or key file can get beneath
// the mask. Only ownership and the sample of overlap, which come before, need whole addresses.
func (ws *windows) shown() *paths {
	if ws.mask == mask.None {
		return &ws.paths
	}
	ws.masked = ws.paths
	ws.masked.up.Hide(ws.mask, &ws.maskedRoutes[0])
	ws.masked.down.Hide(ws.mask, &ws.maskedRoutes[1])
	return &ws.masked
}

// routesElsewhere makes them on first use, so that a site which owns all it sees pays nothing.
func (ws *windows) routesElsewhere(left flow.Left) *routes {
	if r := ws.elsewhere[left-1]; r != nil {
		return r
	}
	r := &routes{}
	for m := range ws.ofTraffic {
		if m.window.Running() {
			_ = r.connect(m, m.window.Elsewhere(int(left))) // as its own window was
		}
	}
	ws.elsewhere[left-1] = r
	return r
}
