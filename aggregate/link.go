package aggregate

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// A link is what the engine knows of an open stream.
type link struct {
	opened time.Time
	active time.Time // when the node that opened it last sent a frame
	// due is when an inbound stream is owed a frame, or when the peer of an
	// outbound one has been silent too long. It is zero if nothing is owed.
	due     time.Time
	pending *Frame
	lag     time.Duration // how long the stream takes to open, at most; 0 until the peer has answered
	checked bool          // an empty frame has timed that since
	owed    int           // frames that an inbound stream has brought since the last went back
	unacked []time.Time   // when each frame left that an outbound stream's peer has yet to acknowledge
	sounded time.Time     // when an empty one of those left, which is answered at once; zero if none has
	// While the peer is late, scouts have gone to those that would follow it.
	scouting bool
	scouted  dht.Set
	// differed says that the peer has been told of a spec that is not its own.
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
	case stream.Inbound && e.view.Down.Has(e.site):
		e.refuse(stream, nil) // a peer that gossip has not told must look elsewhere too
		return
	case stream.Inbound && l == nil:
		e.frame(now, stream) // the first frame is answered at once
		e.links[stream].owed++
	case stream.Inbound:
		l.active = now
		l.owed++
		if frame.isEmpty() {
			e.frame(now, stream)
		} else if l.due.IsZero() {
			l.due = now.Add(ackDelay)
		}
	case l == nil:
		return // this node never opened it
	case frame.Acks > 0: // what comes unasked says nothing of the way there
		e.noteAnswered(now, stream.Peer, l, frame.Acks)
	}
	err := e.takeMemos(frame.Memos)
	if err != nil {
		e.refuse(stream, err)
		return
	}
	if stream.Inbound {
		e.heard = now
		if e.shunned { // it can be reached after all
			e.shunned, e.reroute = false, true
		}
		err = e.takeUpward(now, stream.Peer, frame)
	} else {
		err = e.takeDownward(now, stream.Peer, frame)
	}
	if err != nil {
		e.refuse(stream, err)
	}
}

// noteAnswered ends the wait for a host, or moves it on to the next frame that is under way.
func (e *Engine) noteAnswered(now time.Time, host dht.Site, l *link, acks int) {
	acks = min(acks, len(l.unacked))
	if acks > 0 {
		l.noteLag(now, acks)
	}
	if l.lag > quickLag && !l.checked && !e.replay {
		e.frame(now, Stream{Peer: host})
	}
	l.due, l.sounded, l.scouting, l.scouted = time.Time{}, time.Time{}, false, nil
	l.unacked = slices.Delete(l.unacked, 0, acks)
	e.awaitAck(host, l)
	if _, suspect := e.suspects[host]; suspect {
		delete(e.suspects, host)
		e.reroute = true
	}
}

// noteLag takes the round trip of the last of some frames. The stream's first may have waited out a fault
// or a busy start, which must not slow every later failover. So any later one may lower the lag.
func (l *link) noteLag(now time.Time, acks int) {
	if l.lag == 0 {
		l.lag = min(now.Sub(l.opened)+1, mostLag) // the 1 keeps it from staying 0
		return
	}
	sent := l.unacked[acks-1]
	if trip := now.Sub(sent); trip >= 0 { // or else the clock has been set back
		l.lag = min(l.lag, openingTrips*trip+1)
	}
	l.checked = l.checked || !l.sounded.IsZero() && !sent.Before(l.sounded)
}

// awaitAck starts the wait for the oldest frame that is under way. One that has begun keeps its
// end, whatever becomes of the patience, and only scouts put that off.
func (e *Engine) awaitAck(host dht.Site, l *link) {
	if l.due.IsZero() && len(l.unacked) > 0 {
		l.due = l.unacked[0].Add(e.patienceWith(host, l))
	}
}

func (e *Engine) takeUpward(now time.Time, peer dht.Site, frame Frame) error {
	for i := range frame.Reports {
		r := &frame.Reports[i]
		if err := e.takeReport(now, peer, r); err != nil {
			return fmt.Errorf("report of %q for %q: %w", r.Child, r.Label(), err)
		}
	}
	if len(frame.Asks)+len(frame.Checks) > MaxAsks {
		return fmt.Errorf("over %d asks in one frame", MaxAsks)
	}
	for _, name := range frame.Checks {
		e.tellVersion(now, peer, name)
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
			return fmt.Errorf("grant to %q for %q: %w", g.Child, g.Label(), err)
		}
	}
	for _, answer := range frame.Answers {
		e.takeAnswer(answer)
	}
	for _, wait := range frame.Waits {
		e.takeWait(peer, wait)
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

func (e *Engine) refuse(stream Stream, fault error) {
	e.out.Close = append(e.out.Close, Closure{stream, fault})
	e.forget(stream)
}

// forget drops all that rested on a stream.
func (e *Engine) forget(stream Stream) {
	delete(e.links, stream)
	e.reroute = true
	for _, t := range e.trees {
		if !stream.Inbound {
			delete(t.checked, stream.Peer)
		}
		for _, v := range t.vertices {
			if stream.Inbound {
				v.slots = slices.DeleteFunc(v.slots, func(s *slot) bool { return s.peer == stream.Peer })
			} else if v.up.host == stream.Peer {
				v.up.synced = false
			}
		}
	}
	if stream.Inbound {
		e.leases.drop(func(_ Topic, peer dht.Site, _ time.Time) bool { return peer == stream.Peer })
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

// send acknowledges what an inbound stream has brought, or starts the wait for an outbound one's answer.
func (e *Engine) send(now time.Time, stream Stream, l *link) {
	frame := *l.pending
	l.pending = nil
	if stream.Inbound {
		frame.Acks, l.owed, l.due = l.owed, 0, time.Time{}
	} else {
		l.active = now
		l.unacked = append(l.unacked, now)
		if frame.isEmpty() && l.sounded.IsZero() {
			l.sounded = now
		}
		e.awaitAck(stream.Peer, l)
	}
	e.out.Send = append(e.out.Send, Envelope{stream, frame})
}

// flush moves the pending frames to the output.
func (e *Engine) flush(now time.Time) {
	for stream, l := range e.links {
		if l.pending != nil {
			e.send(now, stream, l)
		}
		e.wakeBy(l.due)
		e.wakeBy(l.scoutAt(stream))
	}
	if at := e.shunAt(); at.After(now) {
		e.wakeBy(at)
	}
	for _, host := range e.nextProbes() {
		e.wakeBy(e.suspects[host])
	}
	slices.SortFunc(e.out.Send, func(a, b Envelope) int { return a.Stream.Compare(b.Stream) })
	slices.SortStableFunc(e.out.Close, func(a, b Closure) int { return a.Stream.Compare(b.Stream) })
}
