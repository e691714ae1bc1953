package packet

// authenticated marks Packet.fragment of an IPv4 packet whose protocol was read from behind AH.
const authenticated = 1 << 32

// A Datagram is what the fragments of one IP packet have in common.
type Datagram struct {
	Src, Dst Addr
	ID       uint32
	Protocol uint8 // 0 in IPv6, where it is no part of the name
	IPv6     bool
}

// Datagram names the datagram of which p is a fragment.
func (p *Packet) Datagram() Datagram {
	d := Datagram{Src: p.Src, Dst: p.Dst, IPv6: p.IPv6}
	d.ID, _, _ = p.Fragment()
	switch {
	case p.IPv6:
	case p.fragment&authenticated != 0:
		d.Protocol = authentication
	default:
		d.Protocol = p.Protocol
	}
	return d
}

// FirstFragments calls found for each datagram whose first fragment f holds, outermost first.
// opened says that it is a tunnel's, and that Decode gives a packet from inside it.
func FirstFragments(f *Frame, found func(d Datagram, opened bool)) {
	var p Packet
	opened := p.decode(f, false) == IP
	for depth := 0; opened; depth++ {
		_, offset, more := p.Fragment()
		d := p.Datagram()
		opened = p.enterTunnel(depth)
		if more && offset == 0 {
			found(d, opened)
		}
	}
}
