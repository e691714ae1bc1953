package testnet

import (
	"context"
	"encoding/gob"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/node"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/capture"
	"github.com/treeline-net/treeline/testnet/wan"
)

// conditions are the faults that a live process imposes on its own node.
type conditions struct {
	Paths map[string]wan.Path
	Skew  time.Duration
}

// Usage is what a node's process holds.
type Usage struct {
	Heap       uint64 // bytes that are live after a collection
	Goroutines int
}

// A live is the inside of a live process. It asks for its traffic a second at a
// time, so that an order never waits in the pipe behind traffic that is not due.
type live struct {
	ctx     context.Context // done when the lifeline closes
	replies *gob.Encoder
	traffic chan []byte
	orders  chan order // all the others
	unread  []byte

	network *wan.Network
	clock   clock.Clock
}

// liveSite replies with the node's addresses, and runs it once it has its first
// conditions. The reply to those says that it has joined.
func liveSite(
	ctx context.Context, config node.Config, start time.Time, orders *gob.Decoder, replies *gob.Encoder,
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	l := &live{ctx: ctx, replies: replies, traffic: make(chan []byte, 1), orders: make(chan order, 1), network: wan.New()}
	go func() { l.receive(orders); cancel() }()

	reader, err := capture.NewReader(l, "generated traffic")
	if err != nil {
		return err
	}
	config.Input, config.Network, config.Clock = input.New("generated traffic", reader), l.network, &l.clock
	config.Input.Start = start
	n, err := node.New(config)
	if err != nil {
		return err
	}
	next := reply{Listen: n.Address(), Gossip: n.GossipAddress(), HTTP: n.HTTPAddress()}
	for running := false; replies.Encode(next) == nil; running = true {
		select {
		case o := <-l.orders:
			next = l.execute(o)
		case <-ctx.Done():
			return group.Wait()
		}
		if !running {
			group.Go(func() error { return n.Run(ctx) })
		}
		select {
		case <-n.Joined():
		case <-ctx.Done():
			return group.Wait()
		}
	}
	return nil // the parent has gone
}

// receive never waits: the parent sends one order at a time, and traffic on request.
func (l *live) receive(orders *gob.Decoder) {
	for {
		var o order
		switch {
		case orders.Decode(&o) != nil:
			return
		case o.Traffic != nil:
			l.traffic <- o.Traffic
		default:
			l.orders <- o
		}
	}
}

func (l *live) execute(o order) reply {
	if o.Measure {
		// The second collection frees what the first took out of the pools.
		runtime.GC()
		runtime.GC()
		var memory runtime.MemStats
		runtime.ReadMemStats(&memory)
		return reply{Usage: Usage{memory.HeapAlloc, runtime.NumGoroutine()}}
	}
	l.network.Set(o.Conditions.Paths)
	l.clock.Skew(o.Conditions.Skew)
	return reply{}
}

// Read yields the site's pcap stream.
func (l *live) Read(p []byte) (int, error) {
	if len(l.unread) == 0 {
		if err := l.replies.Encode(reply{Hungry: true}); err != nil {
			return 0, err
		}
		select {
		case l.unread = <-l.traffic:
		case <-l.ctx.Done():
			return 0, l.ctx.Err()
		}
	}
	n := copy(p, l.unread)
	l.unread = l.unread[n:]
	return n, nil
}
