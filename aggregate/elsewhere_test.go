package aggregate_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// Its twin is a window that takes all of the input for its own.
func TestASitesOwnAnswerIsAsIfItOwnedEverything(t *testing.T) {
	const rate = 100
	near := func(a, b float64) bool { return math.Abs(a-b) <= 1e-4*b }
	for _, kind := range []aggregate.Kind{aggregate.Keyed, aggregate.Min, aggregate.Max} {
		spec, rng := specOf("m", kind, precision.Tolerance{}), rand.New(rand.NewPCG(uint64(kind), 0))
		split, twin := aggregate.NewWindow(spec, 0), aggregate.NewWindow(spec, 0)
		for tick := aggregate.Tick(epoch); tick < epoch+12; tick++ {
			for range 50 {
				e, part := event{fmt.Sprint("k", rng.IntN(5)), rate * (40 + rng.Uint64N(1460))}, split
				if level := rng.IntN(3); level > 0 && tick < epoch+6 {
					part = split.Elsewhere(level)
				}
				for _, w := range []*aggregate.Window{part, twin} {
					if kind != aggregate.Keyed {
						w.Observe(e.amount)
						continue
					}
					w.AddKey([]byte(e.key), e.amount)
					w.AddKeyVariance([]byte(e.key), varianceOf(e, rate))
				}
			}
			for _, w := range []*aggregate.Window{split, twin} {
				if kind == aggregate.Keyed {
					w.Sample(0, 1500*rate)
					w.Miss(aggregate.Loss{Through: tick, Lost: 9000})
				}
				w.Close(tick)
			}
			got, want := split.Answer("a/b"), twin.Answer("a/b")
			same := near(got.Values[0].Lo, want.Values[0].Lo) && near(got.Values[0].Hi, want.Values[0].Hi) && len(got.Top) == len(want.Top)
			for i := 0; same && i < len(want.Top); i++ {
				same = near(float64(got.Top[i].Lo), float64(want.Top[i].Lo)) && near(float64(got.Top[i].Hi), float64(want.Top[i].Hi))
			}
			if !same || got.Confidence != want.Confidence {
				t.Fatalf("kind %d at %d: got %v %v, want %v %v", kind, tick-epoch, got.Values, got.Top, want.Values, want.Top)
			}
		}
	}
}

func TestUnsoundLevelsAreRefused(t *testing.T) {
	spec := specOf("m", aggregate.Sum, precision.Tolerance{})
	w := aggregate.NewWindow(spec, 0)
	w.Close(epoch)
	noSuchCell := aggregate.Report{Cells: []aggregate.CellRange{{Cell: 99}}}
	for _, levels := range [][]aggregate.Level{
		{{Level: 0}}, {{Level: dht.MaxNameDepth + 1}}, {{Level: 2}, {Level: 2}}, {{Level: 1, Report: noSuchCell}},
	} {
		r := w.Read("a", nil)
		r.Elsewhere = levels
		if _, err := aggregate.Combine(spec, dht.Root, epoch, dht.Set{"a"}, []aggregate.Report{r}, nil); err == nil {
			t.Errorf("%v passed", levels)
		}
	}
}
