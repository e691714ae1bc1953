// Package feed turns a site's frames into the windows of its metrics.
//
// A Site is a plain value, driven by frames and the ends of seconds. An Input
// supplies the frames, from a capture, interfaces or flow exports, and Play
// paces them by the wall clock and spreads them over cores.
package feed

import (
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/capture"
	"github.com/treeline-net/treeline/node/congestion"
	"github.com/treeline-net/treeline/node/flow"
	"github.com/treeline-net/treeline/node/meter"
)

// Config describes what a site measures.
type Config struct {
	Site           dht.Site
	Specs          []aggregate.Spec
	Window         time.Duration // of the congestion signs
	KeepDuplicates bool
	// Since is the second from which the site has seen all its traffic.
	Since     aggregate.Tick
	Baselines congestion.Baselines // from an earlier run, if any
}

// A Site hands the delta of each flow that changed to every metric, so a metric
// costs nothing per packet.
type Site struct {
	*meter.Meter
	sight
	config  Config
	shards  *shards // nil unless they take the frames in place of the Meter
	windows []*aggregate.Window
	closed  int64  // the end of the last second
	late    uint64 // frames, as of then

	sums    []sum
	keyed   []keyed
	samples []*aggregate.Window
	gauges  []*aggregate.Window
	key     []byte
}

type sum struct {
	window *aggregate.Window
	value  int
	of     func(*flow.Delta) uint64
}

type keyed struct {
	window *aggregate.Window
	kind   aggregate.KeyKind
	of     func(flow.Counts) uint64
}

// The values that a spec can name: those of one direction of a flow, and those
// of a whole flow. Besides them there are "rtt" and the site's "severity".
var (
	directedValues = map[string]func(flow.Counts) uint64{
		"bytes":   func(c flow.Counts) uint64 { return c.Bytes },
		"packets": func(c flow.Counts) uint64 { return c.Packets },
	}
	flowValues = map[string]func(*flow.Delta) uint64{
		"bytes":      func(d *flow.Delta) uint64 { return d.Up.Bytes + d.Down.Bytes },
		"packets":    func(d *flow.Delta) uint64 { return d.Up.Packets + d.Down.Packets },
		"sessions":   func(d *flow.Delta) uint64 { return uint64(d.Opened) },
		"ended":      func(d *flow.Delta) uint64 { return uint64(d.Ended) },
		"unanswered": func(d *flow.Delta) uint64 { return uint64(d.Unanswered) },
		"sent":       func(d *flow.Delta) uint64 { return uint64(d.Sent) },
		"resent":     func(d *flow.Delta) uint64 { return uint64(d.Resent) },
	}
)

// NewSite returns a site with empty windows, or says which spec it cannot feed.
func NewSite(config Config) (*Site, error) {
	s := &Site{config: config}
	for _, spec := range config.Specs {
		if err := spec.Validate(); err != nil {
			return nil, err
		}
		w := aggregate.NewWindow(spec, config.Since)
		s.windows = append(s.windows, w)
		for i, value := range spec.Values {
			if !s.connect(w, i, value) {
				return nil, fmt.Errorf("metric %q: a site has no value %q for this kind of metric", spec.Name, value)
			}
		}
	}
	s.Meter = meter.New(meter.Config{
		Window: config.Window, KeepDuplicates: config.KeepDuplicates, Baselines: config.Baselines, OnDelta: s.take,
	})
	return s, nil
}

func (s *Site) connect(w *aggregate.Window, index int, value string) bool {
	switch spec := w.Spec(); {
	case spec.Key == aggregate.BySite:
		s.gauges = append(s.gauges, w)
		return value == "severity"
	case spec.Kind == aggregate.Keyed:
		s.keyed = append(s.keyed, keyed{w, spec.Key, directedValues[value]})
		return directedValues[value] != nil
	case spec.Kind == aggregate.Sum || spec.Kind == aggregate.Ratio:
		s.sums = append(s.sums, sum{w, index, flowValues[value]})
		return flowValues[value] != nil
	}
	s.samples = append(s.samples, w)
	return value == "rtt"
}

// spread starts shards, which run until stop is called.
func (s *Site) spread(count int) (stop func()) {
	s.shards = startShards(count, meter.Config{Window: s.config.Window, KeepDuplicates: s.config.KeepDuplicates}, func(d *flow.Delta) {
		s.Judge(d)
		s.take(d)
	})
	return s.shards.stop
}

// Add counts a frame in the open second, even if it is stamped earlier.
func (s *Site) Add(f *capture.Frame) {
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
	for _, sum := range s.sums {
		if amount := sum.of(d); amount > 0 {
			sum.window.Add(sum.value, amount)
		}
	}
	if d.HasRTT {
		for _, w := range s.samples {
			w.Observe(uint64(max(d.RTT, 0)))
		}
	}
	path := aggregate.Path{Src: d.Client, Dst: d.Server, Protocol: d.Protocol, ServicePort: d.Server.Port()}
	s.takeDirection(&path, d.Up)
	path.Src, path.Dst = path.Dst, path.Src
	s.takeDirection(&path, d.Down)
}

func (s *Site) takeDirection(path *aggregate.Path, counts flow.Counts) {
	if counts == (flow.Counts{}) {
		return
	}
	for _, k := range s.keyed {
		s.key = k.kind.Append(s.key[:0], path)
		k.window.AddKey(s.key, k.of(counts))
	}
}

// Blind takes the site out of all coverage for the open second. It cannot see,
// and zeros would pass for a quiet network.
func (s *Site) Blind() { s.blind = true }

// Tick ends the open second, and returns the windows that closed a tick with it.
func (s *Site) Tick(tick aggregate.Tick) []*aggregate.Window {
	if s.closed = tick.Time().UnixNano(); s.shards != nil {
		s.shards.close(s.closed)
	}
	s.Close(s.closed)
	late := s.Stats().Late
	s.unseen.Late, s.late = s.unseen.Late+late-s.late, late
	defer s.nextSecond()
	var closed []*aggregate.Window
	for _, w := range s.windows {
		s.qualify(w, tick)
		if !w.Spec().Due(tick) {
			continue
		}
		if slices.Contains(s.gauges, w) {
			s.gauge(w)
		}
		w.Close(tick)
		closed = append(closed, w)
	}
	return closed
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
	return s.Idle() && !slices.ContainsFunc(s.windows, func(w *aggregate.Window) bool { return !w.Empty() })
}
