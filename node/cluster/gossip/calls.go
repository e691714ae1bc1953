package gossip

import (
	"sync"
	"time"
)

// callsAtOnce bounds the exchanges that a node begins to spread news.
const callsAtOnce = 16

// calls runs a node's outgoing calls, which may each take long on a thin link.
// The zero value is ready.
type calls struct {
	running sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	waiting map[string]func() // by address
	busy    map[string]bool   // likewise
	idle    chan struct{}     // if not nil, closed when none is busy
}

// start runs a call at once, unless the node has stopped.
func (c *calls) start(call func()) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		c.running.Go(call)
	}
	return !c.closed
}

// queue runs a call once no other to that address is running. It replaces one that waits.
func (c *calls) queue(address string, call func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		c.waiting, c.busy = map[string]func(){}, map[string]bool{}
	}
	c.waiting[address] = call
	c.advance()
}

func (c *calls) advance() {
	for address, call := range c.waiting {
		if c.closed || len(c.busy) == callsAtOnce {
			break
		}
		if c.busy[address] {
			continue
		}
		delete(c.waiting, address)
		c.busy[address] = true
		c.running.Go(func() {
			call()
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.busy, address)
			c.advance()
		})
	}
	if c.idle != nil && len(c.busy) == 0 {
		close(c.idle)
		c.idle = nil
	}
}

// drain gives the queued calls some time to end.
func (c *calls) drain(patience time.Duration) {
	idle := make(chan struct{})
	c.mu.Lock()
	c.idle = idle
	c.advance()
	c.mu.Unlock()
	select {
	case <-idle:
	case <-time.After(patience):
	}
}

// wait lets no more calls start, and returns when all have ended.
func (c *calls) wait() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.running.Wait()
}
