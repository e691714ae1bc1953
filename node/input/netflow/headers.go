package netflow

import (
	"bytes"

	"github.com/treeline-net/treeline/node/site/packet"
)

// The protocols of an sFlow sampled header.
const (
	headerEthernet = 1 + iota
	headerTokenBus
	headerTokenRing
	headerFDDI
	headerFrameRelay
	headerX25
	headerPPP
	headerSMDS
	headerAAL5
	headerAAL5IP
	headerIPv4
	headerIPv6
	headerMPLS
	headerPOS
	headerWiFi
	headerWiFiAMPDU
	headerWiFiAMSDU
)

const (
	// maxBeforeLLC is the longest link header before LLC: SMDS's, or Token Ring's with a full route.
	maxBeforeLLC = 64
	x25Header    = 3
)

var (
	routedSNAP  = []byte{0xaa, 0xaa, 3, 0, 0, 0}                   // RFC 1042; an EtherType follows
	bridgedSNAP = []byte{0xaa, 0xaa, 3, 0, 0x80, 0xc2, 0, 7, 0, 0} // RFC 2684; an Ethernet frame follows
	mplsType    = []byte{0x88, 0x47}
)

// setSampledHeader makes d.record the IP packet of a sampled header, if it holds one.
func (d *Decoder) setSampledHeader(protocol uint32, header []byte, length int) {
	link, data, ok := d.frameOf(protocol, header)
	if ok {
		d.record.setPacket(link, data, length+len(data)-len(header))
	}
}

// frameOf turns a sampled header into a frame of a kind that captures have.
func (d *Decoder) frameOf(protocol uint32, header []byte) (link packet.LinkType, data []byte, ok bool) {
	switch protocol {
	case headerEthernet:
		return packet.LinkEthernet, header, true
	case headerIPv4, headerIPv6:
		return packet.LinkRaw, header, true
	case headerPPP, headerPOS: // either may be Cisco's HDLC
		return packet.LinkPPP, header, true
	case headerMPLS:
		return d.typed(mplsType, header)
	case headerFrameRelay:
		return d.frameRelay(header)
	case headerX25:
		return packet.LinkRaw, header[min(x25Header, len(header)):], true
	case headerAAL5, headerAAL5IP:
		if frame, bridged := bytes.CutPrefix(header, bridgedSNAP); bridged {
			return packet.LinkEthernet, frame, true
		}
		if len(header) > 0 && (header[0]>>4 == 4 || header[0]>>4 == 6) { // a circuit for IP alone
			return packet.LinkRaw, header, true
		}
		return d.afterLLC(header)
	case headerTokenBus, headerTokenRing, headerFDDI, headerSMDS, headerWiFi, headerWiFiAMPDU, headerWiFiAMSDU:
		return d.afterLLC(header)
	}
	return 0, nil, false
}

// afterLLC passes a link header of any length by finding the LLC header that ends it.
func (d *Decoder) afterLLC(header []byte) (link packet.LinkType, data []byte, ok bool) {
	at := bytes.Index(header, routedSNAP)
	if at < 0 || at > maxBeforeLLC {
		return 0, nil, false
	}
	return d.typed(nil, header[at+len(routedSNAP):])
}

// frameRelay follows RFC 2427, or else Cisco, which puts an EtherType after the address.
func (d *Decoder) frameRelay(header []byte) (link packet.LinkType, data []byte, ok bool) {
	const address = 2
	data = header[min(address, len(header)):]
	if bytes.HasPrefix(data, []byte{3, 0xcc}) || bytes.HasPrefix(data, []byte{3, 0x8e}) {
		return packet.LinkRaw, data[2:], true
	}
	return d.typed(nil, bytes.TrimPrefix(data, []byte{3, 0, 0x80, 0, 0, 0}))
}

// typed makes a frame of an EtherType and what follows it, given in two parts.
func (d *Decoder) typed(first, rest []byte) (link packet.LinkType, data []byte, ok bool) {
	d.frame = append(d.frame[:0], 0, 0) // HDLC's address and control
	d.frame = append(d.frame, first...)
	d.frame = append(d.frame, rest...)
	return packet.LinkCiscoHDLC, d.frame, true
}
