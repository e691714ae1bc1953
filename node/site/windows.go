package site

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// windows are a site's metrics, and the ways by which their input reaches them.
type windows struct {
	metrics []*metric.Metric // as they were given
	open    []measured       // those that the site can measure

	owned     routes                    // for the site's own traffic
	elsewhere [dht.MaxNameDepth]*routes // for what it leaves to others, by flow.Left from 1
	flows     sampledFlows              // of its own traffic

	floods *aggregate.Window // that of the metric of floods, or nil

	mask       mask.Mask // hides all that any metric's does
	undirected bool      // no site serves anything

	// These are from the rules' last tick. Contexts are in lower case.
	contexts, unsure []string
	derived          map[uint64]metric.Derived // by the hash of the spec

	// These describe the delta at hand.
	paths, masked paths
	maskedRoutes  [2]flowkey.Route
	half          flow.Delta
}

// A measured metric has a window at this site.
type measured struct {
	*metric.Metric
	hash   uint64
	window *aggregate.Window
}

// follow leaves the site missing from a metric that it cannot measure.
func (ws *windows) follow(metrics []*metric.Metric, since aggregate.Tick) {
	if !slices.Equal(metrics, ws.metrics) {
		_ = ws.set(metrics, since)
	}
}

// set keeps the windows whose cells still mean the same. The others start
// empty, having seen all traffic from since.
func (ws *windows) set(metrics []*metric.Metric, since aggregate.Tick) error {
	before := ws.open
	ws.metrics, ws.open, ws.owned = metrics, nil, routes{}
	clear(ws.elsewhere[:])
	ws.mask, ws.floods = mask.None, nil
	var faults error
	for _, m := range metrics {
		ws.mask = ws.mask.Join(m.Mask)
		if err := m.Validate(); err != nil {
			faults = cmp.Or(faults, err)
			continue
		}
		next := measured{Metric: m, hash: m.Hash()}
		i := slices.IndexFunc(before, func(old measured) bool { return old.hash == next.hash && old.Unable == m.Unable })
		if i >= 0 {
			next.window = before[i].window
			*next.window.Spec() = m.Spec
			before = slices.Delete(before, i, i+1)
		} else {
			next.window = aggregate.NewWindow(m.Spec, since)
		}
		next.window.Suspend(since, ws.undirected && m.Key == flowkey.ByDirection)
		if err := ws.connect(next); err != nil {
			faults = cmp.Or(faults, err)
			continue
		}
		ws.open = append(ws.open, next)
		if floodkey.Keys(&m.Spec) && m.Mask != mask.All { // which leaves no target to name
			ws.floods = next.window
		}
	}
	return faults
}

func (ws *windows) connect(m measured) error {
	if !m.window.Running() {
		return nil
	}
	return ws.owned.connect(m, m.window)
}

func (ws *windows) find(spec uint64) *measured {
	if i := slices.IndexFunc(ws.open, func(m measured) bool { return m.hash == spec }); i >= 0 {
		return &ws.open[i]
	}
	return nil
}

func (ws *windows) empty() bool {
	return !slices.ContainsFunc(ws.open, func(m measured) bool { return !m.window.Empty() })
}

// close tells each window what the second lacks, and returns those that are due, closed.
// Those that list states get their keys from fill.
func (ws *windows) close(second *second, sight *sight, fill func(*aggregate.Window)) (closed []*aggregate.Window) {
	ws.flows.close(second.tick, ws.open)
	for _, m := range ws.open {
		if m.Derived {
			ws.addDerived(m, second)
		} else if !m.Recorded {
			sight.qualify(m.window, second.tick)
		}
		if !m.Due(second.tick) {
			continue
		}
		if m.Unable || m.NeedsVLAN && sight.exported {
			m.window.Abstain()
		} else if m.ListsStates() {
			fill(m.window)
		}
		m.window.Close(second.tick)
		closed = append(closed, m.window)
	}
	ws.derived = nil
	return closed
}
