package admission_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query/admission"
)

// The load of E and Zhu, "Service load management mechanism for CDN" (WCSE 2018).
const (
	servers     = 15
	meanService = 20.0 // seconds
	arrivalRate = 0.1  // a second, in each class
)

// byServers is what the M/M/s formulas give for that load, to three decimals.
var byServers = map[int]struct{ wait, atOnce float64 }{
	3: {8.889, 0.556}, 4: {1.739, 0.826}, 5: {0.398, 0.940}, 6: {0.090, 0.982}, 7: {0.019, 0.995}, 8: {0.004, 0.999},
}

// A job is a query in virtual time.
type job struct {
	class         priority.Class
	arrives, ends float64
}

// simulate gives each class's waits, in seconds, under Poisson arrivals and exponential service.
func simulate(t *testing.T, config admission.Config, arrivals int) (waits [priority.Classes][]float64) {
	config.Workers, config.Queues = servers, [...]int{1000, 1000, 1000}
	s, err := admission.NewScheduler[job](config)
	if err != nil {
		t.Fatal(err)
	}
	random := rand.New(rand.NewPCG(1, 2))
	var working []job // the first to end is first
	for arrival := 0.0; arrivals > 0; {
		now := arrival
		if len(working) > 0 && working[0].ends < arrival {
			s.Done(working[0].class)
			now = working[0].ends
			working = slices.Delete(working, 0, 1)
		} else {
			arrival += random.ExpFloat64() / (arrivalRate * float64(priority.Classes))
			class := priority.Class(random.IntN(int(priority.Classes)))
			if _, queued := s.Add(class, job{class: class, arrives: now}); !queued {
				t.Fatalf("the %v queue is full", class)
			}
			arrivals--
		}
		if j, ok := s.Next(); ok {
			waits[j.class] = append(waits[j.class], now-j.arrives)
			j.ends = now + meanService*random.ExpFloat64()
			i := 0
			for i < len(working) && working[i].ends < j.ends {
				i++
			}
			working = slices.Insert(working, i, j)
		}
	}
	return waits
}

// estimate gives the mean of f and its standard error. Successive waits are
// correlated, so the error comes from the means of long batches.
func estimate(waits []float64, f func(float64) float64) (mean, standardError float64) {
	const batches = 30
	size, squares := len(waits)/batches, 0.0
	for batch := range slices.Chunk(waits[:size*batches], size) {
		m := 0.0
		for _, wait := range batch {
			m += f(wait) / float64(size)
		}
		mean, squares = mean+m/batches, squares+m*m/batches
	}
	return mean, math.Sqrt(max(squares-mean*mean, 0) / (batches - 1))
}

func itself(wait float64) float64 { return wait }
func isZero(wait float64) float64 { return 1 - math.Ceil(min(wait, 1)) }

func TestWithoutLendingEachClassIsAnMMsQueue(t *testing.T) {
	for _, split := range [][priority.Classes]int{{5, 5, 5}, {3, 6, 6}, {3, 5, 7}, {3, 4, 8}} {
		for class, waits := range simulate(t, admission.Config{Weights: split, NoLending: true}, 450_000) {
			want := byServers[split[class]]
			wait, waitError := estimate(waits, itself)
			atOnce, atOnceError := estimate(waits, isZero)
			t.Logf("%v, %d servers: waits %.3f ± %.3f s, %.3f ± %.3f at once", split, split[class], wait, waitError, atOnce, atOnceError)
			const rounding = 0.0005
			if math.Abs(wait-want.wait) > 3*waitError+rounding || math.Abs(atOnce-want.atOnce) > 3*atOnceError+rounding {
				t.Errorf("want %+v", want)
			}
		}
	}
}

func TestLendingShortensTheWaits(t *testing.T) {
	for class, waits := range simulate(t, admission.Config{Weights: [...]int{3, 4, 8}}, 90_000) {
		wait, _ := estimate(waits, itself)
		t.Logf("%v waits %.3f s", priority.Class(class), wait)
		if wait > byServers[6].wait {
			t.Error("that is longer than with 6 servers of its own")
		}
	}
}
