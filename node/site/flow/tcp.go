package flow

import (
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// FINWait is how long a client has to answer the server's FIN.
	FINWait = 10 * time.Second

	// promptRequest is how soon after the SYN+ACK a request must pass to stand in for the ACK. Some
	// clients send the two as one. If instead the ACK was missed, this is the most that the RTT is off by.
	promptRequest = 10 * time.Millisecond
)

// tcp is the state of one session.
type tcp struct {
	facts     fact
	synID     uint16 // the IP ID of the client's latest SYN
	closing   Closing
	finEnd    uint32 // the acknowledgement that covers the server's FIN
	download  download
	stopwatch stopwatch
	end       int64
	total     [2]Counts
	sent      uint64
	latest    [2]latest

	resent    uint64
	begin     int64
	first     [2]uint32 // each side's initial sequence number
	synEnd    [2]uint32 // the number after its SYN and any data on it
	handshake int64     // when the latest SYN, or the first SYN+ACK, passed
	rtt       time.Duration
	serverRTT time.Duration // from the SYN to the SYN+ACK
}

// A fact is something that is known of a session.
type fact uint16

const (
	sawSYN     fact = 1 << iota
	sawSYNACK       // at least one
	sawPlain        // a segment without SYN
	timing          // the only SYN+ACK so far awaits its ACK
	timed           // rtt is set
	clientFIN       // the client has sent FIN
	awaitsACK       // the server's FIN is neither answered nor overdue
	finACKed        // it was acknowledged in time
	unanswered      // it became overdue
	unjudged        // it became overdue with the client never seen, or packets lost
	reset           // by either side
	ended           // counted, or found to be in neither count
	told            // to Ends
	replaced        // out of the index, and kept only until its FIN is judged
	sawQUIC         // it is no session, and has a quicHandshake
)

func (t *tcp) has(anyOf fact) bool { return t.facts&anyOf != 0 }

func (t *tcp) twoWay() bool { return t.total[client].Packets > 0 && t.total[server].Packets > 0 }

// before compares sequence numbers, which wrap.
func before(a, b uint32) bool { return int32(a-b) < 0 }

// within reports whether n is after start and at most end.
func within(n, start, end uint32) bool { return n-start-1 < end-start }

// startsAnother reports whether p, which has SYN set, belongs to a new session
// on the same addresses and ports.
func (t *tcp) startsAnother(p *packet.Packet, from side) bool {
	if from == server && t.has(sawSYN) && !t.has(sawPlain) {
		return false // an answer, right or wrong, or both sides opening at once
	}
	if !t.has(sawSYN | sawSYNACK) {
		return true
	}
	switch {
	case from == client:
		return p.Seq != t.first[client]
	case p.Flags&packet.ACK == 0:
		return true
	}
	return !t.answers(p)
}

// answers reports whether the SYN+ACK p is for this session's SYN.
func (t *tcp) answers(p *packet.Packet) bool {
	return within(p.Ack, t.first[client], t.synEnd[client])
}

// add applies one segment.
func (t *tcp) add(p *packet.Packet, from side, now int64, n *news) {
	if now-t.end > int64(asleepAfter) && from == server && p.Payload > 0 {
		t.stopwatch.suspend(p.Seq + p.Payload)
	}
	t.end = max(t.end, now)
	t.total[from].Packets++
	t.total[from].Bytes += uint64(p.Payload)
	if p.Payload == 0 && t.isDuplicateACK(p, from) {
		t.latest[from].stalled = microseconds(now)
		t.stopwatch.cancel()
	}
	if p.TTL != t.latest[from].ttl && from == client {
		t.changePath(n)
	}
	t.latest[from].note(p)
	if p.Flags&packet.RST != 0 {
		t.addReset(from, n)
		return
	}
	seq := p.Seq
	if p.Flags&packet.SYN != 0 {
		t.addSYN(p, from, now, n)
		seq++
	} else {
		t.facts |= sawPlain
	}
	if from == client {
		t.addUpload(p, now, n)
	} else {
		t.addDownload(p, seq, now, n)
	}
}

func (t *tcp) addSYN(p *packet.Packet, from side, now int64, n *news) {
	isAnswer := p.Flags&packet.ACK != 0
	switch {
	case from == client && !isAnswer:
		if !t.has(sawSYN) {
			t.first[client], t.synEnd[client] = p.Seq, p.Seq+1+p.Payload
			t.facts |= sawSYN
			n.opened = true
		}
		t.synID = p.ID
		if !t.has(sawSYNACK) {
			t.handshake = now
		}
	case from == client || !isAnswer || t.has(sawSYN) && !t.answers(p):
		// Not a step of this session's handshake.
	case t.has(sawSYNACK):
		// The ACK could be for either SYN+ACK, so there is no sample (Karn's rule).
		t.facts &^= timing
		if p.Seq != t.first[server] && t.sent == 0 { // a new SYN cookie
			t.first[server], t.download = p.Seq, download{next: p.Seq + 1, started: true}
		}
	default:
		if t.has(sawSYN) {
			t.serverRTT = time.Duration(now - t.handshake)
		} else {
			t.first[client], t.synEnd[client] = p.Ack-1, p.Ack
		}
		t.first[server], t.synEnd[server], t.handshake = p.Seq, p.Seq+1+p.Payload, now
		// A reset before this point refused only an earlier try of the same SYN.
		t.facts, t.closing = t.facts&^(reset|ended|told)|sawSYNACK, Closing{}
		if !t.download.acknowledged { // or else the ACK has passed already
			t.facts |= timing
		}
		if !t.download.started {
			t.download.next, t.download.started = p.Seq+1, true
		}
	}
}

func (t *tcp) addUpload(p *packet.Packet, now int64, n *news) {
	if p.Flags&packet.FIN != 0 {
		t.closing.add(ClientFIN)
		t.facts |= clientFIN
	}
	if p.Flags&packet.ACK == 0 {
		return
	}
	t.download.acknowledge(p.Ack, p.ZeroWindow)
	t.timeACK(p, now, n)
	if t.has(timing) && before(t.first[server], p.Ack) {
		t.facts &^= timing
		if t.completesHandshake(p, now) && now >= t.handshake {
			t.rtt = time.Duration(now - t.handshake)
			t.facts |= timed
			n.timed = true
		}
	}
	if t.has(awaitsACK) && !before(p.Ack, t.finEnd) {
		t.facts |= finACKed
		t.finish(n)
	}
}

// completesHandshake reports whether p, the client's first ACK in the capture, is the one that it sent at
// once. Anything else may have waited for an application, after an ACK that the capture missed.
func (t *tcp) completesHandshake(p *packet.Packet, now int64) bool {
	fastOpen := t.synEnd[client] != t.first[client]+1
	switch {
	case !within(p.Ack, t.first[server], t.synEnd[server]), !within(p.Seq, t.first[client], t.synEnd[client]):
		return false
	case t.sent > 0 && !fastOpen: // the server has had an ACK
		return false
	}
	bare := p.Payload == 0 && p.Flags&packet.FIN == 0
	return bare || now-t.handshake <= int64(promptRequest)
}

func (t *tcp) addDownload(p *packet.Packet, seq uint32, now int64, n *news) {
	fin := p.Flags&packet.FIN != 0
	if p.Payload > 0 {
		t.sent++
		n.sent++
		switch d := &t.download; {
		case !fin && d.isProbe(seq, p.Payload):
			t.stopwatch.cancel()
		case d.extend(seq, seq+p.Payload):
			t.stopwatch.sent(p, seq+p.Payload, microseconds(now))
		default:
			t.stopwatch.cancel()
			if d.add(seq, seq+p.Payload, now, t.reordering()) {
				t.resent++
				n.resent++
			}
		}
	}
	if !fin {
		return
	}
	t.closing.add(ServerFIN)
	if t.has(ended | awaitsACK) {
		return
	}
	t.finEnd = seq + p.Payload + 1
	t.download.add(t.finEnd-1, t.finEnd, now, 0)
	t.facts |= awaitsACK
	if t.download.acknowledged && t.download.acked == t.finEnd { // the two directions were captured out of order
		t.facts |= finACKed
		t.finish(n)
	}
}

func (t *tcp) addReset(from side, n *news) {
	t.closing.add(ClientRST + Step(from))
	t.facts |= reset
	// The server's own reset is no answer to its FIN.
	if from == client || !t.has(awaitsACK) {
		t.finish(n)
	}
}

// finOverdue ends a session whose client has let FINWait pass.
func (t *tcp) finOverdue(n *news) {
	if t.twoWay() {
		t.facts |= unanswered
		n.unanswered = true
	} else {
		t.facts |= unjudged
	}
	t.finish(n)
}

// finish counts the session as ended, once. With a side unseen, nobody could
// have seen a FIN go unanswered, so it is in neither count.
func (t *tcp) finish(n *news) {
	if !t.has(ended) && t.twoWay() {
		n.ended = true
	}
	t.facts = t.facts&^awaitsACK | ended
}

// reordering is how long after a hole appeared its filling is mere reordering.
// A sender needs a whole round trip to learn of a loss and repair it; half of
// the handshake's leaves room for a handshake that was slow.
func (t *tcp) reordering() time.Duration {
	if !t.has(timed) || !t.has(sawSYN) {
		return min(max(t.serverRTT/2, defaultReordering), maxReordering)
	}
	return min((t.serverRTT+t.rtt)/2, maxReordering)
}
