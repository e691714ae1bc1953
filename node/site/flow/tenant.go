package flow

import (
	"math"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// maxTenants is how many sessions may share their addresses and ports. Past it, a packet joins one of them.
	maxTenants = 256
	// maxStray is how far a session's numbers can be from where they were last seen: a large window.
	maxStray = 1 << 24

	unrelated = math.MaxUint64
)

// findTenant is find for a segment whose addresses and ports are known under another label.
//
// If no session has its label, it may be a new tenant's. Or its session's label differs on the way back,
// at the next hop or after a handover. Tenants choose their sequence numbers apart, so those decide.
func (s *store) findTenant(p *packet.Packet, hash uint32) (slot, *entry, side) {
	var best slot
	var bestFrom side
	least, tenants := uint64(unrelated), 0
	mask := uint32(len(s.cells) - 1)
	for i := hash & mask; s.cells[i].slot != 0; i = (i + 1) & mask {
		c := s.cells[i]
		if c.hash != hash {
			continue
		}
		e := s.at(c.slot)
		from, ok := e.sender(p)
		if !ok {
			continue
		}
		if e.labels[from] == p.Label {
			return c.slot, e, from
		}
		tenants++
		if distance := e.distance(p, from); distance < least || best == 0 {
			best, bestFrom, least = c.slot, from, distance
		}
	}
	if least == unrelated && tenants < maxTenants {
		return 0, nil, 0
	}
	return best, s.at(best), bestFrom
}

// distance is lower the more likely p is of this session, or is unrelated.
func (e *entry) distance(p *packet.Packet, from side) uint64 {
	stray := e.tcp.stray(p, from)
	switch {
	case stray > maxStray:
		return unrelated
	case !e.labels[from].OtherNetwork(p.Label):
		return stray
	case e.tcp.total[from].Packets == 0: // the way back may be in another network
		return maxStray + stray
	}
	return unrelated
}

// stray is how far p's numbers are from the session's. A handshake's have to be exact.
func (t *tcp) stray(p *packet.Packet, from side) uint64 {
	hasACK := p.Flags&packet.ACK != 0
	if p.Flags&packet.SYN != 0 {
		ours := from == client && p.Seq == t.first[client] || from == server && hasACK && t.answers(p)
		if ours && t.has(sawSYN|sawSYNACK) {
			return 0
		}
		return unrelated
	}
	var stray uint64
	if seq, known := t.position(from); known && (!hasACK || p.Flags&packet.RST == 0) { // a refusal bears 0
		stray += apart(p.Seq, seq)
	}
	if ack, known := t.position(from ^ 1); known && hasACK {
		stray += apart(p.Ack, ack)
	}
	return stray
}

// position is how far a side has got in its sequence numbers, by its own word or else by the other's.
func (t *tcp) position(of side) (_ uint32, known bool) {
	if t.total[of].Packets > 0 {
		return t.latest[of].next, true
	}
	other := &t.latest[of^1]
	return other.ack, other.hasACK
}

func apart(a, b uint32) uint64 { return uint64(min(a-b, b-a)) }
