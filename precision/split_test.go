package precision_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/precision"
)

func evenSplit(children int) *precision.Split {
	split := &precision.Split{Weights: [][]float64{slices.Repeat([]float64{1 / float64(children)}, children)}}
	for range children {
		claim := precision.NewClaim()
		claim.Least, claim.Most = 0.1, 16
		split.Claims = append(split.Claims, &claim)
	}
	return split
}

func factorsOf(split *precision.Split) (factors []float64) {
	for _, claim := range split.Claims {
		factors = append(factors, claim.Factor)
	}
	return factors
}

// costOfWalks counts the reports and grants of random walks with the given steps.
func costOfWalks(t *testing.T, policy precision.Policy, seed uint64, steps []float64) (cost int) {
	const evenWidth = 4000
	rng, split := rand.New(rand.NewPCG(seed, 0)), evenSplit(len(steps))
	values, promised := slices.Repeat([]float64{1e9}, len(steps)), make([]precision.Range, len(steps))
	for turn := 1; turn <= 2000; turn++ {
		for i, claim := range split.Claims {
			values[i] += rng.NormFloat64() * steps[i]
			next := precision.Tolerance{Absolute: evenWidth * claim.Factor}.Revise(promised[i], precision.Exactly(uint64(values[i])), 0)
			updates := 0
			if next != promised[i] {
				updates = 1
			}
			claim.Charge(updates)
			cost, promised[i] = cost+updates, next
		}
		before := factorsOf(split)
		split.Settle(policy, turn)
		// Until a child has narrowed its range, it still uses its old grant.
		inUse := factorsOf(split)
		for i := range inUse {
			if inUse[i] != before[i] {
				cost++
			}
			inUse[i] = max(inUse[i], before[i])
		}
		if load := split.Load(inUse); load > 1+1e-6 {
			t.Fatalf("turn %d: %v of the budget is in use", turn, load)
		}
	}
	return cost
}

func TestTuningPaysAmongUnlikeChildrenAndIsFreeAmongAlike(t *testing.T) {
	for seed := range uint64(5) {
		for _, c := range []struct {
			steps []float64
			most  float64
		}{
			{append(slices.Repeat([]float64{20}, 14), 1000, 1000), 0.5},
			{slices.Repeat([]float64{1000}, 16), 1.03},
			{slices.Repeat([]float64{200}, 16), 1.03},
			{slices.Repeat([]float64{500}, 3), 1.03},
		} {
			tuned, even := costOfWalks(t, precision.Tuned{}, seed, c.steps), costOfWalks(t, precision.Even{}, seed, c.steps)
			if float64(tuned) > c.most*float64(even) {
				t.Errorf("seed %d, steps %v: tuned costs %d and even %d", seed, c.steps, tuned, even)
			}
		}
	}
}

type greedy struct{}

func (greedy) Divide(*precision.Split) []float64 { return []float64{9, 1} }

func TestNoPolicyOrDriftOverspends(t *testing.T) {
	split := evenSplit(2)
	split.Drifts = true
	for turn := 1; turn <= 6; turn++ {
		split.Settle(greedy{}, turn)
	}
	if f := factorsOf(split); math.Abs(f[0]/f[1]-9) > 1e-9 || split.Load(f) > 1 {
		t.Errorf("a greedy policy got %v", f)
	}
	split.Weights = append(split.Weights, []float64{1, 0})
	split.Settle(greedy{}, 7)
	if f := factorsOf(split); f[0] > 1 {
		t.Errorf("a child that holds all of one cell keeps %v", f[0])
	}
}
