package node

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/site/feed"
)

// maxReadings bounds what queries can add to the work of one tick.
const maxReadings = 32

// readings are the queries that wait for the site to close a tick.
type readings struct {
	mu      sync.Mutex
	waiting []*reading
}

type reading struct {
	spec uint64
	tick aggregate.Tick
	keys []string
	done chan aggregate.Report // closed if the site has no such window and tick
}

// Read waits until the site has closed a tick, and reads the window of a spec at it.
func (n *Node) Read(ctx context.Context, spec uint64, tick aggregate.Tick, keys []string) (aggregate.Report, error) {
	r := &reading{spec, tick, keys, make(chan aggregate.Report, 1)}
	if !n.readings.add(r) {
		return aggregate.Report{}, errors.New("too many queries wait for this site")
	}
	defer n.readings.take(func(other *reading) bool { return other == r })
	select {
	case report, ok := <-r.done:
		if !ok {
			return report, errors.New("the site has no window of that spec and tick")
		}
		return report, nil
	case <-ctx.Done():
		return aggregate.Report{}, ctx.Err()
	}
}

func (q *readings) add(r *reading) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == maxReadings {
		return false
	}
	q.waiting = append(q.waiting, r)
	return true
}

func (q *readings) take(wanted func(*reading) bool) (taken []*reading) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(r *reading) bool {
		if wanted(r) {
			taken = append(taken, r)
		}
		return wanted(r)
	})
	return taken
}

// serve runs on the site's goroutine, once it has ended the second at now.
func (q *readings) serve(name dht.Site, site *feed.Site, now aggregate.Tick) {
	for _, r := range q.take(func(r *reading) bool { return r.tick <= now }) {
		if w := site.Window(r.spec); w != nil && w.Tick() == r.tick {
			r.done <- w.Read(name, r.keys)
		}
		close(r.done)
	}
}
