package flow

import (
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

// shortestTimer is the least that a sender waits for an ACK.
const shortestTimer = time.Millisecond

// latest is what one side of a session last said.
type latest struct {
	ids       uint32 // the IP IDs of its last two packets
	next      uint32 // the number after its last segment
	ack       uint32 // if hasACK
	stalled   uint32 // when it last sent a duplicate ACK, in microseconds, wrapping
	copies    uint32 // of its packets, that a mirror made at the same place
	synCopies uint8  // the same of its SYN
	ttl       uint8
	hasACK    bool
}

func (l *latest) note(p *packet.Packet) {
	l.ids = l.ids<<16 | uint32(p.ID)
	l.next, l.ttl = p.Seq+p.Payload, p.TTL
	if p.Flags&packet.ACK != 0 {
		l.ack, l.hasACK = p.Ack, true
	}
}

// isDuplicateACK reports whether p, which has no payload, repeats its sender's last ACK while data is outstanding.
func (t *tcp) isDuplicateACK(p *packet.Packet, from side) bool {
	l := &t.latest[from]
	return p.Ack == l.ack && l.hasACK && p.Flags&(packet.SYN|packet.FIN|packet.ACK) == packet.ACK &&
		before(p.Ack, t.latest[from^1].next) && t.total[from^1].Packets > 0
}

func microseconds(now int64) uint32 { return uint32(now / int64(time.Microsecond)) }

// Resent reports whether p, which repeats a recent frame byte for byte, was sent again and is no
// mirror's copy. Its arguments are those of Add, and every packet before it must have been added.
//
// An IP ID that changes settles it. Without one, p is real if TCP had a reason to send it, and if the
// mirror has already made as many copies of the last one as it does of the session's other packets.
func (t *Table) Resent(p *packet.Packet, flow uint64, now int64, r packet.Repeat) bool {
	if p.Protocol != packet.TCP || !p.HasPorts {
		return false
	}
	_, e, from := t.find(p, uint32(flow))
	if e == nil {
		return false
	}
	s, l := &e.tcp, &e.tcp.latest[from]
	if r.Copies >= s.expectedCopies(p, from) && !s.numbers(from, p.ID) && s.hadReason(p, from, now, r.Age) {
		return true
	}
	switch {
	case p.Flags&packet.SYN != 0:
		l.synCopies = uint8(r.Copies + 1)
	case p.Payload > 0 || s.hadBegun(now, r.Age): // else it may as well be a duplicate ACK, and proves nothing
		l.copies++
	}
	return false
}

// numbers reports whether a side, whose packet bears id, gives each packet an IP ID of its own.
func (t *tcp) numbers(of side, id uint16) bool {
	if t.total[of].Packets < 2 { // too few to tell, so go by the other side
		of ^= 1
	}
	return id != 0 && t.latest[of].ids != uint32(id)<<16|uint32(id)
}

// expectedCopies is how many copies of p the mirror would make. It may copy one direction alone.
func (t *tcp) expectedCopies(p *packet.Packet, from side) int {
	if p.Payload > 0 || t.has(sawSYN) && t.has(sawSYNACK) {
		return t.usualCopies(from)
	}
	// A side that only ever ACKs cannot show its own, as each might be a duplicate ACK.
	return max(t.usualCopies(client), t.usualCopies(server))
}

// usualCopies rounds up from a quarter, since copies can lag behind their packets.
func (t *tcp) usualCopies(of side) int {
	l, packets := &t.latest[of], max(t.total[of].Packets, 1)
	return max(int(l.synCopies), int((4*uint64(l.copies)+3*packets)/(4*packets)))
}

// hadBegun reports whether the session had a packet before the one of some age. Copies keep their order,
// so the mirror has shown by now whether it copies that one.
func (t *tcp) hadBegun(now int64, age time.Duration) bool { return t.begin < now-int64(age) }

// hadReason reports whether TCP would send p again, age after it last did.
func (t *tcp) hadReason(p *packet.Packet, from side, now int64, age time.Duration) bool {
	peer := &t.latest[from^1]
	switch {
	case !t.twoWay() || p.Flags&packet.SYN != 0:
		return false
	case p.Flags&packet.RST != 0: // one for each segment that was still under way
		return t.hadBegun(now, age)
	case p.Payload == 0:
		return t.hadBegun(now, age) && t.isDuplicateACK(p, from)
	case peer.hasACK && !before(peer.ack, p.Seq+p.Payload): // it has arrived
		return false
	}
	// A duplicate ACK starts the repair of every hole in the flight, not only of the one that it names.
	askedFor := time.Duration(microseconds(now)-peer.stalled)*time.Microsecond <= age
	return askedFor || t.probesTail(p, from, now, age) || t.has(timed) && age >= t.serverRTT+t.rtt
}

// probesTail reports whether p is the end of a flight whose rest has been acknowledged since, after
// which the session fell silent. That shows a round trip where the handshake was slow or not seen.
func (t *tcp) probesTail(p *packet.Packet, from side, now int64, age time.Duration) bool {
	silence := time.Duration(now - t.end)
	return t.latest[from^1].ack == p.Seq && t.latest[from].next == p.Seq+p.Payload &&
		t.hadBegun(now, age) && shortestTimer <= silence && silence < age
}
