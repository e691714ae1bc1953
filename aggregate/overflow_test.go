package aggregate_test

import (
	"math/big"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// Sums pass 2^64 in one tick, over a window's ticks or over the sites, and then fall back.
func TestASumPast64BitsIsAbsentAndNeverWrong(t *testing.T) {
	const window, sites = 3, 3
	roster := dht.NewSet("a", "b", "c")
	for _, spec := range []aggregate.Spec{
		{Kind: aggregate.Sum},
		{Kind: aggregate.Keyed, Key: aggregate.BySite, Threshold: 0.3},
		{Kind: aggregate.Distribution, Trim: 100},
	} {
		spec.Name, spec.Values, spec.Window, spec.Every = "m", []string{"n"}, window*time.Second, time.Second
		rng, absent, known := rand.New(rand.NewPCG(1, 1)), 0, 0
		var windows []*aggregate.Window
		for range sites {
			windows = append(windows, aggregate.NewWindow(spec, 0))
		}
		var input [][]event
		for tick := aggregate.Tick(epoch); tick < epoch+300; tick++ {
			var readings []aggregate.Report
			var events []event
			for i, w := range windows {
				for range 2 {
					e := event{string(roster[rng.IntN(2)]), rng.Uint64() >> rng.IntN(12)}
					events = append(events, e)
					feedOne(w, e)
				}
				w.Close(tick)
				readings = append(readings, w.Read(roster[i], nil))
			}
			input = append(input[max(len(input)-window+1, 0):], events)
			a, err := aggregate.Combine(spec, dht.Root, tick, roster, readings, nil)
			if err != nil {
				t.Fatal(err)
			}
			if judgeLarge(t, &spec, a, input) {
				known++
			} else {
				absent++
			}
		}
		if known < 10 || absent < 10 {
			t.Errorf("kind %d: %d answers are known and %d absent", spec.Kind, known, absent)
		}
	}
}

func feedOne(w *aggregate.Window, e event) {
	switch w.Spec().Kind {
	case aggregate.Keyed:
		w.AddKey([]byte(e.key), e.amount)
	case aggregate.Distribution:
		w.Observe(e.amount)
	default:
		w.Add(0, e.amount)
	}
}

// judgeLarge holds an answer to sums of any size, and reports whether its first value is known.
func judgeLarge(t *testing.T, spec *aggregate.Spec, a *aggregate.Answer, input [][]event) bool {
	t.Helper()
	total, byKey, count := new(big.Int), map[string]uint64{}, 0.0
	for _, events := range input {
		for _, e := range events {
			total.Add(total, new(big.Int).SetUint64(e.amount))
			byKey[e.key] += e.amount // it wraps only if the total does
			count++
		}
	}
	exact, _ := total.Float64()
	if spec.Kind == aggregate.Distribution {
		exact /= count
	}
	v := a.Values[0]
	if v.Known != total.IsUint64() || v.Known && (exact < v.Lo || v.Hi < exact) {
		t.Fatalf("%+v does not fit %g", v, exact)
	}
	if !v.Known && (a.WithinTolerance || len(a.Top) > 0 || a.Keyed && a.Floor != precision.Unbounded) {
		t.Fatalf("with no total, got %+v", a)
	}
	for _, k := range a.Top {
		if !k.Contains(precision.Exactly(byKey[k.Key])) {
			t.Fatalf("%+v misses %d", k, byKey[k.Key])
		}
		delete(byKey, k.Key)
	}
	for key, amount := range byKey {
		if a.Keyed && amount > a.Floor {
			t.Fatalf("%s has %d, over the floor of %d", key, amount, a.Floor)
		}
	}
	return v.Known
}
