package wire

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/treeline-net/treeline/precision"
)

func TestAShortenedBoundIsStillOne(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	bounds := []float64{0, 1, math.Nextafter(1, 0), math.Nextafter(1, 2)}
	for range 1000 {
		bounds = append(bounds, math.Ldexp(1+rng.Float64(), rng.IntN(200)-100))
	}
	for _, bound := range bounds {
		if got := lengthen(shorten(bound)); got < bound || got > 1.01*bound || bound <= 1 && got > 1 {
			t.Errorf("%v arrives as %v", bound, got)
		}
	}
	greatest := precision.Doubt{Spread: lengthen(shorten(math.MaxFloat32))}
	if !greatest.Valid() || greatest.Traffic(precision.Exactly(1)).Hi != precision.Unbounded {
		t.Errorf("the greatest spread arrives as %v", greatest.Spread)
	}
}
