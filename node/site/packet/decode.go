package packet

import "encoding/binary"

// MaxTunnels is how deep tunnels are followed. A packet at that depth counts
// as the innermost, whatever it carries.
const MaxTunnels = 8

var be = binary.BigEndian

// Decode sets p to the innermost IP packet of f. p refers to f.Data afterwards.
func Decode(f *Frame, p *Packet) Verdict { return p.decode(f, true) }

func (p *Packet) decode(f *Frame, innermost bool) Verdict {
	data := f.Data
	// Most frames have IP right after Ethernet, and need no walk.
	plain := f.Link == LinkEthernet && len(data) >= ethernetHeader && isIP(be.Uint16(data[12:14]))
	if plain && p.decodeIP(data[ethernetHeader:], f.Length-ethernetHeader) {
		p.links = addLink(0, data)
	} else if verdict := p.decodeLink(f); verdict != IP {
		return verdict
	}
	if p.Protocol != TCP && innermost {
		for depth := 0; p.enterTunnel(depth); {
			depth++
		}
	}
	return IP
}

// decodeLink sets p to the outermost IP packet of f.
func (p *Packet) decodeLink(f *Frame) Verdict {
	w := walk{uncaptured: f.Length - len(f.Data)}
	data, verdict := w.link(f.Link, f.Data)
	if verdict == IP && !p.decodeIP(data, len(data)+w.uncaptured) {
		verdict = Malformed
	}
	if verdict != IP {
		*p = Packet{Through: w.through, EtherType: w.unknown, RanOut: verdict == Malformed && w.ranOut(data)}
		return verdict
	}
	w.describe(p)
	return IP
}

// describe tells p what the walk passed on the way to it.
func (w *walk) describe(p *Packet) {
	p.Through, p.VLAN, p.Label, p.links = w.through, w.vlan, w.label, w.links
}

// ranOut tells why a walk found no sound IP header at data, which is nil if it
// got to none.
func (w *walk) ranOut(data []byte) bool {
	return w.headers <= maxLinkHeaders && (len(data) < ipv4Header || len(data) < ipv6Header && data[0]>>4 == 6)
}

// enterTunnel replaces p, which is inside depth tunnels, by the packet inside it, and reports whether
// there was one. What only looks like a tunnel, or is cut off inside, counts as the outer packet.
func (p *Packet) enterTunnel(depth int) bool {
	if p.LaterFragment || p.BadTransport || p.Protocol == UDP && !isTunnelPort(p.SrcPort) && !isTunnelPort(p.DstPort) {
		return false
	}
	w := walk{through: p.Through, uncaptured: int(p.uncaptured), vlan: p.VLAN, label: p.Label, links: p.links}
	data, verdict := w.tunnel(p)
	if verdict == NotIP {
		return false
	}
	var inner Packet
	if verdict == Malformed || depth == MaxTunnels || !inner.decodeIP(data, len(data)+w.uncaptured) {
		p.Unopened, p.RanOut = true, depth < MaxTunnels && w.ranOut(data)
		return false
	}
	w.noteEnds(p)
	w.describe(&inner)
	inner.BeginsDatagram = inner.BeginsDatagram || p.BeginsDatagram
	inner.Tunnel = Tunnel{Src: p.Src, Dst: p.Dst, Version: 4}
	inner.Tunnel.GTP = w.through&GTPU != 0 && (p.DstPort == gtpPort || p.SrcPort == gtpPort)
	if p.IPv6 {
		inner.Tunnel.Version = 6
	}
	*p = inner
	return true
}
