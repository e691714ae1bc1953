package packet

const (
	ipv4Header = 20
	ipv6Header = 40
	tcpHeader  = 20
	tcpNeeded  = 14 // through the flags
	udpHeader  = 8

	hopByHop       = 0
	routing        = 43
	fragmentHeader = 44
	authentication = 51
	noNextHeader   = 59
	destination    = 60
	shim6          = 140
)

// maxExtensions bounds the IPv6 extension headers that are skipped. RFC 8200
// allows each of its five once, and one of them twice.
const maxExtensions = 8

// decodeIP reports whether data begins with a sound IP header. sent is how long
// data was before the snap length cut it.
func (p *Packet) decodeIP(data []byte, sent int) bool {
	switch {
	case len(data) >= ipv4Header && data[0]>>4 == 4:
		return p.decodeIPv4(data, sent)
	case len(data) >= ipv6Header && data[0]>>4 == 6:
		p.decodeIPv6(data, sent)
		return true
	}
	return false
}

func (p *Packet) decodeIPv4(data []byte, sent int) bool {
	fixed := (*[ipv4Header]byte)(data) // one bounds check for all its fields
	header, length := int(fixed[0]&0x0f)*4, int(be.Uint16(fixed[2:]))
	if length == 0 { // segmentation offload leaves it for the card to fill in
		length = sent
	}
	if header < ipv4Header || length < header {
		return false
	}
	*p = Packet{}
	p.Src.Lo, p.Dst.Lo = uint64(be.Uint32(fixed[12:])), uint64(be.Uint32(fixed[16:]))
	p.Protocol, p.Length, p.TTL = fixed[9], uint32(length), fixed[8]
	p.DSCP = fixed[1] >> 2
	p.fragment = uint64(be.Uint32(fixed[4:]))
	p.ID = uint16(p.fragment >> 16)
	p.content = between(data, header, length)
	if offset := p.fragment & 0x1fff; offset != 0 {
		p.LaterFragment = true
		return true
	}
	p.BeginsDatagram = p.fragment&0x2000 != 0
	if p.Protocol == authentication && len(p.content) >= 2 {
		p.Protocol, header = p.content[0], header+authenticationSize(p.content)
		p.content = between(data, header, length)
		p.fragment |= authenticated
	}
	p.decodeTransport(length - header)
	return true
}

func (p *Packet) decodeIPv6(data []byte, sent int) {
	fixed := (*[ipv6Header]byte)(data)
	header, length := ipv6Header, ipv6Header+int(be.Uint16(fixed[4:]))
	if length == ipv6Header && fixed[6] != noNextHeader { // offload again, or a jumbogram
		length = max(sent, length)
	}
	*p = Packet{}
	p.Src = Addr{be.Uint64(fixed[8:]), be.Uint64(fixed[16:])}
	p.Dst = Addr{be.Uint64(fixed[24:]), be.Uint64(fixed[32:])}
	p.IPv6, p.Protocol, p.Length, p.TTL = true, fixed[6], uint32(length), fixed[7]
	p.DSCP = uint8(be.Uint16(fixed[:])>>6) & 0x3f
	for skipped := 0; ; skipped++ {
		p.content = between(data, header, length)
		switch p.Protocol {
		case hopByHop, routing, fragmentHeader, authentication, destination, shim6:
		default:
			p.decodeTransport(length - header)
			return
		}
		if len(p.content) < 8 || skipped == maxExtensions {
			p.BadTransport, p.RanOut = true, len(p.content) < 8
			return
		}
		kind := p.Protocol
		p.Protocol = p.content[0]
		switch kind {
		case fragmentHeader:
			header += 8
			p.fragment = be.Uint64(p.content)
			p.ID = uint16(p.fragment)
			if offset := be.Uint16(p.content[2:]) >> 3; offset != 0 {
				p.content, p.LaterFragment = p.content[8:], true
				return
			}
			p.BeginsDatagram = p.content[3]&1 != 0
		case authentication:
			header += authenticationSize(p.content)
		default:
			header += (int(p.content[1]) + 1) * 8
		}
	}
}

func authenticationSize(header []byte) int { return (int(header[1]) + 2) * 4 }

// between is as much of data[from:to] as was captured.
func between(data []byte, from, to int) []byte {
	to = min(to, len(data))
	return data[min(from, to):to]
}

// decodeTransport reads p.content, which was sent with the given length.
func (p *Packet) decodeTransport(length int) {
	data := p.content
	switch p.Protocol {
	case TCP:
		if len(data) < tcpNeeded {
			p.BadTransport, p.RanOut = true, true
			return
		}
		header := int(data[12]>>4) * 4
		if header < tcpHeader || header > length {
			p.BadTransport = true
			return
		}
		fixed := (*[tcpNeeded]byte)(data)
		p.Seq, p.Ack, p.Flags = be.Uint32(fixed[4:]), be.Uint32(fixed[8:]), Flags(fixed[13])
		p.Payload = uint32(length - header)
		p.ZeroWindow = len(data) >= tcpNeeded+2 && be.Uint16(data[14:16]) == 0
		p.content = data[:min(header, len(data))]
	case UDP, SCTP:
		if len(data) < 4 || length < udpHeader {
			p.BadTransport, p.RanOut = true, len(data) < 4
			return
		}
		p.uncaptured = uint32(length - len(data))
		if len(data) > udpHeader && data[udpHeader]&quicLongForm != 0 && p.Protocol == UDP {
			p.decodeQUIC(data[udpHeader:], length-udpHeader)
		}
	default:
		p.uncaptured = uint32(max(length-len(data), 0))
		return
	}
	p.SrcPort, p.DstPort, p.HasPorts = be.Uint16(data), be.Uint16(data[2:4]), true
}
