package site

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flow"
)

// windows are a site's metrics, and the ways by which their input reaches them.
type windows struct {
	owns    *field.Predicate
	metrics []*metric.Metric // as they were given
	open    []measured       // those that the site can measure

	all      counters    // of the metrics with no predicate
	filtered []*counters // one for each of the others

	// These are from the rules' last tick. Contexts are in lower case.
	contexts, unsure []string
	derived          map[uint64]metric.Derived // by the hash of the spec

	// These describe the delta at hand.
	paths         paths
	owned, picked flow.Delta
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
	ws.metrics, ws.open, ws.all, ws.filtered = metrics, nil, counters{}, nil
	var faults error
	for _, m := range metrics {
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
		if err := ws.connect(next); err != nil {
			faults = cmp.Or(faults, err)
			continue
		}
		ws.open = append(ws.open, next)
	}
	return faults
}

func (ws *windows) connect(m measured) error {
	if m.Recorded || m.Unable || !m.window.Running() {
		return nil
	}
	to := &ws.all
	if m.Where != nil {
		to = &counters{where: m.Where, filtered: m.window}
		ws.filtered = append(ws.filtered, to)
	}
	for i, value := range m.Values {
		connected := to.connect(m, i, value)
		if !connected {
			return fmt.Errorf("metric %q: a site has no value %q for this kind of metric", m.Name, value)
		}
	}
	return nil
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

func (ws *windows) take(d *flow.Delta) {
	ws.paths.set(d)
	if ws.owns != nil {
		owned := ws.paths.narrow(&ws.owned, d, ws.owns)
		if !owned {
			return
		}
		d = &ws.owned
	}
	ws.all.take(d, &ws.paths)
	for _, c := range ws.filtered {
		picked := ws.paths.narrow(&ws.picked, d, c.where)
		if picked {
			c.take(&ws.picked, &ws.paths)
		}
		if ws.paths.unsure {
			c.filtered.Lose()
		}
	}
}

// close tells each window what the second lacks, and returns those that are due, closed.
func (ws *windows) close(second *second, sight *sight, name dht.Site) (closed []*aggregate.Window) {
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
		} else if m.Key == aggregate.BySite {
			addSeverity(m.window, name, second.congestion.State)
		}
		m.window.Close(second.tick)
		closed = append(closed, m.window)
	}
	ws.derived = nil
	return closed
}

func addSeverity(w *aggregate.Window, name dht.Site, state congestion.State) {
	switch state {
	case congestion.NoData, congestion.Learning:
		w.Abstain()
	case congestion.Warning:
		w.AddKey([]byte(name), 1)
	case congestion.Congested:
		w.AddKey([]byte(name), 2)
	}
}
