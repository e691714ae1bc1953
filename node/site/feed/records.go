package feed

import (
	"errors"
	"slices"
	"sync"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/metric"
)

// MaxWaitingPoints bounds the points that wait for their tick, which is for about a
// second. metric.MaxSum bounds their numbers.
const MaxWaitingPoints = 1 << 18

// ErrRecordsFull refuses a batch that would pass one of those limits.
var ErrRecordsFull = errors.New("the site has taken all that it can in this second; send again in a moment, or add numbers up first")

// Records holds applications' numbers until their second ends. It is safe for
// concurrent use.
type Records struct {
	Clock *clock.Clock

	mu      sync.Mutex
	batches []recorded
	points  int
	sum     float64
}

type recorded struct {
	spec   uint64
	second aggregate.Tick
	points []metric.Point
	sum    float64
}

// Add takes all the points, which must fit the metric, or none.
func (r *Records) Add(m *metric.Metric, points []metric.Point) error {
	if len(points) == 0 {
		return nil
	}
	b := recorded{spec: m.Hash(), points: points}
	for _, p := range points {
		for _, n := range p.Numbers {
			b.sum += float64(n)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.points+len(points) > MaxWaitingPoints || r.sum+b.sum > metric.MaxSum {
		return ErrRecordsFull
	}
	// Read under the lock, the time cannot lie in a second that has been taken.
	b.second = aggregate.Tick(r.Clock.Now().Unix())
	r.batches, r.points, r.sum = append(r.batches, b), r.points+len(points), r.sum+b.sum
	return nil
}

// Clear drops what is waiting, as is needed when its seconds were misnamed.
func (r *Records) Clear() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches, r.points, r.sum = nil, 0, 0
}

func (r *Records) takeBefore(tick aggregate.Tick) (taken []recorded) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches = slices.DeleteFunc(r.batches, func(b recorded) bool {
		if b.second < tick {
			taken, r.points, r.sum = append(taken, b), r.points-len(b.points), r.sum-b.sum
		}
		return b.second < tick
	})
	return taken
}

// takeRecords passes over the batches of a spec that has since been changed, or is dormant.
func (s *Site) takeRecords(tick aggregate.Tick) {
	for _, b := range s.config.Records.takeBefore(tick) {
		if i := slices.IndexFunc(s.fed, func(f fed) bool { return f.hash == b.spec }); i >= 0 && s.fed[i].window.Running() {
			for _, p := range b.points {
				s.fed[i].record(p)
			}
		}
	}
}

func (f fed) record(p metric.Point) {
	switch {
	case f.Band != nil:
		f.window.AddKey(f.Band([]byte(p.Key), p.Numbers[0]), 1)
	case f.Kind == aggregate.Keyed:
		f.window.AddKey([]byte(p.Key), p.Numbers[0])
	case f.Kind == aggregate.Sum || f.Kind == aggregate.Ratio:
		for value, n := range p.Numbers {
			f.window.Add(value, n)
		}
	default:
		f.window.Observe(p.Numbers[0])
	}
}
