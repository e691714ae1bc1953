package precision_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/treeline-net/treeline/precision"
)

func ExampleTolerance_Revise() {
	tolerance := precision.Tolerance{Relative: 0.1}
	var promised precision.Range
	for _, value := range []uint64{5, 1000, 1040, 1060} {
		next := tolerance.Revise(promised, precision.Exactly(value), 0)
		fmt.Println(value, next, "sent:", next != promised)
		promised = next
	}
	// Output:
	// 5 [5, 5] sent: true
	// 1000 [953, 1048] sent: true
	// 1040 [953, 1048] sent: false
	// 1060 [1010, 1110] sent: true
}

func anySize(rng *rand.Rand) uint64 { return rng.Uint64() >> rng.IntN(65) }

func anyRange(rng *rand.Rand) precision.Range {
	lo := anySize(rng)
	return precision.Range{Lo: lo, Hi: precision.Sum(lo, anySize(rng)>>20)}
}

func TestReviseIsTrueNarrowAndThenSilent(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	for range 50_000 {
		some := func(most float64) float64 { return most * rng.Float64() * float64(rng.IntN(2)) }
		tolerance := precision.Tolerance{Absolute: some(1000), Share: some(0.01), Relative: some(0.9)}
		promised, actual, total := anyRange(rng), anyRange(rng), anySize(rng)
		next := tolerance.Revise(promised, actual, total)
		switch {
		case !next.Contains(actual):
			t.Fatalf("%+v: %v misses %v", tolerance, next, actual)
		case tolerance.Allows(actual, total) && !tolerance.Allows(next, total):
			t.Fatalf("%+v: %v is too wide around %v, of %d", tolerance, next, actual, total)
		case tolerance.Revise(next, actual, total) != next:
			t.Fatalf("%+v: %v is revised again for the same %v", tolerance, next, actual)
		}
	}
}

func TestFloorFollowsTheTotalInSteps(t *testing.T) {
	allowance := precision.Allowance{Coarse: 0.1}
	var floor uint64
	for _, step := range []struct{ total, actual, want uint64 }{
		{1000, 0, 96}, {970, 0, 96}, {1350, 0, 96}, {880, 0, 84}, {2000, 0, 192}, {2000, 500, 500}, {0, 0, 0},
	} {
		if floor = allowance.ReviseFloor(floor, step.actual, step.total); floor != step.want {
			t.Fatalf("%+v: the floor is %d", step, floor)
		}
	}
}

func TestSumStopsAtTheLargestCount(t *testing.T) {
	if got := (precision.Range{Lo: 1, Hi: math.MaxUint64}).Add(precision.Exactly(1)); got != (precision.Range{Lo: 2, Hi: math.MaxUint64}) {
		t.Errorf("got %v", got)
	}
}

func TestRefineKeepsAGrantsPartOfTheWhole(t *testing.T) {
	whole := precision.Allowance{Tolerance: precision.Tolerance{Share: 0.25, Relative: 0.5}}
	finer := precision.Allowance{Tolerance: precision.Tolerance{Share: 0.125}}
	for _, factor := range []float64{0.5, 1, 2} {
		if got := whole.Scale(factor).Refine(whole, finer); got != finer.Scale(factor) {
			t.Errorf("%v times the whole is refined to %+v", factor, got)
		}
	}
}
