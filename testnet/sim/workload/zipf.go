package workload

import (
	"math"
	"math/bits"
	"math/rand/v2"
)

// bandRatio is how many times its width a band of ranks lies from the first rank.
// Weights differ so little within a band that its ranks are drawn alike.
const bandRatio = 256

// A zipf draws ranks from 0 with weights 1/(rank+1)^exponent. It is Walker's alias
// table over bands of ranks, which is small enough to stay in the processor's cache.
type zipf []band

// A band that is picked keeps the draw with a chance of own/2^32, or else passes it on.
type band struct {
	first, width uint32
	own, other   uint32
}

func newZipf(ranks int, exponent float64) zipf {
	var z zipf
	var weights []float64
	var sum float64
	for first := 0; first < ranks; {
		width := min(max(first/bandRatio, 1), ranks-first)
		weight := float64(width) * math.Pow(float64(first)+float64(width+1)/2, -exponent)
		z = append(z, band{first: uint32(first), width: uint32(width), other: uint32(len(z))})
		weights = append(weights, weight)
		sum += weight
		first += width
	}
	var light, heavy []uint32
	file := func(i uint32) {
		if weights[i] < 1 {
			light = append(light, i)
		} else {
			heavy = append(heavy, i)
		}
	}
	for i := range uint32(len(z)) {
		weights[i] *= float64(len(z)) / sum
		file(i)
	}
	for len(light) > 0 && len(heavy) > 0 {
		l, h := light[len(light)-1], heavy[len(heavy)-1]
		light, heavy = light[:len(light)-1], heavy[:len(heavy)-1]
		z[l].own, z[l].other = uint32(weights[l]*(1<<32)), h
		weights[h] -= 1 - weights[l]
		file(h)
	}
	return z
}

func (z zipf) draw(rng *rand.Rand) uint32 {
	random := rng.Uint64()
	i, rest := bits.Mul64(random, uint64(len(z)))
	b := &z[i]
	if uint32(rest>>32) >= b.own {
		b = &z[b.other]
	}
	const lowBits = 20 // too low to have had a say in the band
	return b.first + uint32(random%(1<<lowBits)*uint64(b.width)>>lowBits)
}
