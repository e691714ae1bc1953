package placement_test

import (
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/wire"
	"github.com/treeline-net/treeline/dht"
)

// A pipe is a stream. End 0 opened it, and lanes[i] leads to end i.
type pipe struct {
	names [2]dht.Site
	ends  [2]*member
	lanes [2]lane
}

type lane struct {
	wire.Encoder
	wire.Decoder
	queue []parcel
}

type parcel struct {
	due     time.Time
	message *peerv1.Frame // nil tells of the stream's loss
}

func (c *cluster) send(m *member, envelope aggregate.Envelope) {
	p, to := m.streams[envelope.Stream], 1
	if envelope.Stream.Inbound {
		to = 0
	} else if p == nil {
		p = &pipe{names: [2]dht.Site{m.name, envelope.Stream.Peer}, ends: [2]*member{m}}
		m.streams[envelope.Stream], c.pipes = p, append(c.pipes, p)
	}
	l := &p.lanes[to]
	messages, err := l.Encode(envelope.Frame)
	if err != nil {
		c.t.Fatal(err)
	}
	for _, message := range messages {
		l.queue = append(l.queue, parcel{c.now.Add(c.delay()), message})
	}
}

func (p *pipe) stream(end int) aggregate.Stream {
	return aggregate.Stream{Peer: p.names[1-end], Inbound: end == 1}
}

func (c *cluster) holds(p *pipe, end int) bool {
	m := p.ends[end]
	return m != nil && c.nodes[m.name] == m && m.streams[p.stream(end)] == p
}

// sever breaks a stream. Each end loses what was in flight, and learns of it later.
func (c *cluster) sever(p *pipe) {
	for end := range p.lanes {
		p.lanes[end].queue = []parcel{{due: c.now.Add(c.delay())}}
	}
	if p.ends[1] == nil {
		p.ends[1] = &member{} // it can no longer be accepted
	}
}

// kill stops a node. Its peers hear of that only if its streams are reset.
func (c *cluster) kill(site dht.Site, reset bool) {
	if m := c.nodes[site]; m != nil && reset {
		for _, stream := range slices.SortedFunc(maps.Keys(m.streams), aggregate.Stream.Compare) {
			c.sever(m.streams[stream])
		}
	}
	delete(c.nodes, site)
}

func (c *cluster) deliver(p *pipe, end int) {
	l, m, stream := &p.lanes[end], c.nodes[p.names[end]], p.stream(end)
	for m != nil && len(l.queue) > 0 && !l.queue[0].due.After(c.now) && !c.blocked(stream.Peer, m.name) {
		message := l.queue[0].message
		if l.queue, m.stirred = l.queue[1:], true; p.ends[end] == nil {
			if old := m.streams[stream]; old != nil {
				c.sever(old)
				m.engine.Lose(c.now, stream)
			}
			p.ends[end], m.streams[stream] = m, p
		}
		if !c.holds(p, end) {
			continue
		}
		if message == nil {
			delete(m.streams, stream)
			m.engine.Lose(c.now, stream)
		} else if frame, complete, err := l.Decode(message); err != nil {
			c.t.Fatal(err)
		} else if complete {
			m.engine.Receive(c.now, stream, frame)
		}
	}
}
