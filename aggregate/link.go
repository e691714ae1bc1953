package aggregate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// Timing of failover. A host answers every frame within ackDelay, with an empty
// one if it has nothing to say, so a sender notices silence without gossip.
const (
	// ackDelay lets one acknowledgement serve two ticks of a second.
	ackDelay = 1200 * time.Millisecond
	// patience is ackDelay, and a second for the network and a busy host. A stream
	// that was slow to open gets that time on top, up to mostLag.
	patience = ackDelay + time.Second
	mostLag  = 2 * time.Second
	// probeInterval is the pause between attempts to reach a silent host. Nothing
	// waits for one, so it can have probePatience, enough for the slowest link.
	probeInterval = time.Second
	probePatience = 6 * time.Second
	// scouts is how many hosts are tried along with the next in rank. In a partition
	// that one may be silent too, and trying each in turn would take too long.
	scouts = 2

	// A stream that carries nothing for idleTicks of the slowest metric, and
	// idleMargin on top, is closed.
	idleTicks  = 3
	idleMargin = 15 * time.Second
)

// A link is the engine's record of an open stream.
type link struct {
	opened time.Time
	active time.Time // when the node that opened it last sent a frame
	// due is when an inbound stream is owed a frame, or when the peer of an
	// outbound one has been silent too long. It is zero if nothing is owed.
	due     time.Time
	pending *Frame
	lag     time.Duration // until the peer first answered; 0 before that
	// differed says that the peer has been sent a Version.
	differed bool
}

// Receive takes a frame from a peer. A bad one closes its stream.
func (e *Engine) Receive(now time.Time, stream Stream, frame Frame) {
	l := e.links[stream]
	switch {
	case slices.ContainsFunc(e.out.Close, func(c Closure) bool { return c.Stream == stream }):
		return // the next Step closes it
	case stream.Peer == e.site:
		e.out.Close = append(e.out.Close, Closure{stream, errors.New("it has this node's own name")})
		return
	case stream.Inbound && l == nil:
		e.frame(now, stream) // the first frame is answered at once
	case stream.Inbound:
		if l.active = now; l.due.IsZero() {
			l.due = now.Add(ackDelay)
		}
	case l == nil:
		return // this node never opened it
	default:
		l.due, l.lag = time.Time{}, cmp.Or(l.lag, min(now.Sub(l.opened)+1, mostLag))
		if _, suspect := e.suspects[stream.Peer]; suspect {
			delete(e.suspects, stream.Peer)
			e.reroute = true
		}
	}
	var err error
	if stream.Inbound {
		e.heard, e.reroute, e.shunned = now, e.reroute || e.shunned, false
		err = e.takeUpward(now, stream.Peer, frame)
	} else {
		err = e.takeDownward(now, stream.Peer, frame)
	}
	if err != nil {
		e.refuse(stream, err)
	}
}

func (e *Engine) takeUpward(now time.Time, peer dht.Site, frame Frame) error {
	for i := range frame.Reports {
		r := &frame.Reports[i]
		if err := e.takeReport(now, peer, r); err != nil {
			return fmt.Errorf("report of %q for %q: %w", r.Child, r.Metric, err)
		}
	}
	for _, metric := range frame.Checks {
		e.tellVersion(now, peer, metric)
	}
	for _, ask := range frame.Asks {
		if err := e.takeAsk(now, peer, ask); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) takeDownward(now time.Time, peer dht.Site, frame Frame) error {
	for _, version := range frame.Versions {
		e.takeVersion(now, peer, version)
	}
	for i := range frame.Grants {
		g := &frame.Grants[i]
		if err := e.takeGrant(peer, g); err != nil {
			return fmt.Errorf("grant to %q for %q: %w", g.Child, g.Metric, err)
		}
	}
	for _, answer := range frame.Answers {
		e.takeAnswer(answer)
	}
	return nil
}

// deliverLocal passes on what the node has said to itself, and reports whether
// there was anything. Such frames take the same path as those from peers.
func (e *Engine) deliverLocal(now time.Time) bool {
	frame := e.local
	e.local = Frame{}
	if err := errors.Join(e.takeUpward(now, e.site, frame), e.takeDownward(now, e.site, frame)); err != nil {
		// A limit was reached, or the clock stepped back. Start over, as with a peer.
		e.local = Frame{}
		e.forget(Stream{e.site, true})
		e.forget(Stream{e.site, false})
		e.reroute = false // until the next tick, or this would spin
		return false
	}
	return len(frame.Reports)+len(frame.Asks)+len(frame.Grants)+len(frame.Answers) > 0
}

// Lose takes note that a stream has broken, or could not be opened.
func (e *Engine) Lose(now time.Time, stream Stream) {
	// A stream that worked for a while earns its host a second try.
	if l := e.links[stream]; l != nil && !stream.Inbound && now.Sub(l.opened) < patience {
		e.suspect(now, stream.Peer)
	}
	e.out.Close = slices.DeleteFunc(e.out.Close, func(c Closure) bool { return c.Stream == stream })
	e.forget(stream)
}

func (e *Engine) patienceWith(host dht.Site, l *link) time.Duration {
	if _, suspect := e.suspects[host]; suspect {
		return probePatience
	}
	return patience + l.lag
}

// scout sends an empty frame to the hosts that would follow a vertex's present one.
func (e *Engine) scout(now time.Time, view dht.View, metric string, v dht.Vertex) {
	for range 1 + scouts {
		host, live := view.Host(metric, v)
		if !live || host == e.site {
			return
		}
		e.frame(now, Stream{Peer: host})
		view.Down = view.Down.Union(dht.Set{host})
	}
}

func (e *Engine) suspect(now time.Time, host dht.Site) {
	if !e.view.Down.Has(host) {
		e.suspects[host] = now.Add(probeInterval)
	}
}

func (e *Engine) refuse(stream Stream, fault error) {
	e.out.Close = append(e.out.Close, Closure{stream, fault})
	e.forget(stream)
}

// forget drops all that rested on a stream.
func (e *Engine) forget(stream Stream) {
	delete(e.links, stream)
	e.reroute = true
	for _, t := range e.trees {
		for _, v := range t.vertices {
			if stream.Inbound {
				v.slots = slices.DeleteFunc(v.slots, func(s *slot) bool { return s.peer == stream.Peer })
			} else if v.up.host == stream.Peer {
				v.up.synced = false
			}
		}
	}
	if stream.Inbound {
		e.leases = slices.DeleteFunc(e.leases, func(l lease) bool { return l.peer == stream.Peer })
		return
	}
	for _, a := range e.asked {
		if a.host == stream.Peer {
			a.renew = time.Time{}
		}
	}
}

// frame returns the next frame for a stream, which the next Step will send.
func (e *Engine) frame(now time.Time, stream Stream) *Frame {
	if stream.Peer == e.site {
		return &e.local
	}
	l := e.links[stream]
	if l == nil {
		l = &link{opened: now, active: now}
		e.links[stream] = l
	}
	if l.pending == nil {
		l.pending = &Frame{}
	}
	return l.pending
}

// watchLinks acknowledges frames, gives up on silent hosts and probes them.
func (e *Engine) watchLinks(now time.Time) {
	if e.replay {
		return
	}
	e.watchChildren(now)
	for stream, l := range e.links {
		overdue := !l.due.IsZero() && !now.Before(l.due)
		switch {
		case overdue && stream.Inbound:
			e.frame(now, stream)
		case overdue:
			e.suspect(now, stream.Peer)
			e.refuse(stream, nil)
		case now.Sub(l.active) > e.idle:
			e.refuse(stream, nil)
		}
	}
	for host, probe := range e.suspects {
		if stream := (Stream{Peer: host}); e.links[stream] == nil && !now.Before(probe) {
			e.frame(now, stream)
		}
	}
}

// watchChildren notices that this node cannot be dialled. Its children have then
// gone to the next host in rank, and it follows them until one of their probes
// gets through.
func (e *Engine) watchChildren(now time.Time) {
	for _, t := range e.trees {
		for _, v := range t.vertices {
			silence := min(now.Sub(v.born), now.Sub(e.heard))
			if !e.shunned && len(v.awaited) > 1 && silence > v.layout.Every+patience+mostLag {
				e.shunned, e.reroute = true, true
			}
		}
	}
}

// flush moves the pending frames to the output.
func (e *Engine) flush(now time.Time) {
	for stream, l := range e.links {
		if l.pending != nil {
			e.out.Send = append(e.out.Send, Envelope{stream, *l.pending})
			l.pending = nil
			if stream.Inbound {
				l.due = time.Time{}
			} else if l.active = now; l.due.IsZero() {
				l.due = now.Add(e.patienceWith(stream.Peer, l))
			}
		}
		e.wakeBy(l.due)
	}
	for host, probe := range e.suspects {
		if e.links[Stream{Peer: host}] == nil {
			e.wakeBy(probe)
		}
	}
	slices.SortFunc(e.out.Send, func(a, b Envelope) int { return a.Stream.Compare(b.Stream) })
	slices.SortStableFunc(e.out.Close, func(a, b Closure) int { return a.Stream.Compare(b.Stream) })
}
