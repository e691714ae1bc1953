package flood

import (
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

// A Source says how much of a flow one delta shows.
type Source uint8

// The sources.
const (
	Mirror Source = iota // all its packets in a second, in the directions that the site sees
	Record               // all its packets, as an exporter counted them
	Sample               // those of its packets that an exporter drew
	Played               // one second's share of a long record, with the flags of all its seconds
)

// A class is what one direction of a delta is to its receiver.
type class uint8

const (
	reply        class = iota // what a receiver sends back to unwanted traffic; it counts nowhere
	conversation              // what the receiver takes part in, or cannot be told from that
	unwanted
	loose     // unwanted, but every crowd of conversations has some: half a handshake, a last packet
	opening   // loose, and SYNs
	streamed  // unwanted, unless its receiver streams too, in other samples or records
	request   // unwanted, as a service answers whoever asks
	served    // a reply of such a service: unwanted, unless its receiver asks, in other samples or records
	amplified // unwanted, and large replies of a service that attackers reflect from
)

const (
	// fewPackets is the most that a flow has if its source is spoofed, or its port random.
	fewPackets = 2
	// A segment with no payload has up to bareSegment IP bytes, and a SYN+ACK is sent up to mostTries times.
	bareSegment, mostTries = 80, 6
	// A receiver that takes part sends at least one packet for so many. Offloading merges up to 64.
	packetsPerACK = 256
	// A reply is amplified if it is so many times its request, or where none is seen, of such a size.
	amplification             = 10
	largeReply, largeDNSReply = 300, 1000

	portDNS = 53
)

// A half is one direction of a delta.
type half struct {
	flow.Counts
	marks    *flowkey.Marks
	from, to uint16 // ports
	first    bool   // it has the first packets of its flow, or all
	source   Source
	variance *flow.Variance
}

func (h *half) flags() packet.Flags {
	switch {
	case h.Packets == 0:
		return 0
	case h.marks.Known&flowkey.TCPFlags == 0: // most segments have just this
		return packet.ACK
	}
	return packet.Flags(h.marks.TCPFlags) & (packet.SYN | packet.ACK | packet.RST)
}

// stray reports whether it is all that its flow has had, and next to nothing.
func (h *half) stray() bool { return h.first && h.Packets <= fewPackets }

// isSignal reports whether it has no more than a few tries at opening or resetting a session.
func (h *half) isSignal() bool {
	if h.flags() == packet.ACK || h.source == Played || h.Bytes > h.Packets*bareSegment {
		return false
	}
	weight := 1 + h.variance.Packets/float64(h.Packets)
	return float64(h.Packets) <= mostTries*weight
}

// classify judges h, which has packets, beside those that came back in the same delta.
func classify(protocol uint8, h, back *half, fromServer bool) class {
	if protocol == packet.TCP {
		return classifyTCP(h, back)
	}
	isReply := fromServer && back.Packets > 0
	hasPorts := h.from != 0 || h.to != 0
	asksAPeer := !fromServer && back.Packets > 0 && isReflector(h.to) // as one NTP server does another
	switch {
	case protocol == packet.UDP && isReflector(h.from) && !asksAPeer:
		return classifyReflected(h, back)
	case isReply:
		return conversation
	case protocol == packet.UDP && isReflector(h.to):
		return request
	case protocol == packet.UDP && !hasPorts, protocol == icmp, protocol == icmpv6:
		return unwanted
	case h.stray():
		return loose
	case back.Packets*packetsPerACK >= h.Packets, isTunnel(protocol), isSession(h.from), isSession(h.to):
		return conversation
	}
	return streamed
}

// classifyTCP goes by flags, each of which is set if any packet had it. Bare ACKs that run on in one
// flow are a conversation even if nothing is seen to come back, since that may take another way.
func classifyTCP(h, back *half) class {
	flags, backFlags := h.flags(), back.flags()
	refused := backFlags == packet.RST || backFlags&packet.RST != 0 && h.stray()
	switch {
	case flags&packet.ACK == 0 && flags&packet.SYN != 0:
		return opening
	case back.Packets > 0 && flags == packet.RST, backFlags&^packet.RST == packet.SYN:
		return reply
	case flags&packet.ACK == 0, refused:
		return loose
	case back.Packets > 0:
		return conversation
	case h.stray(), h.isSignal():
		return loose
	}
	return conversation
}

func classifyReflected(h, asked *half) class {
	large := uint64(largeReply)
	if h.from == portDNS {
		large = largeDNSReply
	}
	switch {
	case asked.Packets > 0 && h.Bytes < amplification*asked.Bytes:
		return conversation
	case h.Bytes >= large*h.Packets:
		return amplified
	}
	return served
}

// IP protocols.
const icmp, gre, esp, icmpv6 = 1, 47, 50, 58

func isTunnel(protocol uint8) bool { return protocol == gre || protocol == esp }

// isSession reports whether a UDP port is one of QUIC, a VPN or a relay, whose senders stop unless they are answered.
func isSession(port uint16) bool {
	switch port {
	case 443, 853, 1194, 3478, 4500, 8443, 51820:
		return true
	}
	return false
}

// isReflector reports whether a UDP port is that of a service which answers a single packet from anyone.
func isReflector(port uint16) bool {
	switch port {
	case 17, 19, portDNS, 69, 111, 123, 137, 161, 389, 427, 520, 1434, 1900, 3283, 3702, 5353, 5683, 10001, 11211:
		return true
	}
	return false
}
