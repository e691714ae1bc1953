package wire_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/wire"
	"github.com/treeline-net/treeline/dht"
)

var carrying = aggregate.Edge{Tree: aggregate.Tree{Metric: "traffic"}, Child: "a", Parent: dht.Root}

func TestSamplesArriveWholeForUnderAKilobitASecond(t *testing.T) {
	const warmUp, measured = 70, 120
	for name, shape := range map[string]struct {
		begin, seconds int // flows that begin each second, and how long each lasts
		surges         bool
	}{"lone datagrams": {200, 1, false}, "20 s flows": {10, 20, false}, "long flows": {1, 150, false}, "surges": {200, 1, true}} {
		rng := rand.New(rand.NewPCG(1, 0))
		samplers := []*overlap.Sampler{overlap.NewSampler("a/x", time.Minute), overlap.NewSampler("a/y", time.Minute)}
		var (
			c            channel
			pacer        overlap.Pacer
			sent, copied overlap.Sample
			flows        []overlap.Fingerprint
			cost         [2]int // in the warm-up, and after it
		)
		for tick := range warmUp + measured {
			for range shape.begin {
				flows = append(flows, overlap.Fingerprint(rng.Uint64()))
			}
			flows = flows[max(len(flows)-shape.begin*shape.seconds, 0):]
			for _, flow := range flows {
				bytes := 100 + rng.Uint64N(1000)
				if shape.surges {
					bytes <<= tick / 6
				}
				samplers[flow>>50&1].Add(flow, bytes)
			}
			actual := overlap.Merge(samplers[0].Close(int64(tick)), samplers[1].Close(int64(tick)))
			r := aggregate.Report{Edge: carrying, Snapshot: tick == 0, Tick: aggregate.Tick(1 + tick), Flows: pacer.Next(sent, actual)}
			got, messages := c.pass(t, aggregate.Frame{Reports: []aggregate.Report{r}})
			sent, copied = sent.Apply(r.Flows), copied.Apply(got.Reports[0].Flows)
			samePoints := func(a, b overlap.Entry) bool { return a.Compare(b) == 0 && a.Points == b.Points }
			if !reflect.DeepEqual(sent, copied) || !slices.EqualFunc(sent.Entries, actual.Thin(sent.Level).Entries, samePoints) || sent.Bytes < actual.Bytes {
				t.Fatalf("%s: at %d the samples differ", name, tick)
			}
			if tick >= warmUp && !shape.surges && sent.Level > actual.Fit().Level+1 {
				t.Fatalf("%s: at %d steady traffic has too coarse a sample", name, tick)
			}
			cost[min(tick/warmUp, 1)] += len(messages[0])
		}
		t.Logf("%s: %d bytes at first, then %d bit/s", name, cost[0], 8*cost[1]/measured)
		if cost[0] > 40_000+125*warmUp || 8*cost[1]/measured >= 1000 {
			t.Errorf("%s costs too much", name)
		}
	}
}

func TestVerdictsArriveAndNamesTravelOnce(t *testing.T) {
	shared := aggregate.Verdict{Vertex: dht.Root, Pairs: []aggregate.Pair{{"a", "b"}}, Sites: dht.Set{"a/core", "b/edge"}, Unjudged: []dht.Vertex{"c"}}
	measured := shared
	measured.Amount = aggregate.Amount{Copies: 5, Bytes: 20, Seconds: 60, Coverage: 7}
	var c channel
	for i, verdicts := range [][]*aggregate.Verdict{{&shared}, nil, {&measured}, {&shared}, {{Vertex: dht.Root}, &measured}} {
		got, messages := c.pass(t, aggregate.Frame{Grants: []aggregate.Grant{{Edge: carrying, First: i == 0, Verdicts: verdicts}}})
		if !slices.EqualFunc(got.Grants[0].Verdicts, verdicts, (*aggregate.Verdict).Equal) || i == 2 && len(messages[0]) > 24 {
			t.Errorf("grant %d takes %d bytes and gives %v", i, len(messages[0]), got.Grants[0].Verdicts)
		}
	}
}

func TestMalformedSamplesAreRefused(t *testing.T) {
	for name, flows := range map[string]*peerv1.Flows{
		"no such entry": {Changed: []uint64{0}},
		"no such site":  {Added: []uint64{1}, AddedSites: []uint64{0}},
		"no site":       {Added: []uint64{1}, Named: []string{"a"}},
		"no points":     {Added: []uint64{1}, AddedSites: []uint64{1}, Named: []string{"a"}},
		"too many":      {Added: make([]uint64, 3000), AddedSites: make([]uint64, 3000), Named: []string{"a"}},
	} {
		frame := &peerv1.Frame{Reports: []*peerv1.Report{{Snapshot: &peerv1.Edge{Metric: "traffic"}, Flows: flows}}}
		if _, _, err := new(wire.Decoder).Decode(frame); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
