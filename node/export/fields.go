package export

import (
	"math"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/capture"
	"github.com/treeline-net/treeline/node/flow"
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
	probability

	// The rest are unsigned numbers of 1 to 8 bytes.
	srcPort
	dstPort
	protocol
	octets
	packets
	reverseOctets
	reversePackets
	frameSize
	start
	end
	duration
	ingress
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
	fields

	rateFields = 1<<probability | (1<<fields - 1<<interval)
	sizeFields = 1<<octets | 1<<reverseOctets | 1<<frameSection | 1<<ipSection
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
	44: {src4, 1}, 45: {dst4, 1}, 170: {src6, 1}, 169: {dst6, 1}, // prefixes, of aggregated flows
	7: {srcPort, 0}, 180: {srcPort, 0}, 182: {srcPort, 0}, 11: {dstPort, 0}, 181: {dstPort, 0}, 183: {dstPort, 0},
	4: {protocol, 0}, 315: {frameSection, 0}, 313: {ipSection, 0}, 312: {frameSize, 0},

	// Deltas, then a firewall's initiator, then totals, then those on the way out.
	1: {octets, 0}, 231: {octets, 1}, 85: {octets, 2}, 23: {octets, 3}, 352: {octets, 4},
	2: {packets, 0}, 298: {packets, 1}, 86: {packets, 2}, 24: {packets, 3},
	232: {reverseOctets, 1}, 299: {reversePackets, 1},

	// The rank of a time is its place in clocks.
	152: {start, 0}, 153: {end, 0}, 22: {start, 1}, 21: {end, 1}, 154: {start, 2}, 155: {end, 2},
	156: {start, 2}, 157: {end, 2}, 158: {start, 3}, 159: {end, 3}, 150: {start, 4}, 151: {end, 4},
	161: {duration, 0}, 162: {duration, 5},

	10: {ingress, 0}, 302: {sampler, 0}, 48: {sampler, 1}, 145: {scopeTemplate, 0}, 149: {scopeDomain, 0},
	34: {interval, 0}, 50: {randomInterval, 0}, 305: {packetInterval, 0}, 306: {packetSpace, 0},
	307: {timeInterval, 0}, 308: {timeSpace, 0}, 309: {sampleSize, 0}, 310: {population, 0}, 311: {probability, 0},
}

// reverseEnterprise numbers the other direction of a biflow (RFC 5103).
const reverseEnterprise = 29305

var (
	reverseElements = map[uint16]element{1: {reverseOctets, 0}, 85: {reverseOctets, 2}, 2: {reversePackets, 0}, 86: {reversePackets, 2}}
	// netflow9Scopes has the scope fields of v9, which are numbered apart.
	netflow9Scopes = map[uint16]element{2: {ingress, 0}, 5: {scopeTemplate, 0}}
)

// A clock is a way of writing times.
type clock struct {
	unit      float64 // in nanoseconds
	wraps     bool    // at 32 bits
	backwards bool    // it counts back from the export
}

var (
	uptime = clock{unit: 1e6, wraps: true}
	clocks = [...]clock{{unit: 1e6}, uptime, {unit: 1e9 / (1 << 32)}, {unit: 1e3, backwards: true}, {unit: 1e9}, {unit: 1e3}}
)

// between is 0 for times that are out of order, unset, or over a year apart.
func (c clock) between(start, end uint64) time.Duration {
	ticks := int64(end - start)
	if c.wraps {
		ticks = int64(int32(ticks))
	} else if c.backwards {
		ticks = -ticks
	}
	if span := float64(ticks) * c.unit; span > 0 && span < float64(365*24*time.Hour) {
		return time.Duration(span)
	}
	return 0
}

// fits reports whether the field can have the size that a template gives it.
func (f field) fits(size uint16) bool {
	switch f {
	case src4, dst4:
		return size == 4
	case src6, dst6:
		return size == 16
	case frameSection, ipSection:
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
		if v.bytes[f] = data; f <= dst6 {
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

func (v *values) record(t *template, r *Record) {
	n := &v.number
	counts := flow.Counts{Bytes: n[octets], Packets: n[packets]}
	*r = Record{Exported: counts, Forward: counts, Reverse: flow.Counts{Bytes: n[reverseOctets], Packets: n[reversePackets]}}
	r.Unsized = t.present&sizeFields == 0
	r.setEnds(v.address(src4, src6), v.address(dst4, dst6), uint16(n[srcPort]), uint16(n[dstPort]), uint8(n[protocol]))
	if t.has(start) && t.has(end) && t.ranks[start] == t.ranks[end] {
		r.Duration = clocks[t.ranks[start]].between(n[start], n[end])
	} else {
		r.Duration = clocks[t.ranks[duration]].between(0, n[duration])
	}

	// A packet report (RFC 5476) carries the packet's own headers.
	link, header := capture.LinkEthernet, v.bytes[frameSection]
	if header == nil {
		link, header = capture.LinkRaw, v.bytes[ipSection]
	}
	if header != nil && r.setPacket(link, header, int(uint16(n[frameSize]))) && counts.Packets > 1 {
		r.Forward = counts
	}
}
