package site

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/treeline-net/treeline/aggregate"
)

// maxReads bounds what queries can add to the work of one tick.
const maxReads = 32

// reads are the queries that wait for the site to close a tick.
type reads struct {
	mu      sync.Mutex
	waiting []*read
}

type read struct {
	spec uint64
	tick aggregate.Tick
	keys []string
	done chan aggregate.Report // closed if the site has no such window and tick
}

// Read waits until the site has closed a tick, and reads the window of a spec at it.
func (in *Inbox) Read(ctx context.Context, spec uint64, tick aggregate.Tick, keys []string) (aggregate.Report, error) {
	r := &read{spec, tick, keys, make(chan aggregate.Report, 1)}
	added := in.reads.add(r)
	if !added {
		return aggregate.Report{}, ErrBusy
	}
	defer in.reads.take(func(other *read) bool { return other == r })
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

func (q *reads) add(r *read) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == maxReads {
		return false
	}
	q.waiting = append(q.waiting, r)
	return true
}

func (q *reads) take(wanted func(*read) bool) (taken []*read) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(r *read) bool {
		if wanted(r) {
			taken = append(taken, r)
		}
		return wanted(r)
	})
	return taken
}

func (s *Site) answerReads() {
	for _, r := range s.config.Inbox.reads.take(func(r *read) bool { return r.tick <= s.tick }) {
		if w := s.Window(r.spec); w != nil && w.Tick() == r.tick {
			r.done <- w.Read(s.config.Name, r.keys)
		}
		close(r.done)
	}
}
