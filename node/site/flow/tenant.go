package flow

import (
	"math"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// maxTenants is how many sessions may share their addresses and ports. Past it, a packet joins one of them.
	maxTenants = 256
	// A session's numbers can be up to a window from where they were last seen. A window grows with
	// the bytes that are sent, from minStray to maxStray.
	minStray, maxStray = 1 << 20, 1 << 24
	// soonestSYN is less than any stack waits before it sends a SYN again.
	soonestSYN = 200 * time.Millisecond

	unrelated = math.MaxUint64
)

// findTenant is find for a segment whose addresses and ports are known under another label.
//
// If no session has its label, it may be a new tenant's. Or its session's label differs on the way back,
// at the next hop or after a handover. Tenants choose their sequence numbers apart, so those decide.
func (t *Table) findTenant(p *packet.Packet, hash uint32) (slot, *entry, side) {
	var best slot
	var bestFrom side
	least, tenants := uint64(unrelated), 0
	mask := uint32(len(t.cells) - 1)
	for i := hash & mask; t.cells[i].slot != 0; i = (i + 1) & mask {
		c := t.cells[i]
		if c.hash != hash {
			continue
		}
		e := t.at(c.slot)
		from, ok := e.sender(p)
		if !ok {
			continue
		}
		if e.labels[from] == p.Label {
			return c.slot, e, from
		}
		tenants++
		if distance := e.distance(p, from, t.clock); distance < least || best == 0 {
			best, bestFrom, least = c.slot, from, distance
		}
	}
	if least == unrelated && tenants < maxTenants {
		return 0, nil, 0
	}
	return best, t.at(best), bestFrom
}

// distance is lower the more likely p is of this session, or is unrelated.
func (e *entry) distance(p *packet.Packet, from side, now int64) uint64 {
	s := &e.tcp
	stray, otherNetwork := s.stray(p, from, now), e.labels[from].OtherNetwork(p.Label)
	switch {
	case stray > maxStray:
		return unrelated
	case s.total[from].Packets == 0 && otherNetwork: // the way back may be in another network
		return maxStray + stray
	case s.total[from].Packets == 0:
		return stray
	case otherNetwork, stray > minStray+s.total[client].Bytes+s.total[server].Bytes:
		return unrelated
	}
	return stray + 1 // in a tie, a session that still awaits this side comes first
}

// stray is how far p's numbers are from the session's. A handshake's have to be exact.
func (t *tcp) stray(p *packet.Packet, from side, now int64) uint64 {
	hasACK := p.Flags&packet.ACK != 0
	if p.Flags&packet.SYN != 0 {
		ours := from == client && t.repeatsSYN(p, now) || from == server && hasACK && t.answers(p)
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

// repeatsSYN reports whether p is the session's SYN again: a mirror's copy, or a second try.
// Clones of one machine may well choose the same number.
func (t *tcp) repeatsSYN(p *packet.Packet, now int64) bool {
	switch age := time.Duration(now - t.handshake); {
	case p.Seq != t.first[client]:
		return false
	case !t.has(sawSYN), p.ID == t.synID && age <= packet.DuplicateWindow:
		return true
	default:
		return age >= soonestSYN && !t.has(sawPlain)
	}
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
