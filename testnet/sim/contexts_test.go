package sim

import (
	"cmp"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// BenchmarkContexts counts what the backbone's top_dst costs when it is fine always,
// and when it is fine only at the sites that are congested.
func BenchmarkContexts(b *testing.B) {
	inContext := func(s *aggregate.Spec) {
		s.Contexts = []aggregate.Context{{Name: "congested", Tolerance: s.Tolerance, Threshold: s.Threshold}}
		s.Tolerance, s.Threshold = precision.Tolerance{Share: 0.001, Relative: 0.1}, 0.01
	}
	onlyIn := func(s *aggregate.Spec) { s.OnlyIn = []string{"congested"} }
	for _, c := range []struct {
		name      string
		change    func(*aggregate.Spec)
		congested dht.Vertex
	}{
		{"always_fine", func(*aggregate.Spec) {}, "nowhere"},
		{"in_context/calm", inContext, "nowhere"},
		{"in_context/site", inContext, "z2/s02"},
		{"in_context/zone", inContext, "z2"},
		{"in_context/all", inContext, dht.Root},
		{"only_in/calm", onlyIn, "nowhere"},
		{"only_in/site", onlyIn, "z2/s02"},
		{"only_in/zone", onlyIn, "z2"},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				s, err := scenario.Load("backbone")
				if err != nil {
					b.Fatal(err)
				}
				c.change(&s.Specs()[0])
				cluster := runCongested(b, s, c.congested)
				quality, cost, seconds := cluster.audit.finish(), cluster.Cost(), float64((s.Duration - s.Window).Seconds())
				if quality.Violations > 0 {
					b.Fatal(quality.FirstViolation)
				}
				b.ReportMetric(float64(cost.Bytes)/seconds, "sent-B/s")
				b.ReportMetric(float64(cost.Updates)/seconds, "updates/s")
				b.ReportMetric(*cmp.Or(quality.WithinTolerance, new(0.0)), "within")
			}
		})
	}
}

func runCongested(b *testing.B, s *scenario.Scenario, congested dht.Vertex) *cluster {
	source, err := s.Source(1)
	if err != nil {
		b.Fatal(err)
	}
	defer source.Close()
	history, seconds := workload.NewHistory(source, s.Window.Seconds()+int(3*lastWait/time.Second)), s.Duration.Seconds()
	c := newCluster(s, precision.Tuned{}, history, nil, 1)
	for _, m := range c.machines {
		if congested.MayHold(m.site) {
			m.contexts = []string{"congested"}
			for _, w := range m.node.windows {
				w.SetContexts(workload.Tick(0), m.contexts)
			}
		}
	}
	for second := 1; second <= seconds; second++ {
		if err := cmp.Or(history.Extend(min(second+1, seconds)), c.Advance(second)); err != nil {
			b.Fatal(err)
		}
	}
	return c
}
