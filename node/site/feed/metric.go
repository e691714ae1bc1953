package feed

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
)

// A fed metric has a window at this site.
type fed struct {
	*metric.Metric
	hash   uint64
	window *aggregate.Window
}

// setMetrics keeps the windows whose cells still mean the same. The others start
// empty, having seen all traffic from since.
func (s *Site) setMetrics(metrics []*metric.Metric, since aggregate.Tick) error {
	before := s.fed
	s.metrics, s.fed, s.all, s.filtered = metrics, nil, taps{}, nil
	var faults error
	for _, m := range metrics {
		if err := m.Validate(); err != nil {
			faults = cmp.Or(faults, err)
			continue
		}
		f := fed{Metric: m, hash: m.Hash()}
		if i := slices.IndexFunc(before, func(old fed) bool { return old.hash == f.hash && old.Unable == m.Unable }); i >= 0 {
			f.window = before[i].window
			*f.window.Spec() = m.Spec
			before = slices.Delete(before, i, i+1)
		} else {
			f.window = aggregate.NewWindow(m.Spec, since)
		}
		if err := s.connect(f); err != nil {
			faults = cmp.Or(faults, err)
			continue
		}
		s.fed = append(s.fed, f)
	}
	return faults
}

func (s *Site) connect(f fed) error {
	if f.Recorded || f.Unable || !f.window.Running() {
		return nil
	}
	to := &s.all
	if f.Where != nil {
		to = &taps{where: f.Where}
		s.filtered = append(s.filtered, to)
	}
	for i, value := range f.Values {
		if !to.connect(f, i, value) {
			return fmt.Errorf("metric %q: a site has no value %q for this kind of metric", f.Name, value)
		}
	}
	return nil
}
