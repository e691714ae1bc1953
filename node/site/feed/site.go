// Package feed turns a site's frames into the windows of its metrics.
//
// A Site is a plain value, driven by frames and the ends of seconds. An Input
// supplies the frames, from a capture, interfaces or flow exports, and Play
// paces them by the wall clock and spreads them over cores.
package feed

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/meter"
	"github.com/treeline-net/treeline/node/site/packet"
)

// Config describes what a site measures. Its last four fields may be nil.
type Config struct {
	Site           dht.Site
	Specs          []aggregate.Spec
	Window         time.Duration // of the congestion signs
	KeepDuplicates bool
	MaxFlows       int // 0 is flow.DefaultLimit
	// Since is the second from which the site has seen all its traffic.
	Since     aggregate.Tick
	Baselines congestion.Baselines // from an earlier run, if any

	// Metrics takes the place of Specs, and is asked again at each tick.
	Metrics func() []*metric.Metric
	// Owns picks the traffic that metrics count. Congestion is judged on all of it.
	Owns    *metric.Predicate
	Records *Records
	// Ends sees each TCP session whose end is known. Shards call it at the same time.
	Ends flow.Ends
}

// A Site hands the delta of each flow that changed to every metric, so a metric
// costs nothing per packet.
type Site struct {
	*meter.Meter
	sight
	config Config
	shards *shards // nil unless they take the frames in place of the Meter
	closed int64   // the end of the last second
	// As of then: frames, flows, and whether that second told of every session that ended in it.
	late, evicted uint64
	everyEnd      bool
	saw           bool // that second's traffic

	metrics  []*metric.Metric
	contexts []string
	unsure   []string // contexts
	derived  map[uint64]metric.Derived
	fed      []fed
	all      taps    // of the metrics with no predicate
	filtered []*taps // one for each of the others

	// These describe the delta at hand.
	paths         paths
	owned, picked flow.Delta
}

// NewSite returns a site with empty windows, or says which spec it cannot feed.
func NewSite(config Config) (*Site, error) {
	s := &Site{config: config}
	metrics := metric.Plain(config.Specs)
	if config.Metrics != nil {
		metrics = config.Metrics()
	}
	if err := s.setMetrics(metrics, config.Since); err != nil {
		return nil, err
	}
	s.Meter = meter.New(meter.Config{
		Window: config.Window, KeepDuplicates: config.KeepDuplicates, MaxFlows: config.MaxFlows, Baselines: config.Baselines,
		OnDelta: s.take, Ends: config.Ends,
	})
	return s, nil
}

// spread starts shards, which run until stop is called.
func (s *Site) spread(count int) (stop func()) {
	config := meter.Config{Window: s.config.Window, KeepDuplicates: s.config.KeepDuplicates, Ends: s.config.Ends}
	s.shards = startShards(count, config, func(d *flow.Delta) {
		s.Judge(d)
		s.take(d)
	})
	return s.shards.stop
}

// Add counts a frame in the open second, even if it is stamped earlier.
func (s *Site) Add(f *packet.Frame) {
	if s.shards != nil {
		s.shards.add(f)
	} else {
		s.Meter.Add(f)
	}
}

// Stats returns the counts so far or, with shards, as of the last tick.
func (s *Site) Stats() meter.Stats {
	if s.shards != nil {
		return s.shards.stats
	}
	return s.Meter.Stats()
}

func (s *Site) take(d *flow.Delta) {
	s.paths.set(d)
	if s.config.Owns != nil {
		if !s.paths.narrow(&s.owned, d, s.config.Owns) {
			return
		}
		d = &s.owned
	}
	s.all.take(d, &s.paths)
	for _, t := range s.filtered {
		if s.paths.narrow(&s.picked, d, t.where) {
			t.take(&s.picked, &s.paths)
		}
	}
}

// Blind takes the site out of all coverage for the open second. It cannot see,
// and zeros would pass for a quiet network.
func (s *Site) Blind() { s.blind = true }

// Tick ends the open second, and returns the windows that closed a tick with it.
func (s *Site) Tick(tick aggregate.Tick) []*aggregate.Window {
	follows := s.closed == (tick - 1).Time().UnixNano()
	s.closed = tick.Time().UnixNano()
	s.blind = s.blind || tick <= max(s.lostThrough, s.blindThrough)
	if s.blind {
		s.missed()
	}
	if s.shards != nil {
		s.shards.close(s.closed)
	}
	if s.ended {
		s.Stop(s.closed)
	} else {
		s.Close(s.closed)
	}
	s.saw = !s.blind && !s.ended && s.backdated == 0
	stats := s.Stats()
	s.unseen.Late, s.late = s.unseen.Late+stats.Late-s.late, stats.Late
	s.everyEnd, s.evicted = !s.exported && stats.Evicted == s.evicted, stats.Evicted
	defer s.nextSecond()
	s.followMetrics(tick)
	if s.config.Records != nil {
		s.takeRecords(tick)
	}
	s.followContexts(tick, follows)
	var closed []*aggregate.Window
	for _, f := range s.fed {
		if f.Derived {
			s.takeDerived(f, tick, follows)
		} else if !f.Recorded {
			s.qualify(f.window, tick)
		}
		if !f.Due(tick) {
			continue
		}
		if f.Unable || f.NeedsVLAN && s.exported {
			f.window.Abstain()
		} else if f.Key == aggregate.BySite {
			s.gauge(f.window)
		}
		f.window.Close(tick)
		closed = append(closed, f.window)
	}
	s.derived = nil
	return closed
}

// missed tells the flow tables that the second which is closing lacks frames.
func (s *Site) missed() {
	s.Missed(s.closed)
	if s.shards != nil {
		for _, one := range s.shards.all {
			one.filling.missed = s.closed
		}
	}
}

// Saw reports whether the site could see the traffic of the last second.
func (s *Site) Saw() bool { return s.saw }

// SawEveryEnd is false after a second in which flows were evicted, and for flow
// exports, which tell nothing of sessions.
func (s *Site) SawEveryEnd() bool { return s.everyEnd }

// followMetrics runs between two seconds, when no flow holds anything back.
func (s *Site) followMetrics(tick aggregate.Tick) {
	if s.config.Metrics == nil {
		return
	}
	if metrics := s.config.Metrics(); !slices.Equal(metrics, s.metrics) {
		_ = s.setMetrics(metrics, max(tick, s.config.Since)) // the site is missing from one that it cannot feed
	}
}

// Window returns the window of the spec with this hash, or nil.
func (s *Site) Window(spec uint64) *aggregate.Window {
	if i := slices.IndexFunc(s.fed, func(f fed) bool { return f.hash == spec }); i >= 0 {
		return s.fed[i].window
	}
	return nil
}

func (s *Site) gauge(w *aggregate.Window) {
	switch s.Congestion().State {
	case congestion.NoData, congestion.Learning:
		w.Abstain()
	case congestion.Warning:
		w.AddKey([]byte(s.config.Site), 1)
	case congestion.Congested:
		w.AddKey([]byte(s.config.Site), 2)
	}
}

// Drained reports whether every window is empty, so that no answer can change
// before the next frame or timer.
func (s *Site) Drained() bool {
	return s.Idle() && !slices.ContainsFunc(s.fed, func(f fed) bool { return !f.window.Empty() })
}
