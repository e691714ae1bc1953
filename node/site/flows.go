package site

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/site/flow"
)

// sampledFlows is the sample by which other nodes find what traffic this site shares.
// The zero value samples nothing.
type sampledFlows struct {
	sampler *overlap.Sampler
	window  aggregate.Tick // of the metric that carries it
	hasher  overlap.Hasher
	key     uint64
	// rekeyed is the last second whose flows may have had another key. Those match no other site's.
	rekeyed aggregate.Tick
	// stamp names the rules of ownership, and restamped is the last second under other ones.
	stamp     uint64
	restamped aggregate.Tick
}

// newSampledFlows takes a sample only if one of the site's metrics will carry it.
func newSampledFlows(config Config) sampledFlows {
	f := sampledFlows{key: config.FlowKey, hasher: overlap.NewHasher(config.FlowKey)}
	if i := slices.IndexFunc(config.Metrics, carriesFlows); i >= 0 {
		f.sampler = overlap.NewSampler(config.Name, config.Metrics[i].Window)
		f.window = aggregate.Tick(config.Metrics[i].Window / time.Second)
	}
	return f
}

func carriesFlows(m *metric.Metric) bool { return m.CarriesFlows }

// SetFlowKey replaces Config.FlowKey.
func (s *Site) SetFlowKey(key uint64) {
	if f := &s.windows.flows; key != f.key {
		f.key, f.hasher, f.rekeyed = key, overlap.NewHasher(key^f.stamp), s.tick+1
	}
}

// follow gives all flows new fingerprints after a tick, if the rules of ownership change there.
// Otherwise a flow that passes to another owner would seem to be seen twice.
func (f *sampledFlows) follow(stamp uint64, tick aggregate.Tick) {
	if stamp != f.stamp {
		f.stamp, f.hasher, f.restamped = stamp, overlap.NewHasher(f.key^stamp), tick
	}
}

// take adds the traffic of the flow at hand that the site counts for its zones.
func (f *sampledFlows) take(d *flow.Delta, p *paths) {
	if f.sampler == nil {
		return
	}
	if !overlap.Routable(p.up.Src.Addr(), p.up.Dst.Addr()) {
		f.sampler.Skip(d.Up.Bytes + d.Down.Bytes)
		return
	}
	up, down := f.hasher.Flow(p.up.Src, p.up.Dst, p.up.Protocol)
	f.sampler.Add(up, d.Up.Bytes)
	f.sampler.Add(down, d.Down.Bytes)
}

// close ends a second, before the windows do.
func (f *sampledFlows) close(tick aggregate.Tick, open []measured) {
	if f.sampler == nil {
		return
	}
	// Overlap that new rules have ended need not outlast a short window.
	if f.restamped != 0 && tick >= f.restamped+f.window {
		f.sampler.Forget(int64(f.restamped))
	}
	sample := f.sampler.Close(int64(tick))
	if f.rekeyed != 0 && tick-f.rekeyed < aggregate.Tick(sample.Seconds) {
		sample.Seconds = 0
	}
	for _, m := range open {
		if m.Traffic {
			m.window.SetFlows(tick, sample)
		}
	}
}
