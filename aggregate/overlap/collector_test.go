package overlap

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func someParts(rng *rand.Rand, count int) []part {
	parts := make([]part, count)
	for i := range parts {
		parts[i] = part{Fingerprint(rng.Uint64()), uint64(100 / (rng.Float64() + 0.001))}
		if i > 0 && rng.IntN(4) == 0 {
			parts[i].flow = parts[i-1-rng.IntN(min(i, 1000))].flow
		}
	}
	return parts
}

func collect(parts []part) Sample {
	var c Collector
	for _, p := range parts {
		c.Add(p.flow, p.bytes)
	}
	return c.Sample("a", 1)
}

func TestAFullCollectorLosesHardlyAnyPoint(t *testing.T) {
	for seed := range uint64(3) {
		parts := someParts(rand.New(rand.NewPCG(seed, 0)), 4*mostCollected)
		got := collect(parts)
		want := Sample{Level: Level(0).fit(got.Bytes), Seconds: 1}
		for _, p := range join(parts) {
			want.Bytes += p.bytes
			if n := points(p.bytes, uint64(p.flow), want.Level.shift(p.flow)); n > 0 {
				want.Entries = append(want.Entries, Entry{p.flow, "a", n, markOf(p.flow, p.bytes)})
			}
		}
		want = want.Fit()
		lost := slices.DeleteFunc(slices.Clone(want.Entries), func(e Entry) bool { return slices.Contains(got.Entries, e) })
		if got.Bytes != want.Bytes || len(want.Entries) < Size/2 || len(lost) > len(want.Entries)/100 {
			t.Errorf("seed %d: of %d entries, %d are lost; %d bytes, want %d", seed, len(want.Entries), len(lost), got.Bytes, want.Bytes)
		}
	}
}

func BenchmarkCollector(b *testing.B) {
	for _, count := range []int{200_000, 4_000_000} {
		parts := someParts(rand.New(rand.NewPCG(1, 0)), count)
		b.Run(strconv.Itoa(count), func(b *testing.B) {
			for b.Loop() {
				collect(parts)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/part")
		})
	}
}
