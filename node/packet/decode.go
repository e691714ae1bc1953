package packet

import (
	"encoding/binary"

	"github.com/treeline-net/treeline/node/capture"
)

// MaxTunnels is how deep tunnels are followed. A packet at that depth counts
// as the innermost, whatever it carries.
const MaxTunnels = 8

var be = binary.BigEndian

// Decode sets p to the innermost IP packet of f. p refers to f.Data afterwards.
func Decode(f *capture.Frame, p *Packet) Verdict {
	data, verdict := f.Data, IP
	w := walk{uncaptured: f.Length - len(data)}
	if f.Link == capture.LinkEthernet && len(data) >= ethernetHeader && isIP(be.Uint16(data[12:])) {
		data = data[ethernetHeader:]
	} else {
		data, verdict = w.link(f.Link, data)
	}
	if verdict == IP && !p.decodeIP(data, len(data)+w.uncaptured) {
		verdict = Malformed
	}
	if verdict != IP {
		*p = Packet{Through: w.through, EtherType: w.unknown, RanOut: verdict == Malformed && w.ranOut(data)}
		return verdict
	}
	p.Through, p.VLAN = w.through, w.vlan
	if p.Protocol != TCP {
		p.enterTunnels()
	}
	return IP
}

// ranOut tells why a walk found no sound IP header at data, which is nil if it
// got to none.
func (w *walk) ranOut(data []byte) bool {
	return w.headers <= maxLinkHeaders && (len(data) < ipv4Header || len(data) < ipv6Header && data[0]>>4 == 6)
}

// enterTunnels replaces p by the packet inside it, as long as there is one.
// What only looks like a tunnel, or is cut off inside, counts as the outer packet.
func (p *Packet) enterTunnels() {
	for depth := 0; !p.LaterFragment && !p.BadTransport; depth++ {
		w := walk{through: p.Through, uncaptured: int(p.uncaptured), vlan: p.VLAN}
		data, verdict := w.tunnel(p)
		if verdict == NotIP {
			return
		}
		var inner Packet
		if verdict == Malformed || depth == MaxTunnels || !inner.decodeIP(data, len(data)+w.uncaptured) {
			p.Unopened, p.RanOut = true, depth < MaxTunnels && w.ranOut(data)
			return
		}
		*p = inner
		p.Through, p.VLAN = w.through, w.vlan
	}
}
