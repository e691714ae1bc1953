package node

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/gossip"
	"github.com/treeline-net/treeline/node/link"
)

var errStopped = errors.New("the node is stopping")

// An overlay is the one goroutine that owns a node's engine and its streams.
// Every other goroutine reaches them through do.
type overlay struct {
	engine *aggregate.Engine
	links  *link.Table
	replay bool
	// stepped is called after each step, with the answers that it gave.
	stepped func([]*aggregate.Answer)

	calls   chan func()
	stopped chan struct{}
}

func newOverlay(config aggregate.Config, log *slog.Logger, stepped func([]*aggregate.Answer)) (*overlay, error) {
	engine, err := aggregate.NewEngine(config)
	if err != nil {
		return nil, err
	}
	return &overlay{
		engine: engine, links: link.NewTable(config.Site, log), replay: config.Replay, stepped: stepped,
		calls: make(chan func()), stopped: make(chan struct{}),
	}, nil
}

// now is the engine's time. In replay it stands still, so nothing times out.
func (o *overlay) now() time.Time {
	if o.replay {
		return time.Unix(0, 0)
	}
	return time.Now()
}

// run drives the engine until ctx is done. In replay a lost stream ends it too.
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
		if o.replay {
			for _, closure := range out.Close {
				lost = errors.Join(lost, closure.Fault)
			}
			if lost != nil {
				return lost
			}
		} else if !out.Wake.IsZero() {
			wake.Reset(time.Until(out.Wake))
		}
		o.links.Dispatch(out)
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
	o.engine.SetView(dht.View{Shape: dht.NewShape(m.Roster), Down: m.Down})
}

func (o *overlay) close(windows []*aggregate.Window) {
	for _, w := range windows {
		o.engine.Close(o.now(), w)
	}
}
