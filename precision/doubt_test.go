package precision_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/treeline-net/treeline/precision"
)

// A population is so many packets of one size, sampled at one rate.
type population struct{ packets, size, rate float64 }

func sample(rng *rand.Rand, mix []population) (truth, counted uint64, variance float64, weight uint64) {
	for _, p := range mix {
		truth += uint64(p.packets * p.size)
		weight = max(weight, uint64(p.rate*1500))
		gap := func() float64 { return math.Ceil(rng.ExpFloat64() / -math.Log1p(-1/p.rate)) }
		for at := gap(); at <= p.packets; at += gap() {
			counted += uint64(p.size * p.rate)
			variance += p.size * p.rate * p.size * p.rate * (1 - 1/p.rate)
		}
	}
	return truth, counted, variance, weight
}

var mixes = map[string][]population{
	"hardly a sample":       {{700, 1500, 1000}},
	"just past the weight":  {{8000, 1500, 1000}},
	"a few":                 {{20_000, 1500, 1000}},
	"many":                  {{300_000, 1500, 1000}},
	"small, and some large": {{100_000, 60, 1000}, {3000, 1500, 1000}},
	"mixed rates":           {{2000, 1400, 10}, {40_000, 900, 8192}},
	"one in two":            {{300, 1500, 2}},
}

func TestSampledHoldsTheTrafficAndHalfOfItDoesNot(t *testing.T) {
	const draws = 4000
	for name, mix := range mixes {
		rng := rand.New(rand.NewPCG(1, 2))
		misses, tightMisses := 0, 0
		for range draws {
			truth, counted, variance, weight := sample(rng, mix)
			if !precision.Sampled(precision.Exactly(counted), variance, weight).Contains(precision.Exactly(truth)) {
				misses++
			}
			if !precision.Sampled(precision.Exactly(counted), variance/4, 0).Contains(precision.Exactly(truth)) {
				tightMisses++
			}
		}
		if misses > draws/1000 || tightMisses < draws/100 {
			t.Errorf("%s: %d of %d miss, and %d at half the margin", name, misses, draws, tightMisses)
		}
	}
}

// The chances are Poisson's own, and no simulation's.
func TestEachEndFailsAtMostAsOftenAsAllowed(t *testing.T) {
	const weight, allowed = 1e6, (1 - precision.Confidence) / 2
	rangeOf := func(samples float64) precision.Range {
		return precision.Sampled(precision.Exactly(uint64(samples*weight)), samples*weight*weight, weight)
	}
	for mean := 0.001; mean < 500; mean *= 1.02 {
		var tooHigh, tooLow float64
		for samples, chance := 0.0, math.Exp(-mean); samples < 2*mean+50; samples++ {
			if r := rangeOf(samples); float64(r.Lo) > mean*weight {
				tooHigh += chance
			} else if float64(r.Hi) < mean*weight {
				tooLow += chance
			}
			chance *= mean / (samples + 1)
		}
		if tooHigh > allowed || tooLow > allowed {
			t.Errorf("at a mean of %g samples, the ends fail with chances of %g and %g", mean, tooHigh, tooLow)
		}
	}
	// A list picks the keys that were lucky, of which a flood has millions. So a few samples prove nothing.
	if few := rangeOf(15); few.Lo != 0 {
		t.Errorf("15 samples show %d", few.Lo)
	}
}

func TestVariancesAddUpAndMarginsDoNot(t *testing.T) {
	site := precision.Exactly(1e9)
	sampled := precision.Doubt{Spread: 1e6, Weight: 1e6}
	var zone precision.Tally
	for range 100 {
		zone.Add(site, sampled)
	}
	width := zone.Doubt().Traffic(zone.Counted).Width()
	if one := sampled.Traffic(site).Width(); width < 9*one || width > 10*one {
		t.Errorf("100 sites are %d wide, and one %d", width, one)
	}
	zone.Add(precision.Exactly(1e15), precision.Doubt{})
	if with := zone.Doubt().Traffic(zone.Counted).Width(); with > width+2 {
		t.Errorf("a site that is not sampled widened %d to %d", width, with)
	}
}

func TestARevisedDoubtCoversTheActualAndSeldomChanges(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	var promised precision.Doubt
	changes, level := 0, 0.5
	for range 1000 {
		level *= 1 + 0.01*rng.NormFloat64()
		actual := precision.Doubt{Spread: 1e6 * level, Weight: 2e6, Shared: level / 9, Lost: uint64(1e4 * level), Spurious: uint64(1e5 * level)}
		next := promised.Revise(actual)
		if counted := precision.Exactly(1e8); !next.Traffic(counted).Contains(actual.Traffic(counted)) {
			t.Fatalf("%+v does not cover %+v", next, actual)
		}
		if next != promised {
			changes++
		}
		promised = next
	}
	if changes > 100 || promised.Revise(precision.Doubt{}) != (precision.Doubt{}) {
		t.Errorf("it changed %d times, and with no doubt left it is %+v", changes, promised.Revise(precision.Doubt{}))
	}
}
