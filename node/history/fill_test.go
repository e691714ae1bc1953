package history

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/precision"
)

// A packet passes one site or more, and is to be counted once.
type packet struct {
	key   string
	bytes uint64
	sites dht.Set
}

// seenBy is the exact answer of some sites, with all but its three heaviest keys under the floor.
func seenBy(spec *aggregate.Spec, packets []packet, sites dht.Set) (a *aggregate.Answer, keys map[string]uint64) {
	a = &aggregate.Answer{
		Spec: spec.Hash(), Every: time.Second, Window: time.Minute, Sites: len(sites), Expected: len(sites),
		Keyed: true, Confidence: 1,
	}
	keys, total := map[string]uint64{}, 0.0
	for _, p := range packets {
		if seers := p.sites.Minus(p.sites.Minus(sites)); len(seers) > 0 {
			keys[p.key] += p.bytes
			total += float64(p.bytes)
			if len(seers) > 1 {
				a.Overlapping, a.Causes = a.Overlapping.Union(seers), []aggregate.Cause{aggregate.ByOverlap}
			}
		}
	}
	a.Values = []aggregate.Value{{Name: "bytes", Known: true, Lo: total, Hi: total}}
	heaviest := slices.SortedStableFunc(slices.Values(slices.Sorted(maps.Keys(keys))), func(a, b string) int { return int(keys[b]) - int(keys[a]) })
	for i, key := range heaviest {
		if i < 3 {
			a.Top = append(a.Top, aggregate.KeyRange{Key: key, Range: precision.Range{Lo: keys[key], Hi: keys[key]}})
		} else {
			a.Floor = max(a.Floor, keys[key])
		}
	}
	return a, keys
}

// The root's host is cut off from b and c for a while, and c is down for the end of that.
func TestAPartitionIsFilledInWithEachPacketOnce(t *testing.T) {
	const cut, down = epoch + 30, epoch + 50
	specs := builtin.Specs(time.Minute)
	spec := &specs[slices.IndexFunc(specs, func(s aggregate.Spec) bool { return s.Name == "top_dst" })]
	all := dht.NewSet("a/1", "a/2", "b", "c")
	roster, err := dht.NewRoster(all...)
	check(t, err)
	shape, root := dht.NewShape(roster), aggregate.Topic{Metric: spec.Name, Zone: dht.Root}
	for name, c := range map[string]struct {
		sharing      dht.Set
		served, wide bool
		longer       int64 // in which alone they share, if any
	}{
		"apart":                 {},
		"overlap within a part": {sharing: dht.Set{"a/1", "a/2"}},
		"overlap across":        {sharing: dht.Set{"a/2", "b"}, wide: true},
		"with serves":           {served: true, wide: true},
		"overlap meanwhile":     {sharing: dht.Set{"a/2", "b"}, longer: 60, wide: true},
	} {
		healed, end := epoch+60+c.longer, epoch+90+c.longer
		s, random := openStore(t, t.TempDir(), 10*MinLimit), rand.New(rand.NewPCG(1, 1))
		var tracker Tracker
		passed := map[int64][]packet{}
		for tick := int64(epoch); tick < end; tick++ {
			for range 20 {
				p := packet{fmt.Sprint("192.0.2.", random.IntN(6)), 1 + random.Uint64N(1000), dht.Set{all[random.IntN(4)]}}
				passed[tick] = append(passed[tick], p)
			}
			if c.longer == 0 || cut <= tick && tick < cut+10 {
				passed[tick] = append(passed[tick], packet{"192.0.2.1", 5000, c.sharing})
			}
			for _, zone := range []dht.Vertex{dht.Root, "a", "b", "c"} {
				sites := shape.Sites(zone)
				if zone == dht.Root && cut <= tick && tick < healed {
					sites = shape.Sites("a")
				}
				a, _ := seenBy(spec, passed[tick], sites)
				a.Metric, a.Zone, a.Tick, a.Expected = spec.Name, zone, aggregate.Tick(tick), len(shape.Sites(zone))
				if zone != "c" || tick < down || tick >= healed {
					s.Add(tracker.Row(a))
				}
			}
		}
		check(t, s.Flush())
		f := filling{
			topic: root, spec: spec, shape: shape, parts: partsOf(shape, dht.Root), host: "a/1", now: end, store: s,
			served: func(int64) bool { return c.served },
			find: func(_ context.Context, plan *peerv1.RecallRequest) []*Row {
				rows, _ := s.Recall(plan)
				return rows
			},
		}
		job := &fill{topic: root, rises: run{healed, healed, 4, 0}}
		wanted := func() runs {
			lacking, err := job.lacking(s)
			check(t, err)
			return f.wanted(t.Context(), lacking).joined()
		}
		stretches := wanted()
		if !slices.Equal(stretches, runs{{cut, healed, 4, 0}}) {
			t.Fatalf("%s: it would fill %v", name, stretches)
		}
		if filled, err := f.fill(t.Context(), stretches[0]); !filled || err != nil || len(wanted()) > 0 {
			t.Fatalf("%s: %v, %v, and %v is left", name, filled, err, wanted())
		}
		for _, m := range momentsOf(f.recall(t.Context(), dht.Root, cut, healed, 1), cut, healed, 0) {
			a, sites := api.DecodeAnswer(m.GetAnswer()), all
			if a.Tick >= down {
				sites = all.Minus(dht.Set{"c"})
			}
			exact, keys := seenBy(spec, passed[int64(a.Tick)], sites)
			got, total := a.Values[0], exact.Values[0].Lo
			holds := m.GetFilled() && !m.GetAfterGap() && a.Sites == len(sites) && a.Expected == 4 &&
				slices.Equal(a.Missing, all.Minus(sites)) && got.Lo <= total && total <= got.Hi && (got.Lo < got.Hi) == c.wide
			for key, bytes := range keys {
				r := precision.Range{Hi: a.Floor}
				if i := slices.IndexFunc(a.Top, func(k aggregate.KeyRange) bool { return k.Key == key }); i >= 0 {
					r = a.Top[i].Range
				}
				holds = holds && r.Lo <= bytes && bytes <= r.Hi
			}
			if !holds {
				t.Fatalf("%s: %v, but %v passed, as %v", name, m, total, keys)
			}
		}
		coarse := summarize(f.recall(t.Context(), dht.Root, epoch, epoch+600, 600), later, 0)
		if least := coarse.GetLeastCovered(); int64(coarse.GetTicks()) != end-epoch || least.GetSites() != 3 || least.GetTime().GetSeconds() != down {
			t.Errorf("%s: the ten minutes are summed up as %v", name, coarse)
		}
	}
}

func TestASiteThatStaysDownIsNotFilledInAtEachRise(t *testing.T) {
	s := openStore(t, t.TempDir(), MinLimit)
	for i, sites := range []int{5, 4, 3, 4, 5} {
		play(t, s, epoch+10*int64(i), 10, sites)
	}
	for rise, seconds := range map[run]int64{{epoch + 30, epoch + 30, 4, 0}: 10, {epoch + 40, epoch + 40, 5, 0}: 30} {
		if lacking, err := (&fill{topic: topic, rises: rise}).lacking(s); err != nil || lacking.seconds() != seconds {
			t.Errorf("the rise %v looks at %v, %v", rise, lacking, err)
		}
	}
}

func TestAHostLooksInVainForLongerAfterALongerGap(t *testing.T) {
	for lacked, want := range map[time.Duration]int{0: 1, 3 * time.Second: 2, 30 * time.Second: 3, time.Hour: fillTries} {
		job, tries := &fill{}, 0
		for ; job.vain < fillTries; tries++ {
			job.plan(present, lacked, false, false)
		}
		if tries != want {
			t.Errorf("%d tries for a gap of %v, want %d", tries, lacked, want)
		}
	}
}

func TestValuesThatDoNotAddUp(t *testing.T) {
	known := func(lo, hi float64) aggregate.Value { return aggregate.Value{Known: true, Lo: lo, Hi: hi} }
	type values = []aggregate.Value
	samples := []values{{known(10, 11), known(5, 5)}, {known(30, 33), known(2, 2)}, {{}, known(0, 0)}}
	ratios := []values{{known(0.1, 0.1), known(1, 1), known(10, 10)}, {known(0.1, 0.2), known(3, 6), known(30, 30)}}
	for name, c := range map[string]struct {
		kind   aggregate.Kind
		shared bool
		parts  []values
		want   values
	}{
		"min":             {aggregate.Min, false, samples, values{known(10, 11), known(7, 7)}},
		"max":             {aggregate.Max, false, samples, values{known(30, 33), known(7, 7)}},
		"percentile":      {aggregate.Distribution, false, samples, values{known(10, 33), known(7, 7)}},
		"unsure samples":  {aggregate.Max, false, []values{samples[0], {{}, known(0, 1)}}, values{{}, known(5, 6)}},
		"unknown total":   {aggregate.Sum, false, []values{{known(1, 1)}, {{}}}, values{{}}},
		"ratio":           {aggregate.Ratio, false, ratios, values{known(0.1, 0.175), known(4, 7), known(40, 40)}},
		"ratio of shared": {aggregate.Ratio, true, ratios, values{known(3.0/40, 7.0/30), known(3, 7), known(30, 40)}},
	} {
		s := sum{spec: &aggregate.Spec{Kind: c.kind}, shared: c.shared}
		for _, part := range c.parts {
			s.parts = append(s.parts, &aggregate.Answer{Sites: 1, Expected: 1, Values: part})
		}
		if got := s.answer().Values; !slices.Equal(got, c.want) {
			t.Errorf("%s: %v, want %v", name, got, c.want)
		}
	}
}
