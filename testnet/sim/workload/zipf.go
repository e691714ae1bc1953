package workload

import (
	"math"
	"math/bits"
)

// A zipf draws ranks from 0 with weights 1/(rank+1)^exponent. It is Walker's alias
// table, which takes one random number and one look-up for a draw.
type zipf []column

// A column gives its own rank with a chance of own/2^32, and else the other.
type column struct{ own, other uint32 }

func newZipf(ranks int, exponent float64) zipf {
	weights, sum := make([]float64, ranks), 0.0
	for rank := range weights {
		weights[rank] = math.Pow(float64(rank+1), -exponent)
		sum += weights[rank]
	}
	z := make(zipf, ranks)
	var light, heavy []uint32
	file := func(rank uint32) {
		if weights[rank] < 1 {
			light = append(light, rank)
		} else {
			heavy = append(heavy, rank)
		}
	}
	for rank := range uint32(ranks) {
		weights[rank] *= float64(ranks) / sum
		z[rank].other = rank
		file(rank)
	}
	for len(light) > 0 && len(heavy) > 0 {
		l, h := light[len(light)-1], heavy[len(heavy)-1]
		light, heavy = light[:len(light)-1], heavy[:len(heavy)-1]
		z[l] = column{uint32(weights[l] * (1 << 32)), h}
		weights[h] -= 1 - weights[l]
		file(h)
	}
	return z
}

func (z zipf) draw(random uint64) uint32 {
	rank, rest := bits.Mul64(random, uint64(len(z)))
	if c := z[rank]; uint32(rest>>32) >= c.own {
		return c.other
	}
	return uint32(rank)
}
