package workload

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flow"
)

// binRatio spaces the bins in which baselines send samples, as Treeline's edges are spaced.
const binRatio = 12.0 / 11

type captureSource struct {
	specs []aggregate.Spec
	taps  []*tap
	start time.Time // the second of the earliest packet

	hasher overlap.Hasher
	keys   map[string]Key
	names  []string

	// The second that is being made, at one site.
	open    Second
	tallies []Tally
	key     []byte
}

// A tap plays one capture through a site with no metrics.
type tap struct {
	name  dht.Site
	input *input.Input
	site  *site.Site
}

// NewCaptures returns a source for the built-in metrics that reads a capture for
// each site. The run starts with the earliest packet of any.
func NewCaptures(sites dht.Set, paths map[dht.Site]string, specs []aggregate.Spec) (Source, error) {
	s := &captureSource{
		specs: specs, hasher: overlap.NewHasher(0), keys: map[string]Key{}, tallies: make([]Tally, len(specs)),
	}
	for _, name := range sites {
		if err := s.addTap(name, paths[name]); err != nil {
			s.Close()
			return nil, err
		}
	}
	s.start = cmp.Or(s.start, Tick(0).Time())
	return s, nil
}

func (s *captureSource) addTap(name dht.Site, path string) (err error) {
	t := &tap{name: name}
	t.site, err = site.New(site.Config{Name: name, Window: s.specs[0].Window, OnDelta: s.take})
	if err != nil {
		return err
	}
	t.input, err = input.Open(path)
	if err != nil {
		return err
	}
	s.taps = append(s.taps, t)
	at, hasFrames := t.input.Peek()
	if first := time.Unix(0, at).Truncate(time.Second); hasFrames && (s.start.IsZero() || first.Before(s.start)) {
		s.start = first
	}
	return nil
}

func (s *captureSource) Name(key Key) string { return s.names[key] }

func (s *captureSource) Close() {
	for _, t := range s.taps {
		t.input.Close()
	}
}

func (s *captureSource) Next(second int) ([]Second, error) {
	var seconds []Second
	tick := aggregate.Tick(s.start.Unix()) + aggregate.Tick(second)
	for _, t := range s.taps {
		s.open = Second{Metrics: make([]Input, len(s.specs))}
		before := t.site.Stats().Begun
		for i := range s.specs {
			s.open.Metrics[i].Sums = make([]uint64, max(len(s.specs[i].Values), 2))
			s.tallies[i].Reset()
		}
		for complete := false; !complete; {
			complete = t.input.Fill(t.site, tick)
		}
		if _, err := t.input.Ended(); t.input.Failed() {
			return nil, err
		}
		t.site.Tick(tick)
		s.open.Flows = int(t.site.Stats().Begun - before)
		for i := range s.specs {
			in := &s.open.Metrics[i]
			if s.specs[i].Key == aggregate.BySite {
				s.gauge(t, i)
			}
			in.Keys = slices.Clone(s.tallies[i].Counts())
			if s.specs[i].Kind == aggregate.Keyed {
				in.Sums = in.Sums[:1]
			}
		}
		seconds = append(seconds, s.open)
	}
	return seconds, nil
}

func (s *captureSource) take(d *flow.Delta) {
	var up, down flowkey.Path
	d.Paths(&up, &down)
	if overlap.Routable(d.Client.Addr(), d.Server.Addr()) {
		forth, back := s.hasher.Flow(d.Client, d.Server, d.Protocol)
		s.open.Parts = append(s.open.Parts, Part{forth, d.Up.Bytes}, Part{back, d.Down.Bytes})
	}
	for i := range s.specs {
		switch spec, in := &s.specs[i], &s.open.Metrics[i]; {
		case spec.Key == aggregate.BySite:
		case spec.Kind == aggregate.Keyed:
			s.key = spec.Key.(flowkey.Kind).Append(s.key[:0], &up)
			s.count(i, d.Up.Bytes)
			s.key = spec.Key.(flowkey.Kind).Append(s.key[:0], &down)
			s.count(i, d.Down.Bytes)
		case spec.Kind != aggregate.Distribution:
			for value, name := range spec.Values {
				in.Sums[value] += site.Count(name, d)
			}
		case d.HasRTT:
			sample := uint64(max(d.RTT, 0))
			in.Samples = append(in.Samples, sample)
			in.Sums[1] += sample
			s.key = binary.AppendUvarint(s.key[:0], uint64(math.Log1p(float64(sample))/math.Log(binRatio)))
			s.count(i, 1)
		}
	}
}

func (s *captureSource) gauge(t *tap, metric int) {
	s.key = append(s.key[:0], t.name...)
	switch t.site.Congestion().State {
	case congestion.NoData, congestion.Learning, congestion.Unjudged:
		s.open.Metrics[metric].Abstain = true
	case congestion.Warning:
		s.count(metric, 1)
	case congestion.Congested:
		s.count(metric, 2)
	}
}

// count adds amount to a metric's total, and to s.key.
func (s *captureSource) count(metric int, amount uint64) {
	key, known := s.keys[string(s.key)]
	if !known {
		key = Key(len(s.names))
		s.names = append(s.names, string(s.key))
		s.keys[s.names[key]] = key
	}
	s.open.Metrics[metric].Sums[0] += amount
	s.tallies[metric].Add(key, amount)
}
