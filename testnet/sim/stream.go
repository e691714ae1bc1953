package sim

import (
	"fmt"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/wire"
	"github.com/treeline-net/treeline/node/cluster/link"
	"github.com/treeline-net/treeline/testnet/sim/cost"
	"github.com/treeline-net/treeline/testnet/sim/network"
)

// An end is one side of a stream.
type end struct {
	name    aggregate.Stream
	machine *machine
	node    *node // nil until the stream has been accepted
	out     lane
}

// A lane is one direction of a stream. What enters it leaves in order.
type lane struct {
	cluster  *cluster
	from, to *end
	encoder  wire.Encoder
	decoder  wire.Decoder
	queue    []parcel
	last     time.Duration // nothing arrives before this
	stalled  bool
}

type parcel struct {
	arrives  time.Duration
	messages []*peerv1.Frame // nil for the end of the stream
}

func (n *node) send(envelope aggregate.Envelope) {
	c, e := n.cluster, n.streams[envelope.Stream]
	if e == nil && envelope.Stream.Inbound {
		return
	} else if e == nil {
		e = n.dial(c.named[envelope.Stream.Peer])
	}
	if len(e.out.queue) >= link.MaxQueued {
		e.close()
		n.engine.Lose(n.now(), e.name)
		return
	}
	// A node that steps back from hosting passes on the audit's ask before it can be stopped.
	envelope.Frame.Asks = nil
	messages, err := e.out.encoder.Encode(envelope.Frame)
	if err != nil {
		c.fail(fmt.Errorf("%s cannot encode its frame: %w", n.site, err))
		return
	}
	size := cost.Size(messages)
	c.Count(n.index, e.out.to.machine.index, c.job.updates(&envelope.Frame), size)
	e.out.post(messages, size)
}

func (n *node) dial(peer *machine) *end {
	c := n.cluster
	near := &end{name: aggregate.Stream{Peer: peer.site}, machine: n.machine, node: n}
	far := &end{name: aggregate.Stream{Peer: n.site, Inbound: true}, machine: peer}
	near.out = lane{cluster: c, from: near, to: far, last: c.clock.Now() + network.Dial(&n.port, &peer.port)}
	far.out = lane{cluster: c, from: far, to: near}
	n.streams[near.name] = near
	return near
}

// open reports whether a live node still holds this end.
func (e *end) open() bool { return e.node != nil && e.node.alive() && e.node.streams[e.name] == e }

func (e *end) close() {
	delete(e.node.streams, e.name)
	e.out.post(nil, 0)
}

func (l *lane) post(messages []*peerv1.Frame, size int) {
	c := l.cluster
	l.last = max(l.last, network.Transit(c.linkRand, c.clock.Now(), &l.from.machine.port, &l.to.machine.port, size))
	l.queue = append(l.queue, parcel{l.last, messages})
	c.clock.At(l.last, l.deliver)
}

// deliver hands over what has arrived. A partition holds it back, as TCP would.
func (l *lane) deliver() {
	c := l.cluster
	for len(l.queue) > 0 && l.queue[0].arrives <= c.clock.Now() && !l.stalled {
		if !l.from.machine.reaches(l.to.machine) {
			l.stalled = true
			c.stalled = append(c.stalled, l)
			return
		}
		p := l.queue[0]
		l.queue = l.queue[1:]
		l.hand(p)
	}
}

func (l *lane) hand(p parcel) {
	e, n := l.to, l.to.machine.node
	switch {
	case n == nil:
		// A dead machine says nothing, and no later frame may follow this one.
		if e.node == nil {
			e.node = &node{machine: e.machine}
		}
		return
	case e.node == nil && !l.from.open():
		return // the caller gave up before it got through
	case e.node == nil:
		if old := n.streams[e.name]; old != nil {
			old.close()
			n.engine.Lose(n.now(), e.name)
		}
		e.node, n.streams[e.name] = n, e
	}
	switch {
	case !e.open() && p.messages != nil && e.node != n:
		e.node = n
		e.out.post(nil, 0) // a machine that has restarted resets the stream
		return
	case !e.open():
		return
	case p.messages == nil:
		delete(n.streams, e.name)
		n.engine.Lose(n.now(), e.name)
	}
	for _, m := range p.messages {
		if frame, complete, err := l.decoder.Decode(m); err != nil {
			l.cluster.fail(fmt.Errorf("%s cannot decode a frame from %s: %w", n.site, e.name.Peer, err))
		} else if complete {
			n.engine.Receive(n.now(), e.name, frame)
		}
	}
	n.step()
}
