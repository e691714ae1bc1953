package testnet

import (
	"context"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
)

// A run is one life of a site's node, as the parent sees it.
type run struct {
	*process
	imposed conditions // what it was last told

	calling sync.Mutex // held from an order to its reply
	answers chan reply
	// doomed says that its end is no failure of the testnet.
	doomed atomic.Bool
	ended  chan struct{}
	cause  error // set before ended is closed
}

func startRun(s setup, history *os.File) (*run, error) {
	p, err := startProcess(s, history)
	if err != nil {
		return nil, err
	}
	return &run{process: p, answers: make(chan reply, 1), ended: make(chan struct{})}, nil
}

// attend feeds the process and takes its replies, until it has ended.
func (r *run) attend(traffic func() ([]byte, error)) {
	defer close(r.ended)
	for r.cause == nil {
		switch next, err := r.reply(); {
		case err != nil:
			r.cause = err
		case !next.Hungry:
			r.answers <- next
		default:
			r.cause = r.feed(traffic)
		}
	}
	r.kill()
	_ = r.wait() // cause says more
}

func (r *run) feed(traffic func() ([]byte, error)) error {
	data, err := traffic()
	if err != nil {
		return fmt.Errorf("site %s: %w", r.site, err)
	}
	_ = r.orders.Encode(order{Traffic: data}) // if the process has died, its next reply says why
	return nil
}

// call sends an order, unless that is nil, and waits for the next reply.
func (r *run) call(ctx context.Context, o *order) (reply, error) {
	// A caller that gives up must not leave its reply to the next.
	answered := make(chan reply, 1)
	go func() {
		r.calling.Lock()
		defer r.calling.Unlock()
		if o != nil {
			_ = r.orders.Encode(o) // as above
		}
		select {
		case answer := <-r.answers:
			answered <- answer
		case <-r.ended:
		}
	}()
	select {
	case answer := <-answered:
		return answer, nil
	case <-r.ended:
		return reply{}, r.cause
	case <-ctx.Done():
		return reply{}, fmt.Errorf("the process of site %s does not respond: %w", r.site, ctx.Err())
	}
}

// end kills the process, and waits for it.
func (r *run) end() {
	r.doomed.Store(true)
	r.kill()
	<-r.ended
}
