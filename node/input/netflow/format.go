package netflow

// A format is one of the protocols, or a set of them.
type format uint8

const (
	netflow1 format = 1 << iota
	netflow5
	netflow7
	netflow9
	ipfix
	sflow5
)

var formatNames = [...]string{"NetFlow v1", "NetFlow v5", "NetFlow v7", "NetFlow v9", "IPFIX", "sFlow v5"}

func (f format) names() (names []string) {
	for i, name := range formatNames {
		if f&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// formatOf goes by the version number alone. It returns 0 for any other.
func formatOf(datagram []byte) format {
	if len(datagram) < 4 {
		return 0
	}
	switch version := be.Uint16(datagram); {
	case version == 1:
		return netflow1
	case version == 5:
		return netflow5
	case version == 7:
		return netflow7
	case version == 9:
		return netflow9
	case version == 10:
		return ipfix
	case be.Uint32(datagram) == 5:
		return sflow5
	}
	return 0
}

// begins reports whether the datagram has a valid header of this format, as a
// DNS query whose ID happens to be a version number has not.
func (f format) begins(datagram []byte) bool {
	switch f {
	case netflow1, netflow5, netflow7:
		header, record := f.fixedSizes()
		count := int(be.Uint16(datagram[2:]))
		spare := len(datagram) - header - count*record
		// Many protocols begin with a 1, so version 1 must fit to the byte.
		return count > 0 && (spare == 0 || spare > 0 && f != netflow1)
	case netflow9:
		if len(datagram) < netflow9Header {
			return false
		}
		_, _, _, ok := cutSet(datagram[netflow9Header:])
		return ok
	case ipfix:
		length := int(be.Uint16(datagram[2:]))
		return length >= ipfixHeader && length <= len(datagram)
	case sflow5:
		return len(datagram) >= sflowHeader && agentSize(be.Uint32(datagram[4:])) >= 0
	}
	return false
}

// fixedSizes gives the sizes of the header and of a record, in the versions of
// NetFlow that have no templates.
func (f format) fixedSizes() (header, record int) {
	switch f {
	case netflow1:
		return 16, 48
	case netflow7:
		return 24, 52
	}
	return 24, 48
}

// A header is what a datagram says of its stream, and of when it was sent.
type header struct {
	seconds   uint32 // Unix time, by the exporter's clock; 0 in sFlow
	uptime    uint32 // in milliseconds
	hasUptime bool
	sequence  uint32
	domain    uint32
}

// header reads a datagram that begins in this format.
func (f format) header(datagram []byte) header {
	switch f {
	case sflow5:
		h, _ := cutSFlowHeader(datagram)
		return h
	case ipfix:
		return header{
			seconds: be.Uint32(datagram[4:]), sequence: be.Uint32(datagram[8:]), domain: be.Uint32(datagram[12:]),
		}
	}
	h := header{seconds: be.Uint32(datagram[8:]), uptime: be.Uint32(datagram[4:]), hasUptime: true}
	switch f {
	case netflow5: // whose domain is the engine's type and ID
		h.sequence, h.domain = be.Uint32(datagram[16:]), uint32(be.Uint16(datagram[20:]))
	case netflow7:
		h.sequence = be.Uint32(datagram[16:])
	case netflow9:
		h.sequence, h.domain = be.Uint32(datagram[12:]), be.Uint32(datagram[16:])
	}
	return h
}

// position is that of the datagram, before its records are counted.
func (h header) position() position {
	if h.seconds == 0 {
		return position{number: h.sequence, clock: h.uptime}
	}
	return position{number: h.sequence, clock: h.seconds * 1000}
}
