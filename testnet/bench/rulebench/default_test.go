package rulebench

import (
	"bytes"
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// A calmSite is a node's packet path, from frames in memory to closed windows.
type calmSite struct {
	input   *input.Input
	site    *site.Site
	seconds float64
}

// newCalmSite takes no rules, or leaves some metrics out, for a baseline.
func newCalmSite(b *testing.B, pcap []byte, rules *catalog.Set, without ...string) *calmSite {
	metrics := metric.Plain(builtin.Specs(time.Minute))
	metrics = slices.DeleteFunc(metrics, func(m *metric.Metric) bool { return slices.Contains(without, m.Name) })
	s, err := site.New(site.Config{Name: "jp/a", Metrics: metrics, Window: time.Minute, Rules: rules})
	if err != nil {
		b.Fatal(err)
	}
	reader, err := capture.NewReader(bytes.NewReader(pcap), "calm")
	if err != nil {
		b.Fatal(err)
	}
	return &calmSite{input: input.New("calm", reader), site: s}
}

func (s *calmSite) play(b *testing.B, tick aggregate.Tick) {
	start := cpuSeconds()
	for filled := false; !filled; {
		filled = s.input.Fill(s.site, tick)
	}
	s.site.Tick(tick)
	s.seconds += cpuSeconds() - start
	for _, file := range s.site.Status().Rules {
		if !slices.Equal(file.Contexts, []string{"calm"}) {
			b.Fatalf("the site is %v", file.Contexts)
		}
	}
}

// defaultRules is what a new node runs.
func defaultRules(b *testing.B) *catalog.Set {
	s, err := store.Open(b.TempDir(), "jp/a")
	if err != nil {
		b.Fatal(err)
	}
	defer s.Close()
	book, err := ledger.Open(s)
	if err != nil {
		b.Fatal(err)
	}
	return catalog.New(book, slog.New(slog.DiscardHandler)).Current()
}

// BenchmarkDefaultRules gives the same five minutes to a site with the default rules
// and to one with none. They take turns at each second, so both meet the same noise.
func BenchmarkDefaultRules(b *testing.B) { compareInCalm(b, nil) }

// BenchmarkFloodWatch does so for a site that does not watch for floods.
func BenchmarkFloodWatch(b *testing.B) { compareInCalm(b, defaultRules(b), builtin.Floods) }

// compareInCalm is given the rules of the baseline, and the metrics that it lacks.
func compareInCalm(b *testing.B, rules *catalog.Set, lacking ...string) {
	const seconds = 300
	start := time.Date(2024, 8, 2, 10, 0, 0, 0, time.UTC)
	defaults := defaultRules(b)
	for _, flows := range []float64{100, 1000} {
		var pcap bytes.Buffer
		g := traffic.New(traffic.Config{Seed: 1, Start: start, Settings: traffic.Steady(traffic.Calm(flows)), History: time.Second})
		if err := g.WriteUntil(&pcap, start.Add(seconds*time.Second)); err != nil {
			b.Fatal(err)
		}
		b.Run(fmt.Sprintf("flows_per_s=%v", flows), func(b *testing.B) {
			var with, without, packets float64
			for b.Loop() {
				sites := []*calmSite{newCalmSite(b, pcap.Bytes(), rules, lacking...), newCalmSite(b, pcap.Bytes(), defaults)}
				for second := range seconds {
					for turn := range sites {
						sites[(turn+second)%2].play(b, aggregate.Tick(start.Unix())+aggregate.Tick(second+1))
					}
				}
				without, with, packets = without+sites[0].seconds, with+sites[1].seconds, float64(sites[0].site.Stats().Frames)
			}
			b.ReportMetric(packets/seconds, "packets/s")
			b.ReportMetric(100*(with/without-1), "%more-CPU")
		})
	}
}
