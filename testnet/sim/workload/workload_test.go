package workload

import (
	"bytes"
	"errors"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/testnet/traffic"
)

func near(t *testing.T, what string, got, want, margin float64) {
	t.Helper()
	if math.Abs(got/want-1) > margin {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func TestTallyAgainstAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var tally Tally
	twin := map[Key]uint64{}
	for step := range 50_000 {
		key, amount := Key(rng.IntN(300)), uint64(rng.IntN(3))
		if rng.IntN(2) == 0 {
			amount = -twin[key]
		}
		if twin[key] += amount; twin[key] == 0 {
			delete(twin, key)
		}
		other := Key(rng.IntN(300))
		if tally.Add(key, amount) != twin[key] || tally.Get(other) != twin[other] || len(tally.Counts()) != len(twin) {
			t.Fatalf("step %d: the tally is %v, want %v", step, tally.Counts(), twin)
		}
	}
}

func TestZipfFollowsItsLaw(t *testing.T) {
	const draws, exponent = 400_000, 1.1
	z, rng := newZipf(MaxKeys, exponent), rand.New(rand.NewPCG(1, 0))
	octave := func(rank int) int { return int(math.Log2(float64(rank + 1))) }
	var got, want [rankBits + 1]float64
	var sum float64
	for rank := range MaxKeys {
		weight := math.Exp(-exponent * math.Log(float64(rank+1)))
		want[octave(rank)] += weight
		sum += weight
	}
	tail := map[uint32]bool{}
	for range draws {
		rank := z.draw(rng)
		if got[octave(int(rank))]++; octave(int(rank)) == rankBits-1 {
			tail[rank] = true
		}
	}
	for i := range rankBits {
		near(t, "an octave's share", got[i]/draws, want[i]/sum, 0.04)
	}
	near(t, "the distinct ranks of the last octave", float64(len(tail)), got[rankBits-1], 0.02)
}

func metrics(names ...string) []aggregate.Spec {
	return slices.DeleteFunc(builtin.Specs(10*time.Second), func(s aggregate.Spec) bool { return !slices.Contains(names, s.Name) })
}

func TestFlowsAreAsDescribed(t *testing.T) {
	f := Flows{
		Rate: 2200, SiteSkew: 1, Keys: 1000, Zipf: 1.1, Local: 0.3, Pareto: 1.2, Smallest: 2e3, Largest: 2e5, Speed: 1e6,
		SurgeAt: 20, SurgeShare: 0.01,
	}
	h := NewHistory(NewFlows(f, metrics("top_dst"), 3, 1), 20)
	if err := h.Extend(20); err != nil {
		t.Fatal(err)
	}
	var rates []float64
	var flows, total, local, surge float64
	for site := range 3 {
		before := flows
		for second := 11; second <= 20; second++ {
			flows += float64(h.At(site, second).Flows)
			total += float64(h.At(site, second).Metrics[0].Sums[0])
			for _, count := range h.At(site, second).Metrics[0].Keys {
				if count.Key == SurgeKey {
					surge += float64(count.Amount)
				} else if int(count.Key>>rankBits) == site+1 {
					local += float64(count.Amount)
				}
			}
		}
		rates = append(rates, (flows-before)/10)
	}
	slices.Sort(rates)
	for i, want := range []float64{1200, 1800, 3600} {
		near(t, "a site's rate", rates[i], want, 0.03)
	}
	cappedMean := f.Smallest * (f.Pareto - math.Pow(f.Smallest/f.Largest, f.Pareto-1)) / (f.Pareto - 1)
	near(t, "the mean flow", (total-surge)/flows, cappedMean, 0.03)
	near(t, "the local share", local/total, 0.3, 0.06)
	near(t, "the surge's share", surge/total, 0.01, 1e-4)
}

func TestALargeFlowIsSpreadOverSeconds(t *testing.T) {
	f := Flows{Rate: 0.001, Keys: 1, Pareto: 1, Smallest: 3e6, Largest: 3e6, Speed: 1e6}
	h := NewHistory(NewFlows(f, metrics("traffic"), 1, 1), 10_000)
	if err := h.Extend(10_000); err != nil {
		t.Fatal(err)
	}
	first := 1
	for h.At(0, first).Flows == 0 {
		first++
	}
	sent := func(ago int) uint64 { return h.At(0, first+ago).Metrics[0].Sums[0] }
	if sent(0)+sent(3) != 1e6 || sent(1) != 1e6 || sent(2) != 1e6 || sent(4) != 0 {
		t.Errorf("it sent %d, %d, %d, %d and %d bytes", sent(0), sent(1), sent(2), sent(3), sent(4))
	}
}

func TestWalksHaveTheirVolatileSites(t *testing.T) {
	h := NewHistory(NewWalks(Walks{Start: 1e8, Step: 100, Volatile: 1, Factor: 50}, 3, 1), 2001)
	if err := h.Extend(2001); err != nil {
		t.Fatal(err)
	}
	squares := make([]float64, 3)
	for site := range squares {
		for second := 1; second <= 2000; second++ {
			step := float64(h.At(site, second+1).Metrics[0].Sums[0]) - float64(h.At(site, second).Metrics[0].Sums[0])
			squares[site] += step * step / 2000
		}
	}
	slices.Sort(squares)
	for i, want := range []float64{100, 100, 5000} {
		near(t, "a site's step", math.Sqrt(squares[i]), want, 0.05)
	}
}

func TestACaptureGivesWhatWasPutInIt(t *testing.T) {
	start, path := time.Unix(1_700_000_003, 0), filepath.Join(t.TempDir(), "a.pcap")
	end := start.Add(3 * time.Second)
	g := traffic.New(traffic.Config{Start: start, Settings: traffic.Steady(traffic.Calm(50)), History: time.Minute})
	var pcap bytes.Buffer
	if err := g.WriteUntil(&pcap, end); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, pcap.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	source, err := NewCaptures(dht.Set{"a"}, map[dht.Site]string{"a": path}, metrics("traffic", "rtt", "top_dst"))
	if err != nil {
		t.Fatal(err)
	}
	defer source.Close()
	h := NewHistory(source, 5)
	want, err := traffic.Sum(start, end, g)
	if err := errors.Join(err, h.Extend(5)); err != nil {
		t.Fatal(err)
	}
	var sums, keys Totals
	var flows, samples int
	for second := 1; second <= 5; second++ {
		s := h.At(0, second)
		sums.Add(s.Metrics[0].Sums, nil, Plus)
		keys.Add(s.Metrics[2].Sums, s.Metrics[2].Keys, Plus)
		flows, samples = flows+s.Flows, samples+len(s.Metrics[1].Samples)
	}
	got := []uint64{sums.Sums[0], sums.Sums[1], sums.Sums[2], keys.Sums[0], uint64(len(keys.Keys.Counts())), uint64(flows), uint64(samples)}
	wanted := []uint64{want.Bytes, want.Packets, want.Sessions, want.Bytes, uint64(len(want.ByDestination)), want.Flows, uint64(len(want.RTTs))}
	if !slices.Equal(got, wanted) {
		t.Errorf("got %v, want %v", got, wanted)
	}
}
