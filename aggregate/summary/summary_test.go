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
		limit := 2 + rng.IntN(60)
		keys := summary.NewKeys(limit)
		// Few keys and a flood take turns, so each meets the bins that the other has left.
		for _, distinct := range []int{1 + rng.IntN(200), 5000, 1 + rng.IntN(200)} {
			keys.Reset([]string{pinned})
			exact := map[string]uint64{}
			var key []byte // the same memory for all, short and long
			for range 4 {
				for range 250 {
					n, amount := rng.IntN(1+rng.IntN(distinct)), uint64(1/(rng.Float64()+0.001))
					key = fmt.Appendf(key[:0], "%0*d", 1+n%12, n)
					keys.Add(key, amount)
					exact[string(key)] += amount
				}
				trimmed := rng.IntN(2) == 0
				if trimmed {
					keys.Trim()
				}
				if err := judgeKeys(keys, limit, exact, trimmed); err != nil {
					t.Fatalf("seed %d, limit %d, %d keys: %v", seed, limit, distinct, err)
				}
			}
		}
	}
}

const pinned = "0"

func judgeKeys(keys *summary.Keys, limit int, exact map[string]uint64, trimmed bool) error {
	held, floor := maps.Collect(keys.All()), keys.Floor()
	var total uint64
	for key, amount := range exact {
		r, remembered := held[key]
		if !remembered {
			r.Hi = floor
		}
		if !r.Contains(precision.Exactly(amount)) || (key == pinned || len(exact) <= limit) && r.Width() > 0 {
			return fmt.Errorf("key %s has %d, and the range %v", key, amount, r)
		}
		total += amount
	}
	for key, r := range held {
		if key != pinned && (exact[key] == 0 || trimmed && r.Hi <= floor) {
			return fmt.Errorf("key %s has %d, and is kept as %v by a floor of %d", key, exact[key], r, floor)
		}
	}
	if len(held) > limit+1 || floor > 2*total/uint64(limit) {
		return fmt.Errorf("%d keys and a floor of %d, for a total of %d", len(held), floor, total)
	}
	return nil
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
