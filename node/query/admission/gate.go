package admission

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/treeline-net/treeline/node/config/priority"
)

// MaxWait is the longest that a query waits for a worker.
const MaxWait = 2 * time.Second

// ErrBusy says that a class's queue is too long: it is full, or took over MaxWait.
var ErrBusy = errors.New("the queue is too long")

// A Gate lets goroutines through as a Scheduler decides. It is safe for
// concurrent use.
type Gate struct {
	config Config

	mu        sync.Mutex
	scheduler *Scheduler[chan struct{}] // a query's channel is closed when it may start
}

// NewGate returns a gate whose workers are all idle.
func NewGate(config Config) (*Gate, error) {
	scheduler, err := NewScheduler[chan struct{}](config)
	if err != nil {
		return nil, err
	}
	return &Gate{config: config, scheduler: scheduler}, nil
}

// Config is what the gate was made with.
func (g *Gate) Config() Config { return g.config }

// Enter waits for a worker, which the caller holds until it calls Leave. It
// fails, holding none, with ErrBusy or the context's error.
func (g *Gate) Enter(ctx context.Context, class priority.Class) error {
	start := make(chan struct{})
	g.mu.Lock()
	ticket, queued := g.scheduler.Add(class, start)
	started := g.startNext()
	g.mu.Unlock()
	switch {
	case !queued:
		return ErrBusy
	case started == start:
		return nil
	}

	err := ErrBusy
	select {
	case <-start:
		return nil
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(MaxWait):
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.scheduler.Remove(ticket) {
		return err
	}
	return nil // its turn came meanwhile
}

// Leave frees the caller's worker.
func (g *Gate) Leave(class priority.Class) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.scheduler.Done(class)
	g.startNext()
}

func (g *Gate) startNext() chan struct{} {
	start, ok := g.scheduler.Next()
	if ok {
		close(start)
	}
	return start
}

// Waiting is the length of a class's queue.
func (g *Gate) Waiting(class priority.Class) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.scheduler.Waiting(class)
}
