package node

import (
	"context"
	"errors"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/link"
)

var errStopped = errors.New("the node is stopping")

// An overlay is the one goroutine that owns a node's engine and its streams.
// Every other goroutine reaches them through do.
type overlay struct {
	engine *aggregate.Engine
	links  *link.Table
	clock  *clock.Clock // nil in replay
	// stepped is called after each step, with the answers that it gave.
	stepped func([]*aggregate.Answer)
	settled func([]*aggregate.Answer) // set if the engine is to tell of those
	waits   func([]aggregate.Wait)    // nil in replay, which has none
	lost    func(error)               // set in replay, which cannot go on without a stream

	calls   chan func()
	stopped chan struct{}
}

func newOverlay(specs []aggregate.Spec, links link.Config, wall *clock.Clock, stepped func([]*aggregate.Answer)) (*overlay, error) {
	links.Unpaced = wall == nil
	engine, err := aggregate.NewEngine(aggregate.Config{Site: links.Site, Specs: specs, Replay: wall == nil})
	if err != nil {
		return nil, err
	}
	return &overlay{
		engine: engine, links: link.NewTable(links), clock: wall, stepped: stepped,
		calls: make(chan func()), stopped: make(chan struct{}),
	}, nil
}

// now is the engine's time. In replay it stands still, so nothing times out.
func (o *overlay) now() time.Time {
	if o.clock == nil {
		return time.Unix(0, 0)
	}
	return o.clock.Now()
}

// run drives the engine until ctx is done.
func (o *overlay) run(ctx context.Context) error {
	defer close(o.stopped)
	defer o.links.Close()
	wake := time.NewTimer(0)
	defer wake.Stop()
	for {
		var lost error
		select {
		case <-ctx.Done():
			return nil
		case <-wake.C:
		case call := <-o.calls:
			call()
		case event := <-o.links.Events():
			lost = o.links.Deliver(event, o.engine, o.now())
		}
		// Frames that have already arrived count before any deadline does.
		for range len(o.links.Events()) {
			lost = errors.Join(lost, o.links.Deliver(<-o.links.Events(), o.engine, o.now()))
		}
		out := o.engine.Step(o.now())
		if o.clock == nil {
			for _, closure := range out.Close {
				lost = errors.Join(lost, closure.Fault)
			}
			if lost != nil {
				o.lost(lost)
			}
		} else if !out.Wake.IsZero() {
			wake.Reset(out.Wake.Sub(o.now()))
		}
		o.links.Dispatch(out)
		if len(out.Settled) > 0 {
			o.settled(out.Settled)
		}
		if len(out.Waits) > 0 {
			o.waits(out.Waits)
		}
		o.stepped(out.Answers)
	}
}

// do runs f on the overlay's goroutine, and waits for it. A step follows.
func (o *overlay) do(ctx context.Context, f func()) error {
	done := make(chan struct{})
	select {
	case o.calls <- func() { f(); close(done) }:
		<-done
		return nil
	case <-o.stopped:
		return errStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (o *overlay) setMembership(m gossip.Membership) {
	o.links.Addresses = m.Addresses
	o.engine.SetView(m.View())
}

func (o *overlay) close(windows []*aggregate.Window) {
	for _, w := range windows {
		o.engine.Close(o.now(), w)
	}
}
