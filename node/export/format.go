package export

// A format is one of the protocols, or a set of them.
type format uint8

const (
	netflow5 format = 1 << iota
	netflow9
	ipfix
	sflow5
)

var formatNames = [...]string{"NetFlow v5", "NetFlow v9", "IPFIX", "sFlow v5"}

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
	case version == 5:
		return netflow5
	case version == 9:
		return netflow9
	case version == 10:
		return ipfix
	case be.Uint32(datagram) == 5:
		return sflow5
	}
	return 0
}

// begins reports whether the datagram has a sound header of this format, as a
// DNS query whose ID happens to be a version number has not.
func (f format) begins(datagram []byte) bool {
	switch f {
	case netflow5:
		count := int(be.Uint16(datagram[2:]))
		return count > 0 && len(datagram) >= netflow5Header+count*netflow5Record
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
