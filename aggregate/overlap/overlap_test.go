package overlap

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// naiveSample is the Sampler's twin. It knows every flow's bytes, and walks from point to point.
func naiveSample(site dht.Site, flows map[Fingerprint]uint64, level Level) Sample {
	s := Sample{Level: level, Seconds: 60}
	for flow, bytes := range flows {
		s.Bytes += bytes
		e := Entry{Flow: flow, Site: site, Mark: markOf(flow, bytes)}
		stride := uint64(1) << ((uint64(level) + uint64(flow>>62)) / 4)
		for at := uint64(flow) % stride; at < bytes; at += stride {
			e.Points++
		}
		if e.Points > 0 {
			s.Entries = append(s.Entries, e)
		}
	}
	slices.SortFunc(s.Entries, Entry.Compare)
	return s
}

func sampleOf(site dht.Site, flows map[Fingerprint]uint64) Sample {
	var total uint64
	for _, bytes := range flows {
		total += bytes
	}
	return naiveSample(site, flows, Level(0).fit(total))
}

func pareto(rng *rand.Rand) uint64 { return uint64(500 * math.Pow(1-rng.Float64(), -1/1.1)) }

func TestTheSamplerAgreesWithItsTwin(t *testing.T) {
	for seed := range uint64(3) {
		rng := rand.New(rand.NewPCG(seed, 0))
		sampler, seconds := NewSampler("a", 10*time.Second), map[int64][]part{}
		known := make([]Fingerprint, 3000)
		for i := range known {
			known[i] = Fingerprint(rng.Uint64())
		}
		scale := uint64(1)
		for tick := int64(1); tick < 400; tick += 1 + int64(rng.IntN(100)/99*rng.IntN(80)) {
			if rng.IntN(20) == 0 {
				scale = 1 << rng.IntN(12)
			}
			for range rng.IntN(100) {
				p := part{known[rng.IntN(1+rng.IntN(len(known)))], scale * pareto(rng)}
				seconds[tick] = append(seconds[tick], p)
				sampler.Add(p.flow, p.bytes)
			}
			got := sampler.Close(tick)
			if tick%3 != 0 {
				continue
			}
			flows := map[Fingerprint]uint64{}
			for second := tick - 59; second <= tick; second++ {
				for _, p := range seconds[second] {
					flows[p.flow] += p.bytes
				}
			}
			want := naiveSample("a", flows, got.Level)
			if got.Bytes != want.Bytes || !slices.Equal(got.Entries, want.Entries) {
				t.Fatalf("seed %d, tick %d: %d entries of %d bytes, want %d of %d", seed, tick, len(got.Entries), got.Bytes, len(want.Entries), want.Bytes)
			}
			if n := got.Level.expected(got.Bytes); got.Level > 0 && (n > Size || n < 0.74*Size) {
				t.Fatalf("seed %d, tick %d: the level gives %g points", seed, tick, n)
			}
		}
	}
}

func TestThinningGivesTheSampleOfTheCoarserLevel(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	flows := map[Fingerprint]uint64{}
	for range 3000 {
		flows[Fingerprint(rng.Uint64())] = pareto(rng)
	}
	fine := sampleOf("a", flows)
	for level := fine.Level; level < fine.Level+40; level++ {
		if got, want := fine.Thin(level), naiveSample("a", flows, level); !slices.Equal(got.Entries, want.Entries) {
			t.Errorf("at level %d it has %d entries, want %d", level, len(got.Entries), len(want.Entries))
		}
	}
}

func TestAFloodLeavesTheSamplerBoundedAndTrue(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	sampler, elephant := NewSampler("a", time.Minute), Fingerprint(rng.Uint64())
	var sample Sample
	for tick := range int64(10) {
		for range 100_000 {
			sampler.Add(Fingerprint(rng.Uint64()), 40)
		}
		sampler.Add(elephant, 4_000_000)
		sample = sampler.Close(tick)
		if held := sampler.journal.size(); held > int(tick+1)*MaxParts || cap(sampler.parts) > 2*MaxParts || len(sampler.flows) > Size {
			t.Fatalf("it holds %d parts and %d flows after %d seconds", held, len(sampler.flows), tick+1)
		}
	}
	want := naiveSample("a", map[Fingerprint]uint64{elephant: 40_000_000}, sample.Level).Entries[0]
	mice, expected := float64(len(sample.Entries)-1), sample.Level.expected(40_000_000)
	if !slices.Contains(sample.Entries, want) || expected < 50 || math.Abs(mice-expected) > 4*math.Sqrt(expected) {
		t.Errorf("it has %g light flows where %g are due, or lacks %v", mice, expected, want)
	}
}

// A shape gives a flow's bytes at each of some sites.
type shape struct {
	flows int
	seen  func(rng *rand.Rand, flow int) []uint64
}

func seenBy(bytes uint64, sites int) []uint64 { return slices.Repeat([]uint64{bytes}, sites) }

var shapes = map[string]shape{
	"mice":        {2000, func(_ *rand.Rand, i int) []uint64 { return seenBy(1000, 1+i%2) }},
	"thin":        {2000, func(_ *rand.Rand, i int) []uint64 { return seenBy(1000, 1+i/1980) }},
	"heavy tail":  {1500, func(rng *rand.Rand, i int) []uint64 { return seenBy(pareto(rng), 1+i%3) }},
	"five deep":   {1500, func(rng *rand.Rand, i int) []uint64 { return seenBy(pareto(rng), 1+4*(i/1400)) }},
	"few flows":   {12, func(rng *rand.Rand, i int) []uint64 { return seenBy(1e6*pareto(rng), 1+i%2) }},
	"part of one": {1500, func(rng *rand.Rand, _ int) []uint64 { return []uint64{pareto(rng), pareto(rng) / 2} }},
	"an elephant": {1500, func(_ *rand.Rand, i int) []uint64 {
		if i == 0 {
			return seenBy(2e6, 2)
		}
		return seenBy(1000, 1)
	}},
}

// draw returns the merged sample of a shape, and its true share of copies.
func (s shape) draw(rng *rand.Rand) (Sample, float64) {
	sites := map[int]map[Fingerprint]uint64{}
	var all, once uint64
	for i := range s.flows {
		flow, seen := Fingerprint(rng.Uint64()), s.seen(rng, i)
		once += slices.Max(seen)
		for site, bytes := range seen {
			if sites[site] == nil {
				sites[site] = map[Fingerprint]uint64{}
			}
			sites[site][flow] = bytes
			all += bytes
		}
	}
	var samples []Sample
	for site, flows := range sites {
		samples = append(samples, sampleOf(dht.Site(fmt.Sprint("s", site)), flows))
	}
	return Merge(samples...).Fit(), 1 - float64(once)/float64(all)
}

func TestCopiesAreBoundedAndATighterBoundFails(t *testing.T) {
	const runs = 40
	rng, tooTight := rand.New(rand.NewPCG(1, 0)), 0
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		var slack float64
		for range runs {
			sample, truth := shapes[name].draw(rng)
			bound := float64(sample.Copies()) / float64(sample.Bytes)
			if bound < truth {
				t.Errorf("%s: %.3f are copies, over the bound of %.3f", name, truth, bound)
			}
			slack += (bound - truth) / runs
			if sample.copiedShare(precision.Tail/16) < truth {
				tooTight++
			}
		}
		if slack > 0.2 {
			t.Errorf("%s: the bound is %.3f over the truth", name, slack)
		}
	}
	if tooTight < 5 {
		t.Errorf("a quarter of the margin missed only %d times", tooTight)
	}
}

// BenchmarkCopies is the long form of that test.
func BenchmarkCopies(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(shapes)) {
		b.Run(name, func(b *testing.B) {
			rng := rand.New(rand.NewPCG(2, 0))
			var misses, slack float64
			for b.Loop() {
				sample, truth := shapes[name].draw(rng)
				over := float64(sample.Copies())/float64(sample.Bytes) - truth
				slack += over
				if over < 0 {
					misses++
				}
			}
			b.ReportMetric(misses, "misses")
			b.ReportMetric(100*slack/float64(b.N), "%over")
		})
	}
}

func TestMatchNoticesTheStatedSharesAndNoCoincidence(t *testing.T) {
	const flows = 4000
	tests := []struct {
		name    string
		share   float64
		session Fingerprint
		second  func(first uint64, rng *rand.Rand) uint64
		noticed bool
	}{
		{"sessions", UnnoticedOfLarge, ofSession, func(first uint64, _ *rand.Rand) uint64 { return first + 14 }, true},
		{"datagrams", Unnoticed, 0, func(first uint64, _ *rand.Rand) uint64 { return first }, true},
		{"datagrams counted otherwise", UnnoticedAtWorst, 0, func(first uint64, _ *rand.Rand) uint64 { return first + 14 }, true},
		{"other datagrams", 0.006, 0, func(_ uint64, rng *rand.Rand) uint64 { return 700 + rng.Uint64N(200) }, false},
		{"nothing", 0, ofSession, nil, false},
	}
	rng := rand.New(rand.NewPCG(1, 0))
	for _, test := range tests {
		for range 20 {
			large, small := map[Fingerprint]uint64{}, map[Fingerprint]uint64{Fingerprint(rng.Uint64()): 1e6}
			for i := range flows {
				flow := Fingerprint(rng.Uint64())&^ofSession | test.session
				large[flow] = 700 + rng.Uint64N(200)
				if float64(i) < test.share*flows {
					small[flow] = test.second(large[flow], rng)
				}
			}
			pairs, sites := Match([]Sample{sampleOf("a", large), {}, sampleOf("b", small)})
			if noticed := slices.Equal(pairs, []Pair{{0, 2}}) && slices.Equal(sites, dht.Set{"a", "b"}); noticed != test.noticed {
				t.Fatalf("%s: got %v at %v", test.name, pairs, sites)
			}
		}
	}
}

func TestAGraphNeverCountsAPacketTwice(t *testing.T) {
	core := NewGraph(4, []Pair{{0, 1}, {0, 2}})
	if got := core.Once([]uint64{60, 50, 50, 7}); got != 107 {
		t.Errorf("two edges behind a core, and a site apart, have at least %d", got)
	}
	rng := rand.New(rand.NewPCG(1, 0))
	for range 500 {
		seen, passed := make([]uint64, 2+rng.IntN(8)), uint64(0)
		var pairs []Pair
		for range rng.IntN(10) {
			path, amount := rng.Perm(len(seen))[:1+rng.IntN(min(3, len(seen)))], rng.Uint64N(100)
			passed += amount
			for i, part := range path {
				seen[part] += amount
				for _, other := range path[:i] {
					pairs = append(pairs, Pair{min(part, other), max(part, other)})
				}
			}
		}
		if got := NewGraph(len(seen), pairs).Once(seen); got > passed || got < slices.Max(seen) || pairs == nil && got != passed {
			t.Fatalf("%v with the pairs %v gives %d, where %d passed", seen, pairs, got, passed)
		}
	}
}

func TestFingerprintsTellFlowsApartAndSampleThemEvenly(t *testing.T) {
	hasher, other := NewHasher(1), NewHasher(2)
	for _, first := range []string{"100.64.0.0", "2001:db8::"} {
		address, flows := netip.MustParseAddr(first), map[Fingerprint]uint64{}
		server := netip.AddrPortFrom(address, 443)
		for range 100 {
			address = address.Next()
			for port := range uint16(100) {
				client := netip.AddrPortFrom(address, port)
				up, down := hasher.Flow(client, server, tcp)
				forth, back := hasher.Flow(server, client, tcp)
				if keyed, _ := other.Flow(client, server, tcp); up != back || down != forth || keyed == up {
					t.Fatalf("%v has %x and %x, from the server's side %x and %x, and under another key %x", client, up, down, back, forth, keyed)
				}
				datagram, _ := hasher.Flow(client, server, 17)
				flows[up], flows[down], flows[datagram] = 100, 100, 100
			}
		}
		sample := sampleOf("a", flows)
		if got, want := float64(len(sample.Entries)), sample.Level.expected(sample.Bytes); len(flows) != 30_000 || math.Abs(got-want) > 4*math.Sqrt(want) {
			t.Errorf("%d fingerprints, with %g points where %g are due", len(flows), got, want)
		}
	}
}

func TestFlowsThatStayOnALinkAreNotRoutable(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"10.0.0.1", "192.0.2.1"}: true, {"2001:db8::1", "ff3e::1"}: true, {"10.0.0.1", "232.0.0.1"}: true,
		{"0.0.0.0", "255.255.255.255"}: false, {"10.0.0.1", "255.255.255.255"}: false, {"10.0.0.1", "224.0.0.5"}: false,
		{"fe80::1", "2001:db8::1"}: false, {"2001:db8::1", "ff02::1"}: false, {"169.254.0.1", "10.0.0.1"}: false,
	} {
		if got := Routable(netip.MustParseAddr(pair[0]), netip.MustParseAddr(pair[1])); got != want {
			t.Errorf("%v: got %t", pair, got)
		}
	}
}

func BenchmarkSampler(b *testing.B) {
	for _, flows := range []int{1000, 10_000, 100_000} {
		b.Run(fmt.Sprint(flows, " flows a second"), func(b *testing.B) {
			rng, hasher, sampler := rand.New(rand.NewPCG(1, 0)), NewHasher(1), NewSampler("a", time.Minute)
			server := netip.MustParseAddrPort("192.0.2.1:443")
			for i := 0; b.Loop(); i++ {
				client := netip.AddrPortFrom(netip.AddrFrom4([4]byte{100, byte(i >> 16), byte(i >> 8), byte(i)}), uint16(i>>24))
				if Routable(client.Addr(), server.Addr()) {
					up, down := hasher.Flow(client, server, tcp)
					sampler.Add(up, 500)
					sampler.Add(down, 500<<rng.IntN(8))
				}
				if i%flows == 0 {
					sampler.Close(int64(i / flows))
				}
			}
		})
	}
}
