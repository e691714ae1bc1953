package packet

import (
	"bytes"
	"math/bits"
)

// maxLinkHeaders bounds the tags, labels and other headers before each IP header.
const maxLinkHeaders = 32

const (
	ethernetHeader = 14

	etherMaxLength     = 1500 // up to here the field is a length, and LLC follows
	etherIPv4          = 0x0800
	etherARP           = 0x0806
	etherERSPAN3       = 0x22eb
	etherBridged       = 0x6558 // a whole Ethernet frame
	etherVLAN          = 0x8100
	etherIPv6          = 0x86dd
	etherPPP           = 0x880b
	etherMPLS          = 0x8847
	etherMPLSMulticast = 0x8848
	etherPPPoE         = 0x8864
	etherQinQ          = 0x88a8
	etherERSPAN        = 0x88be
	etherPBB           = 0x88e7
	etherVNTag         = 0x8926
	etherETag          = 0x893f
	etherQinQOlder     = 0x9100
)

// A walk goes from the start of a frame, or of a tunnel's payload, to the next
// IP header. Each of its methods takes the bytes from some header on, and
// returns those from that IP header on.
type walk struct {
	through    Encapsulation
	uncaptured int    // bytes that were sent after the last one captured
	headers    int    // passed so far, on any path that was tried
	unknown    uint16 // the EtherType at which it gave up
	vlan       uint16 // as in Packet
	label      Label
	links      uint32
}

func isIP(etherType uint16) bool { return etherType == etherIPv4 || etherType == etherIPv6 }

func (w *walk) link(link LinkType, data []byte) ([]byte, Verdict) {
	switch link {
	case LinkEthernet:
		return w.ethernet(data)
	case LinkCooked:
		w.noteLink(data)
		return w.typed(data, 14, 16)
	case LinkCooked2:
		w.noteLink(data)
		return w.typed(data, 0, 20)
	case LinkRaw:
		return data, IP
	case LinkLoopback:
		return loopback(data)
	case LinkPPP:
		if len(data) > 0 && data[0]&0x7f == ciscoUnicast { // the link type is used for both
			return w.typed(data, 2, 4)
		}
		return w.ppp(data)
	case LinkPPPoE:
		return w.follow(etherPPPoE, data)
	case LinkCiscoHDLC:
		return w.typed(data, 2, 4)
	}
	return nil, NotIP
}

const ciscoUnicast = 0x0f // HDLC's address; the top bit makes it multicast

func (w *walk) ethernet(data []byte) ([]byte, Verdict) {
	w.vlan = 0
	w.noteLink(data)
	return w.typed(data, 12, ethernetHeader)
}

// typed passes a header of some size that has an EtherType in it.
func (w *walk) typed(data []byte, typeAt, size int) ([]byte, Verdict) {
	if len(data) < size {
		return nil, Malformed
	}
	return w.follow(be.Uint16(data[typeAt:]), data[size:])
}

// skip passes a header of some size, after which comes the given EtherType.
func (w *walk) skip(data []byte, size int, next uint16) ([]byte, Verdict) {
	if len(data) < size {
		return nil, Malformed
	}
	return w.follow(next, data[size:])
}

// follow goes on with whatever an EtherType announces. Every cycle of a walk
// leads through here, so this is where its length is bounded.
func (w *walk) follow(etherType uint16, data []byte) ([]byte, Verdict) {
	if isIP(etherType) {
		return data, IP
	}
	w.headers++
	if w.headers > maxLinkHeaders {
		return nil, Malformed
	}
	switch etherType {
	case etherVLAN, etherQinQ, etherQinQOlder:
		w.through |= VLAN
		w.noteCircuit(field(data, 0) >> 16 & 0x0fff)
		if w.vlan == 0 && len(data) >= 2 {
			w.vlan = be.Uint16(data) & 0x0fff
		}
		if len(data) >= 4 && be.Uint16(data[2:]) == etherVLAN {
			w.through |= QinQ
		}
		return w.typed(data, 2, 4)
	case etherVNTag:
		w.through |= FabricTag
		return w.typed(data, 4, 6)
	case etherETag:
		w.through |= FabricTag
		return w.typed(data, 6, 8)
	case etherPBB:
		w.through |= PBB
		w.noteCircuit(field(data, 0) & 0xffffff)
		return w.skip(data, 4, etherBridged)
	case etherBridged:
		return w.ethernet(data)
	case etherMPLS, etherMPLSMulticast:
		return w.mpls(data)
	case etherPPPoE:
		w.through |= PPPoE
		w.noteCircuit(field(data, 0) & 0xffff)
		return w.skip(data, 6, etherPPP)
	case etherPPP:
		return w.ppp(data)
	}
	if etherType <= etherMaxLength && bytes.HasPrefix(data, []byte{0xaa, 0xaa, 3, 0, 0, 0}) { // RFC 1042
		w.through |= SNAP
		return w.typed(data, 6, 8)
	}
	w.unknown = etherType
	return nil, NotIP
}

// loopback passes BSD's address family, which is in the writer's byte order.
// Each system has its own number for IPv6.
func loopback(data []byte) ([]byte, Verdict) {
	if len(data) < 4 {
		return nil, Malformed
	}
	family := be.Uint32(data)
	switch min(family, bits.ReverseBytes32(family)) {
	case 2, 10, 23, 24, 28, 30:
		return data[4:], IP
	}
	return nil, NotIP
}

// ppp follows RFC 1661. Peers may agree to leave out HDLC's address and
// control, and the first byte of the protocol.
func (w *walk) ppp(data []byte) ([]byte, Verdict) {
	if w.through&PPPoE == 0 {
		w.through |= PPP
	}
	data = bytes.TrimPrefix(data, []byte{0xff, 0x03})
	if len(data) < 2 {
		return nil, Malformed
	}
	protocol, size := be.Uint16(data), 2
	if data[0]&1 != 0 {
		protocol, size = uint16(data[0]), 1
	}
	switch protocol {
	case 0x21, 0x57:
		return data[size:], IP
	case 0x281, 0x283:
		return w.follow(etherMPLS, data[size:])
	}
	w.unknown = etherPPP
	return nil, NotIP
}
