package packet

import (
	"encoding/binary"

	"github.com/treeline-net/treeline/node/capture"
)

// MaxTunnels is how deep tunnels are followed. A packet at that depth counts
// as the innermost, whatever it carries.
const MaxTunnels = 8

const (
	maxTags = 8 // VLAN tags on one frame

	etherIPv4      = 0x0800
	etherIPv6      = 0x86dd
	etherVLAN      = 0x8100
	etherQinQ      = 0x88a8
	etherQinQOlder = 0x9100
)

var be = binary.BigEndian

// Decode sets p to the innermost IP packet of f. p refers to f.Data afterwards.
func Decode(f *capture.Frame, p *Packet) Verdict {
	data, verdict := skipLink(f.Link, f.Data)
	if verdict != IP {
		return verdict
	}
	if !p.decodeIP(data, f.Length-(len(f.Data)-len(data))) {
		return Malformed
	}
	for range MaxTunnels {
		if p.Protocol != UDP {
			break
		}
		// What only looks like a tunnel, or is cut off inside, counts as the outer packet.
		var inner Packet
		if data, sent := p.tunnelled(); data == nil || !inner.decodeIP(data, sent) {
			break
		}
		*p = inner
	}
	return IP
}

// skipLink returns what follows the link's headers, if that is IP.
func skipLink(link capture.LinkType, data []byte) ([]byte, Verdict) {
	var typeAt, size int
	switch link {
	case capture.LinkEthernet:
		typeAt, size = 12, 14
	case capture.LinkCooked:
		typeAt, size = 14, 16
	case capture.LinkCooked2:
		typeAt, size = 0, 20
	case capture.LinkRaw:
		return data, IP
	default:
		return nil, NotIP
	}
	for range maxTags + 1 {
		if len(data) < size {
			break
		}
		switch be.Uint16(data[typeAt:]) {
		case etherIPv4, etherIPv6:
			return data[size:], IP
		case etherVLAN, etherQinQ, etherQinQOlder:
			data, typeAt, size = data[size:], 2, 4
		default:
			return nil, NotIP
		}
	}
	return nil, Malformed
}
