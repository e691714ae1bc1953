package ask

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/treeline-net/treeline/node/config/priority"
)

// Limits on a site's scans.
const (
	MaxScans   = 2 // that hold memory, of which one may be in the class bulk
	MaxWaiting = 64
)

// turns keeps scans from taking what capture needs. Only one runs at a time, and so on one
// core. They take turns file by file, so a short question does not wait for a long one.
type turns struct {
	once              sync.Once
	bulk, memory, cpu chan struct{} // each has an item for each holder
	present           atomic.Int32
}

// enter waits for a turn. Unless it fails, the caller must leave.
func (t *turns) enter(ctx context.Context, class priority.Class) (leave func(), err error) {
	t.once.Do(func() {
		t.bulk, t.memory, t.cpu = make(chan struct{}, 1), make(chan struct{}, MaxScans), make(chan struct{}, 1)
	})
	var held []chan struct{}
	leave = func() {
		for _, resource := range held {
			<-resource
		}
		t.present.Add(-1)
	}
	present := t.present.Add(1)
	if present > MaxScans+MaxWaiting {
		leave()
		return nil, fmt.Errorf("it has %d questions waiting", MaxWaiting)
	}
	needed := []chan struct{}{t.memory, t.cpu}
	if class == priority.Bulk {
		needed = []chan struct{}{t.bulk, t.memory, t.cpu}
	}
	for _, resource := range needed {
		select {
		case resource <- struct{}{}:
			held = append(held, resource)
		case <-ctx.Done():
			leave()
			return nil, ctx.Err()
		}
	}
	return leave, nil
}

// yield lets the other scan, if there is one, have a turn.
func (t *turns) yield() {
	<-t.cpu
	t.cpu <- struct{}{}
}
