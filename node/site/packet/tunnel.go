package packet

// The IP protocols and UDP ports of tunnels.
const (
	protocolIPv4     = 4
	protocolIPv6     = 41
	protocolGRE      = 47
	protocolEtherIP  = 97
	protocolMPLS     = 137
	protocolEthernet = 143 // under segment routing

	gtpPort        = 2152
	grePort        = 4754
	vxlanPort      = 4789
	vxlanGPEPort   = 4790
	genevePort     = 6081
	mplsPort       = 6635
	vxlanLinuxPort = 8472
)

// tunnel returns what p carries, or NotIP if p is no tunnel or has no IP in it.
func (w *walk) tunnel(p *Packet) ([]byte, Verdict) {
	switch data := p.content; p.Protocol {
	case UDP:
		if len(data) >= udpHeader { // in a first fragment, only UDP's length covers the rest
			w.uncaptured = max(w.uncaptured, int(be.Uint16(data[4:]))-len(data))
		}
		data = data[min(udpHeader, len(data)):]
		before := *w
		inner, verdict := w.overUDP(p.DstPort, data)
		if verdict == NotIP && p.SrcPort != p.DstPort { // as in replies through a NAT
			before.headers = w.headers
			*w = before
			return w.overUDP(p.SrcPort, data)
		}
		return inner, verdict
	case protocolIPv4, protocolIPv6:
		w.through |= IPInIP
		return data, IP
	case protocolGRE:
		return w.gre(data)
	case protocolMPLS:
		return w.follow(etherMPLS, data)
	case protocolEtherIP:
		w.through |= EthernetInIP
		return w.skip(data, 2, etherBridged)
	case protocolEthernet:
		w.through |= EthernetInIP
		return w.ethernet(data)
	}
	return nil, NotIP
}

// isTunnelPort spares most UDP a walk. It knows the ports of overUDP.
func isTunnelPort(port uint16) bool {
	switch port {
	case gtpPort, vxlanPort, vxlanLinuxPort, vxlanGPEPort, genevePort, grePort, mplsPort:
		return true
	}
	return false
}

func (w *walk) overUDP(port uint16, data []byte) ([]byte, Verdict) {
	switch port {
	case gtpPort:
		return w.gtp(data)
	case vxlanPort, vxlanLinuxPort, vxlanGPEPort:
		return w.vxlan(data, port == vxlanGPEPort)
	case genevePort:
		return w.geneve(data)
	case grePort:
		return w.gre(data)
	case mplsPort:
		return w.mplsInUDP(data)
	}
	return nil, NotIP
}

// vxlan follows RFC 7348, and the generic protocol extension.
func (w *walk) vxlan(data []byte, extended bool) ([]byte, Verdict) {
	const header, hasNetwork, hasProtocol = 8, 0x08, 0x04
	if len(data) < header {
		return nil, Malformed
	}
	if data[0]&hasNetwork == 0 {
		return nil, NotIP
	}
	w.through |= VXLAN
	w.noteNetwork(field(data, 4) >> 8)
	if !extended || data[0]&hasProtocol == 0 {
		return w.ethernet(data[header:])
	}
	switch data[3] {
	case 1, 2:
		return data[header:], IP
	case 3:
		return w.ethernet(data[header:])
	case 5:
		return w.follow(etherMPLS, data[header:])
	}
	return nil, NotIP
}

// geneve follows RFC 8926.
func (w *walk) geneve(data []byte) ([]byte, Verdict) {
	const header = 8
	if len(data) < header {
		return nil, Malformed
	}
	if version := data[0] >> 6; version != 0 {
		return nil, NotIP
	}
	w.through |= Geneve
	w.noteNetwork(field(data, 4) >> 8)
	return w.typed(data, 2, header+int(data[0])*4)
}

const (
	gtpHeader    = 8
	gtpVersion1  = 0x30 // with the bit that tells GTP from GTP'
	gtpOptional  = 0x07 // any of these flags adds four bytes
	gtpExtended  = 0x04
	gtpUserData  = 0xff
	gtpMaxExtras = 16 // extension headers
)

// gtp follows 3GPP TS 29.281, section 5.
func (w *walk) gtp(data []byte) ([]byte, Verdict) {
	if len(data) >= 2 && (data[0]&0xf0 != gtpVersion1 || data[1] != gtpUserData) {
		return nil, NotIP
	}
	if len(data) < gtpHeader+4 {
		return nil, Malformed
	}
	w.through |= GTPU
	w.noteCircuit(field(data, 4))
	header := gtpHeader
	if data[0]&gtpOptional != 0 {
		header += 4
	}
	// Each header ends with the type of the next, and each extension begins with its size.
	for skipped := 0; data[0]&gtpExtended != 0 && data[header-1] != 0; skipped++ {
		if skipped == gtpMaxExtras || header == len(data) || data[header] == 0 {
			return nil, Malformed
		}
		header += int(data[header]) * 4
		if header > len(data) {
			return nil, Malformed
		}
	}
	return data[header:], IP
}
