package netflow

import (
	"math"
	"net/netip"
)

// A field is an information element that Treeline reads.
type field uint8

const (
	skipped field = iota
	src4
	dst4
	src6
	dst6
	frameSection
	ipSection
	srcNAT
	dstNAT
	interfaceName
	probability

	// The rest are unsigned numbers of 1 to 8 bytes.
	srcPort
	dstPort
	protocol
	tcpFlags
	octets
	packets
	reverseOctets
	reversePackets
	clientOctets
	clientPackets
	serverOctets
	serverPackets
	outOctets
	outPackets
	layer2Octets
	layer2Frames
	frameSize
	packetSize
	start
	end
	duration
	eventTime
	bootTime
	event
	endReason
	connection
	initiator
	direction
	ingress
	egress
	reverseFlags
	classOfService
	reverseClass
	srcAS
	dstAS
	srcNATPort
	dstNATPort
	sampler
	scopeTemplate
	scopeDomain
	interval
	randomInterval
	packetInterval
	packetSpace
	timeInterval
	timeSpace
	sampleSize
	population
	flowInterval
	flowSpace
	flowTimeInterval
	flowTimeSpace
	hashMin
	hashMax
	selectedMin
	selectedMax
	fields
)

// Ranks that mean more than an order.
const (
	prefixRank     = 1 // of an address: the prefix of an aggregated flow
	connectionRank = 2 // of an address or port: the client's as source, the server's as destination
	codePointRank  = 1 // of a class of service: the DSCP alone
	totalRank      = 2 // of a counter, from here up: it runs from the flow's start
)

// An element says how a field is read. Where a template has several elements
// for one field, that of the lowest rank is taken.
type element struct {
	field field
	rank  uint8
}

// elements is by number in IANA's IPFIX registry, which extends that of NetFlow v9.
var elements = map[uint16]element{
	8: {src4, 0}, 12: {dst4, 0}, 27: {src6, 0}, 28: {dst6, 0},
	44: {src4, prefixRank}, 45: {dst4, prefixRank}, 170: {src6, prefixRank}, 169: {dst6, prefixRank},
	7: {srcPort, 0}, 180: {srcPort, 0}, 182: {srcPort, 0}, 11: {dstPort, 0}, 181: {dstPort, 0}, 183: {dstPort, 0},
	4: {protocol, 0}, 6: {tcpFlags, 0}, 315: {frameSection, 0}, 313: {ipSection, 0}, 312: {frameSize, 0},
	104: {frameSection, 1}, 224: {packetSize, 0}, 190: {packetSize, 1},

	1: {octets, 0}, 2: {packets, 0}, 85: {octets, totalRank}, 86: {packets, totalRank},
	231: {clientOctets, 1}, 298: {clientPackets, 1}, 232: {serverOctets, 1}, 299: {serverPackets, 1},
	23: {outOctets, 0}, 24: {outPackets, 0}, 171: {outOctets, totalRank}, 172: {outPackets, totalRank},
	352: {layer2Octets, 0}, 417: {layer2Octets, 1}, 353: {layer2Octets, totalRank}, 420: {layer2Octets, totalRank + 1},
	430: {layer2Frames, 0}, 431: {layer2Frames, totalRank},

	233: {event, 0}, 323: {eventTime, 0}, 160: {bootTime, 0},
	136: {endReason, 0}, 148: {connection, 0}, 239: {initiator, 0},
	61: {direction, 0}, 14: {egress, 0},

	5: {classOfService, 0}, 195: {classOfService, codePointRank}, 16: {srcAS, 0}, 17: {dstAS, 0},
	225: {srcNAT, 0}, 281: {srcNAT, 0}, 226: {dstNAT, 0}, 282: {dstNAT, 0}, 227: {srcNATPort, 0}, 228: {dstNATPort, 0},
	82: {interfaceName, 0}, 83: {interfaceName, 1},

	// The rank of a time is its place in clocks.
	152: {start, 0}, 153: {end, 0}, 22: {start, 1}, 21: {end, 1}, 154: {start, 2}, 155: {end, 2},
	156: {start, 2}, 157: {end, 2}, 158: {start, 3}, 159: {end, 3}, 150: {start, 4}, 151: {end, 4},
	161: {duration, 0}, 162: {duration, 5},

	10: {ingress, 0}, 302: {sampler, 0}, 48: {sampler, 1}, 145: {scopeTemplate, 0}, 149: {scopeDomain, 0},
	34: {interval, 0}, 50: {randomInterval, 0}, 305: {packetInterval, 0}, 306: {packetSpace, 0},
	307: {timeInterval, 0}, 308: {timeSpace, 0}, 309: {sampleSize, 0}, 310: {population, 0}, 311: {probability, 0},
	396: {flowInterval, 0}, 397: {flowSpace, 0}, 398: {flowTimeInterval, 0}, 399: {flowTimeSpace, 0},
	329: {hashMin, 0}, 330: {hashMax, 0}, 331: {selectedMin, 0}, 332: {selectedMax, 0},
}

// netflow9Scopes has the scope fields of v9, which are numbered apart.
var netflow9Scopes = map[uint16]element{2: {ingress, 0}, 5: {scopeTemplate, 0}}

func (f field) isRate() bool { return f == probability || f >= interval }

// isOfPacket reports whether the field makes its record a report of one packet.
func (f field) isOfPacket() bool {
	return f == frameSection || f == ipSection || f == frameSize || f == packetSize
}

// fits reports whether the field can have the size that a template gives it.
func (f field) fits(size uint16) bool {
	switch f {
	case src4, dst4:
		return size == 4
	case src6, dst6:
		return size == 16
	case srcNAT, dstNAT:
		return size == 4 || size == 16
	case frameSection, ipSection, interfaceName:
		return true
	case probability:
		return size == 4 || size == 8
	}
	return size >= 1 && size <= 8
}

// values is the fields of one record. Those that it lacks are 0.
type values struct {
	number      [fields]uint64
	bytes       [probability][]byte // parts of the datagram
	isIPv6      bool
	probability float64
}

// set lets a later field replace an earlier one unless it is zero. Routers list
// a tunnel's headers outermost first, and fill with zeros those that a flow lacks.
func (v *values) set(f field, data []byte) {
	switch {
	case f > probability:
		var n uint64
		for _, b := range data {
			n = n<<8 | uint64(b)
		}
		if n != 0 {
			v.number[f] = n
		}
	case f == probability && len(data) == 4:
		v.probability = float64(math.Float32frombits(be.Uint32(data)))
	case f == probability:
		v.probability = math.Float64frombits(be.Uint64(data))
	case !allZero(data):
		v.bytes[f] = data
		if f <= dst6 {
			v.isIPv6 = f >= src6
		}
	}
}

func allZero(data []byte) bool {
	for _, b := range data {
		if b != 0 {
			return false
		}
	}
	return true
}

func (v *values) address(as4, as6 field) netip.Addr {
	switch {
	case v.isIPv6 && v.bytes[as6] != nil:
		return ipv6(v.bytes[as6])
	case v.isIPv6:
		return netip.IPv6Unspecified()
	case v.bytes[as4] != nil:
		return ipv4(v.bytes[as4])
	}
	return netip.IPv4Unspecified()
}
