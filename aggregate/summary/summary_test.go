package summary_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/precision"
)

func TestKeysAgainstAMap(t *testing.T) {
	for seed := range uint64(50) {
		rng := rand.New(rand.NewPCG(seed, 0))
		limit, distinct := 2+rng.IntN(60), 1+rng.IntN(200)
		keys, exact := summary.NewKeys(limit), map[string]uint64{}
		keys.Reset([]string{"0"})
		var total uint64
		for range 2000 {
			key, amount := fmt.Sprint(rng.IntN(1+rng.IntN(distinct))), uint64(1/(rng.Float64()+0.001))
			keys.Add([]byte(key), amount)
			exact[key] += amount
			total += amount
		}
		held := maps.Collect(keys.All())
		for key, amount := range exact {
			r, remembered := held[key]
			if !remembered {
				r.Hi = keys.Floor()
			}
			if !r.Contains(precision.Exactly(amount)) || (key == "0" || distinct <= limit) && r.Width() > 0 {
				t.Fatalf("seed %d: key %s has %d, and the range %v", seed, key, amount, r)
			}
		}
		if keys.Len() > limit+1 || keys.Floor() > 2*total/uint64(limit) {
			t.Fatalf("seed %d: %d keys and a floor of %d, for a limit of %d and a total of %d", seed, keys.Len(), keys.Floor(), limit, total)
		}
	}
}

func TestTrimAgainstTheSamples(t *testing.T) {
	for seed := range uint64(20) {
		rng := rand.New(rand.NewPCG(seed, 0))
		var halves [2]summary.Histogram
		var sum, squares float64
		samples := make([]float64, 3000)
		for i := range samples {
			samples[i] = math.Round(4e7 * math.Exp(rng.NormFloat64()/2))
			halves[i%2].Add(uint64(samples[i]))
			sum, squares = sum+samples[i], squares+samples[i]*samples[i]
		}
		mean := sum / 3000
		limit := mean + summary.OnePercentTrim*math.Sqrt(squares/3000-mean*mean)
		var kept, keptSum float64
		for _, sample := range samples {
			if sample <= limit {
				kept, keptSum = kept+1, keptSum+sample
			}
		}
		halves[0].Merge(&halves[1])
		if got := halves[0].Trimmed(summary.OnePercentTrim).Mean(); math.Abs(got*kept/keptSum-1) > 0.005 {
			t.Errorf("seed %d: the trimmed mean is %v, want %v", seed, got, keptSum/kept)
		}
	}
}

func TestEqualSamplesAreAllKept(t *testing.T) {
	var h summary.Histogram
	for range 1000 {
		h.Add(40_000_001)
	}
	if got := h.Trimmed(summary.OnePercentTrim); got.Count != 1000 {
		t.Errorf("kept %d of 1000", got.Count)
	}
}

func TestTableAgainstAMap(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	var table summary.Table[int]
	places, values := map[string]summary.Place{}, map[string]int{}
	for step := range 30_000 {
		// Keys of every size around a stamp's, most of which differ only in that size or in one byte.
		text := make([]byte, rng.IntN(20))
		if len(text) > 0 {
			text[rng.IntN(len(text))] = byte(rng.IntN(4))
		}
		key, name := summary.KeyOf(text), string(text)
		table.Warm([]summary.Key{key})
		got, found := table.Find(key)
		want, known := places[name]
		switch {
		case found != known || table.Len() != len(places):
			t.Fatalf("step %d: %q is found: %v, among %d; want %v, among %d", step, name, found, table.Len(), known, len(places))
		case !known:
			places[name], values[name] = table.Insert(key, step), step
		case got != want || *table.At(got) != values[name] || table.Key(got).String() != name:
			t.Fatalf("step %d: %q finds %q with %d, want %d", step, name, table.Key(got), *table.At(got), values[name])
		case step%5000 == 0:
			table.Reset()
			clear(places)
		case rng.IntN(2) == 0:
			table.DeleteAll([]summary.Place{got})
			delete(places, name)
		}
	}
	if distinct := summary.Place(20 + 3*190); table.End() > distinct {
		t.Errorf("%d places for at most %d keys", table.End(), distinct)
	}
}

func TestAddDoesNotAllocate(t *testing.T) {
	keys, key := summary.NewKeys(100), make([]byte, 13)
	round := func() {
		keys.Reset(nil)
		for n := range 1000 {
			key[0], key[1] = byte(n), byte(n>>8)
			keys.Add(key[:4+n%10], uint64(n))
		}
	}
	round()
	if n := testing.AllocsPerRun(5, round); n != 0 {
		t.Errorf("%v allocations for 1,000 keys", n)
	}
}

func TestAFloodOfEqualKeysLeavesHalfTheLimitAtMost(t *testing.T) {
	const limit = 64
	for flood := 20 * limit; flood < 30*limit; flood += 7 {
		keys := summary.NewKeys(limit)
		for i := range flood {
			keys.Add([]byte(strconv.Itoa(i)), 40)
		}
		keys.Trim()
		if most := uint64(2 * 40 * flood / limit); keys.Len() > limit/2 || keys.Floor() > most {
			t.Errorf("%d keys leave %d, over a floor of %d", flood, keys.Len(), keys.Floor())
		}
	}
}
