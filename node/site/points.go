package site

import (
	"errors"
	"sync"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
)

// MaxWaitingPoints bounds the points that wait for their tick, which is for about a
// second. metric.MaxSum bounds their numbers.
const MaxWaitingPoints = 1 << 18

// ErrPointsFull refuses a batch that would pass one of those limits.
var ErrPointsFull = errors.New("the site has taken all that it can in this second; " +
	"send again in a moment, or add numbers up first")

// points holds applications' numbers until their second ends. It is safe for concurrent use.
type points struct {
	now func() time.Time

	mu      sync.Mutex
	batches []batch
	count   int
	sum     float64
}

type batch struct {
	spec   uint64
	second aggregate.Tick
	points []metric.Point
	sum    float64
}

func (q *points) add(m *metric.Metric, points []metric.Point) error {
	if len(points) == 0 {
		return nil
	}
	b := batch{spec: m.Hash(), points: points}
	for _, p := range points {
		for _, n := range p.Numbers {
			b.sum += float64(n)
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.count+len(points) > MaxWaitingPoints || q.sum+b.sum > metric.MaxSum {
		return ErrPointsFull
	}
	// Read under the lock, the time cannot lie in a second that has been taken.
	b.second = aggregate.Tick(q.now().Unix())
	q.batches = append(q.batches, b)
	q.count += len(points)
	q.sum += b.sum
	return nil
}

func (q *points) clear() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.batches, q.count, q.sum = nil, 0, 0
}

func (q *points) takeBefore(tick aggregate.Tick) (taken []batch) {
	q.mu.Lock()
	defer q.mu.Unlock()
	var later []batch
	for _, b := range q.batches {
		if b.second >= tick {
			later = append(later, b)
			continue
		}
		taken = append(taken, b)
		q.count -= len(b.points)
		q.sum -= b.sum
	}
	q.batches = later
	return taken
}

// addPoints passes over the batches of a spec that has since been changed, or is dormant.
func (ws *windows) addPoints(batches []batch) {
	for _, b := range batches {
		if m := ws.find(b.spec); m != nil && m.window.Running() {
			m.addPoints(b.points)
		}
	}
}

func (m measured) addPoints(points []metric.Point) {
	for _, p := range points {
		p.Key = m.Mask.Text(p.Key)
		switch {
		case m.KeyRatio:
			for value, n := range p.Numbers {
				m.window.AddKey(m.Band([]byte(p.Key), uint64(value)), n)
			}
		case m.Band != nil:
			m.window.AddKey(m.Band([]byte(p.Key), p.Numbers[0]), 1)
		case m.Kind == aggregate.Keyed:
			m.window.AddKey([]byte(p.Key), p.Numbers[0])
		case m.Kind == aggregate.Sum || m.Kind == aggregate.Ratio:
			for value, n := range p.Numbers {
				m.window.Add(value, n)
			}
		default:
			m.window.Observe(p.Numbers[0])
		}
	}
}
