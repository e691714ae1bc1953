package packet

const (
	labelSize     = 4
	controlWord   = 4  // of a pseudowire; its first four bits are 0
	checkSequence = 4  // which some captures keep
	shortestFrame = 64 // Ethernet pads to this
)

// mpls passes one label (RFC 3032).
func (w *walk) mpls(data []byte) ([]byte, Verdict) {
	w.through |= MPLS
	w.noteCircuit(field(data, 0) >> 12)
	switch {
	case len(data) <= labelSize:
		return nil, Malformed
	case data[2]&1 == 0: // not the bottom of the stack
		return w.follow(etherMPLS, data[labelSize:])
	}
	return w.underLabels(data[labelSize:])
}

// mplsInUDP follows RFC 7510. A NAT may give any flow that port, and one random
// payload in eight looks like a label and IP, so the length must agree too.
func (w *walk) mplsInUDP(data []byte) ([]byte, Verdict) {
	inner, verdict := w.follow(etherMPLS, data)
	if verdict == IP && len(inner) >= ipv4Header && lengthField(inner) != 0 && !w.fills(inner) {
		return nil, NotIP
	}
	return inner, verdict
}

// underLabels has to tell the payload by its looks, since only the routers know
// what a label means. The first four bits are not enough: in a pseudowire
// without a control word (RFC 4448) they begin a MAC address, and can be anything.
func (w *walk) underLabels(data []byte) ([]byte, Verdict) {
	version := data[0] >> 4
	likeIP := version == 4 || version == 6
	if likeIP && w.fills(data) {
		return data, IP
	}
	if version == 0 && len(data) > controlWord {
		if inner, ok := w.pseudowire(data[controlWord:]); ok {
			return inner, IP
		}
	}
	if inner, ok := w.pseudowire(data); ok {
		return inner, IP
	}
	if isARP := len(data) >= ethernetHeader && be.Uint16(data[12:]) == etherARP; likeIP && !isARP {
		return data, IP // with a trailer, or shortened by a mirror
	}
	w.unknown = etherMPLS
	return nil, NotIP
}

// pseudowire reports whether data is an Ethernet frame with IP in it. If not,
// it leaves no mark on the walk but the headers spent.
func (w *walk) pseudowire(data []byte) ([]byte, bool) {
	before := *w
	inner, verdict := w.follow(etherBridged, data)
	if verdict != IP || len(inner) == 0 || inner[0]>>4 != 4 && inner[0]>>4 != 6 {
		before.headers = w.headers
		*w = before
		return nil, false
	}
	w.through |= Pseudowire
	return inner, true
}

// fills reports whether data, taken for an IP packet, has the length that was sent.
func (w *walk) fills(data []byte) bool {
	if len(data) < ipv4Header {
		return false
	}
	sent, length := len(data)+w.uncaptured, lengthField(data)
	if data[0]>>4 == 6 {
		length += ipv6Header
	}
	return length <= sent && (sent-length <= checkSequence || sent+ethernetHeader <= shortestFrame)
}

// lengthField is that of an IP header of either version. Offload leaves it 0.
func lengthField(header []byte) int {
	if header[0]>>4 == 6 {
		return int(be.Uint16(header[4:]))
	}
	return int(be.Uint16(header[2:]))
}
