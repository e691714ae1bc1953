package meter

import (
	"math"
	"time"

	"github.com/treeline-net/treeline/node/site/packet"
)

const (
	// fragmentSpan is how far apart in time the fragments of one datagram can be.
	fragmentSpan = int64(time.Second)
	// overtaking is how long before the end of a second a tunnel's fragment may come and wait into the next.
	overtaking = int64(50 * time.Millisecond)
	// maxTunnelled is how many of the latest datagrams are sure to be remembered. Up to twice as many are.
	maxTunnelled = 1 << 15
	// maxHeld is the most fragments that wait. At the limit, the older half stop waiting.
	maxHeld = 1 << 13

	endOfInput = math.MaxInt64
)

// fragments makes a fragmented tunnel packet count once. Its first fragment counts as the whole packet
// inside, so the later ones must not. But they bear no ports, and can come first. So a later fragment
// that is not known to be a tunnel's is held until the end of its second, and counts then if it still is not.
type fragments struct {
	// tunnelled has the times of the first fragments that were opened, the younger in [0].
	// Under anyBetween it has the latest for each pair of addresses.
	tunnelled [2]map[packet.Datagram]int64
	held      []heldFragment // in their order of arrival
}

type heldFragment struct {
	packet packet.Packet
	hash   uint64
	time   int64
}

// anyBetween stands for all datagrams with d's addresses. Its protocol is reserved, so it names no real one.
func anyBetween(d packet.Datagram) packet.Datagram {
	d.ID, d.Protocol = 0, math.MaxUint8
	return d
}

func (s *fragments) note(d packet.Datagram, opened bool, now int64) {
	young, old := s.tunnelled[0], s.tunnelled[1]
	if !opened { // its ID may have been a tunnel's before
		delete(young, d)
		delete(old, d)
		return
	}
	if young == nil || len(young) >= maxTunnelled {
		if old == nil {
			old = map[packet.Datagram]int64{}
		}
		clear(old)
		young, old = old, young
		s.tunnelled = [2]map[packet.Datagram]int64{young, old}
	}
	young[d], young[anyBetween(d)] = now, now
}

func (s *fragments) knows(d packet.Datagram, now int64) bool {
	for _, generation := range s.tunnelled {
		if then, ok := generation[d]; ok {
			return max(now-then, then-now) <= fragmentSpan
		}
	}
	return false
}

// ofTunnel reports whether the later fragment p is part of a packet that has been counted.
func (s *fragments) ofTunnel(p *packet.Packet, now int64) bool { return s.knows(p.Datagram(), now) }

func (m *Meter) holdFragment(p *packet.Packet, hash uint64, now int64) {
	s := &m.fragments
	if len(s.held) == maxHeld {
		for i := range maxHeld / 2 {
			m.release(&s.held[i])
		}
		s.held = append(s.held[:0], s.held[maxHeld/2:]...)
	}
	s.held = append(s.held, heldFragment{p.Detached(), hash, now})
}

// releaseFragments ends the wait of the fragments, but for those that may have just overtaken a tunnel's first.
func (m *Meter) releaseFragments(end int64) {
	s := &m.fragments
	waiting := s.held[:0]
	for i := range s.held {
		h := &s.held[i]
		d := h.packet.Datagram()
		if h.time >= end-overtaking && s.knows(anyBetween(d), h.time) && !s.knows(d, h.time) {
			waiting = append(waiting, *h)
		} else {
			m.release(h)
		}
	}
	s.held = waiting
}

func (m *Meter) release(h *heldFragment) {
	if m.fragments.ofTunnel(&h.packet, h.time) {
		m.stats.TunnelFragments++
		return
	}
	m.stats.count(&h.packet)
	m.table.Add(&h.packet, h.hash, h.time)
}
