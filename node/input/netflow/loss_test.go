package netflow

import (
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

var lossTrials = flag.Int("loss-trials", 0, "test the bound on lost exports with so many histories of each kind")

func TestTheBoundOnLostDatagramsHoldsForHeavyTails(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pareto := func(shape float64) func() float64 {
		return func() float64 { return math.Exp(random.ExpFloat64() / shape) }
	}
	trials, histories := 1000, []int{200}
	if *lossTrials > 0 {
		trials, histories = *lossTrials, []int{200, 5000}
	}
	for _, law := range []struct {
		name string
		size func() float64
	}{
		{"Pareto 1.05", pareto(1.05)},
		{"Pareto 1.2", pareto(1.2)},
		{"Pareto 1.2, cut at 100", func() float64 { return min(math.Exp(random.ExpFloat64()/1.2), 100) }},
		{"Pareto 2", pareto(2)},
		{"log-normal 3", func() float64 { return math.Exp(3 * random.NormFloat64()) }},
		{"exponential", random.ExpFloat64},
		{"1 in 20 is 10,000 times as large", func() float64 { return 1 + 9999*float64(random.IntN(20)/19) }},
	} {
		for _, known := range histories {
			losses := []int{1, known / 100, known / 20}
			misses, bounds := make([]int, len(losses)), make([][]float64, len(losses))
			for range trials {
				var h history
				for range known {
					h.add(load{bytes: 1000 * law.size()}, 1, 0)
				}
				for i, lost := range losses {
					var passed float64
					for range lost {
						passed += 1000 * law.size()
					}
					var d Decoder
					d.estimate(&h, float64(lost))
					most := float64(d.doubt.Bytes.Unseen.Most())
					if passed > most {
						misses[i]++
					}
					bounds[i] = append(bounds[i], most/h.newer.bytes.sum)
				}
			}
			for i, lost := range losses {
				slices.Sort(bounds[i])
				t.Logf("%s, %d lost beside %d: %d misses in %d; the median bound is %.3f of what came",
					law.name, lost, known, misses[i], trials, bounds[i][trials/2])
				if allowed := float64(trials) / 1000; float64(misses[i]) > allowed+2*math.Sqrt(allowed) {
					t.Errorf("%s: too many misses", law.name)
				}
			}
		}
	}
}

func TestMostSquaresIsTrueOfAnyPackets(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var r Record
		var squares float64
		for range 1 + random.IntN(6) {
			size := []uint64{leastPacket, ethernetPacket, leastPacket + random.Uint64N(1481)}[random.IntN(3)]
			r.Forward.Bytes += size
			r.Forward.Packets++
			squares += float64(size * size)
		}
		if got := mostSquares(r.Forward, ethernetPacket); got < squares || r.Forward.Packets == 1 && got != squares {
			t.Fatalf("%+v: %v, but the squares are %v", r.Forward, got, squares)
		}
	}
}
