package rules

import (
	"math"
	"math/big"
	"math/rand/v2"
	"testing"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

func TestTheDifferenceOfTwoTotalsIsExact(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 1500 {
		var running, before total
		kind, want := []event.Kind{event.Int, event.Float, event.Float}[round%3], new(big.Rat)
		for i := range 8 {
			sign := int64(1 - 2*random.IntN(2))
			v := event.IntOf(sign * []int64{math.MaxInt64, math.MinInt64, 1, random.Int64() >> random.IntN(64)}[random.IntN(4)])
			exact := big.NewRat(v.Int(), 1)
			if kind == event.Float {
				x := math.Ldexp(random.Float64(), random.IntN(120)-60)
				if round%3 == 2 {
					x = []float64{x, math.MaxFloat64, math.SmallestNonzeroFloat64, 0x1p970}[random.IntN(4)]
				}
				v = event.FloatOf(float64(sign) * x)
				exact.SetFloat64(v.Float())
			}
			if running = running.plus(totalOf(v)); i < 4 {
				before = running
			} else {
				want.Add(want, exact)
			}
		}
		nearest, _ := want.Float64()
		sum := event.FloatOf(nearest)
		if kind == event.Int {
			sum = intIf(want.Num().IsInt64(), want.Num().Int64())
		}
		if got := running.minus(before).result(lang.Aggregate{Function: lang.Sum, Of: &lang.Expr{Kind: kind}}); got != sum {
			t.Fatalf("round %d: the sum is %v, want %v", round, got, sum)
		}
	}
}

func TestEverydayTotalsDoNotAllocate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var floats, ints total
	allocations := testing.AllocsPerRun(1, func() {
		for range 100_000 {
			floats = floats.plus(totalOf(event.FloatOf(float64(1+random.IntN(1e7)) / 1000)))
			ints = ints.plus(totalOf(event.IntOf(random.Int64())))
		}
	})
	if allocations > 0 {
		t.Errorf("they took %v allocations", allocations)
	}
}
