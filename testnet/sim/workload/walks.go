package workload

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

// Level is the one metric that walks feed: the sum of the sites' current values.
func Level(window time.Duration) aggregate.Spec {
	return aggregate.Spec{
		Name: "level", Kind: aggregate.Sum, Window: window, Every: time.Second, Values: []string{"level"}, Gauge: true,
	}
}

// Walks describes a value at each site that takes one normal step a second, and
// bounces off 0.
type Walks struct {
	Start    float64
	Step     float64 // the standard deviation
	Volatile int     // how many sites, picked at random, take steps Factor times as large
	Factor   float64
}

type walkSource struct {
	rng           *rand.Rand
	values, steps []float64
}

// NewWalks returns a source for the metric Level.
func NewWalks(w Walks, sites int, seed uint64) Source {
	s := &walkSource{rng: rand.New(rand.NewPCG(seed, 0))}
	for _, rank := range s.rng.Perm(sites) {
		step := w.Step
		if rank < w.Volatile {
			step *= w.Factor
		}
		s.values = append(s.values, w.Start)
		s.steps = append(s.steps, step)
	}
	return s
}

func (s *walkSource) Close()          {}
func (s *walkSource) Name(Key) string { return "" }

func (s *walkSource) Next(int) ([]Second, error) {
	seconds := make([]Second, len(s.values))
	for i := range seconds {
		s.values[i] = math.Abs(s.values[i] + s.rng.NormFloat64()*s.steps[i])
		// To a collector, a reading is one record.
		seconds[i] = Second{Flows: 1, Metrics: []Input{{Sums: []uint64{uint64(s.values[i])}}}}
	}
	return seconds, nil
}
