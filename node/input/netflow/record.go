package netflow

import (
	"cmp"
	"math"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

// maxCount is more than any record can stand for: a terabit link's two hours.
// It keeps sums far from overflow.
const maxCount = 1 << 50

// A Record is one exported flow, or one sampled packet.
type Record struct {
	Src, Dst netip.AddrPort // unspecified if the exporter gives none
	Protocol uint8
	// Exported is the forward counters as they came. For sFlow it is the frame.
	Exported flow.Counts
	// Forward and Reverse are the IP traffic that the exporter saw, unscaled.
	Forward, Reverse flow.Counts
	Duration         time.Duration

	// Rate is how many packets each one seen stands for, with those whose samples
	// the exporter dropped; 1 if unsampled.
	Rate float64
	// Unrated marks a sampled record whose rate is not known. Its Rate is 1.
	Unrated bool
	// Unsized marks a record whose template has no byte counter, as a NAT's log has not.
	Unsized bool

	variance [2]flow.Variance // of Forward and Reverse, scaled
	description

	// repeated is the part of Forward and Reverse, scaled, that has been counted from other records.
	repeated [2]flow.Counts
	// The rest tell whether another record is of the same packets.
	aggregated bool // its addresses are prefixes
	running    bool // its counters are held against its flow's earlier ones
	side       side
	path       path
	timed      bool          // age and stamp are known
	age        time.Duration // from its last packet to its export
	stamp      uint32        // the low bits of its start, as written

	when when
}

// LacksPackets reports whether the exporter counted bytes alone.
func (r *Record) LacksPackets() bool {
	return r.Exported.Packets == 0 && r.Forward.Packets == 0 && r.Reverse.Packets == 0
}

// Scale estimates the traffic of which c is a sample.
func (r *Record) Scale(c flow.Counts) flow.Counts {
	if r.Rate == 1 {
		return c
	}
	scale := func(n uint64) uint64 { return uint64(math.Round(float64(n) * r.Rate)) }
	return flow.Counts{Bytes: scale(c.Bytes), Packets: scale(c.Packets)}
}

// Delta sets d to the record's scaled traffic, less what other records have told
// of, and reports whether it has any.
func (r *Record) Delta(d *flow.Delta) bool {
	*d = flow.Delta{Client: r.Src, Server: r.Dst, Protocol: r.Protocol}
	d.Up, d.UpVariance = r.counted(0, r.Forward)
	d.Down, d.DownVariance = r.counted(1, r.Reverse)
	d.UpMarks, d.DownMarks, d.UpRoute, d.DownRoute = r.marks[0], r.marks[1], r.routes[0], r.routes[1]
	if flow.IsServer(r.Src.Port(), r.Dst.Port()) {
		d.UpMarks, d.DownMarks, d.UpRoute, d.DownRoute = d.DownMarks, d.UpMarks, d.DownRoute, d.UpRoute
		d.Client, d.Server, d.Up, d.Down = d.Server, d.Client, d.Down, d.Up
		d.UpVariance, d.DownVariance = d.DownVariance, d.UpVariance
	}
	return d.Up != flow.Counts{} || d.Down != flow.Counts{}
}

// ForSite sets to as a site takes the record, and reports whether that has any traffic.
func (r *Record) ForSite(to *flow.Record) bool {
	r.setWhen(to)
	to.Sampled, to.LacksPackets = r.Rate > 1, r.LacksPackets()
	to.Running = r.running
	return r.Delta(&to.Delta)
}

func (r *Record) plausible(weight float64) bool {
	most := max(r.Exported.Bytes, r.Forward.Bytes, r.Forward.Packets, r.Reverse.Bytes, r.Reverse.Packets)
	return float64(most)*r.Rate*weight <= maxCount
}

// setEnds leaves out the ports of other protocols, where exporters put such
// things as an ICMP type.
func (r *Record) setEnds(src, dst netip.Addr, srcPort, dstPort uint16, protocol uint8) {
	if !hasPorts(protocol) {
		srcPort, dstPort = 0, 0
	}
	r.Src, r.Dst, r.Protocol = netip.AddrPortFrom(src, srcPort), netip.AddrPortFrom(dst, dstPort), protocol
}

func hasPorts(protocol uint8) bool {
	return protocol == packet.TCP || protocol == packet.UDP || protocol == packet.SCTP
}

// setReport reads a packet report (RFC 5476), which carries the packet's own
// headers, or its length in place of counters.
func (r *Record) setReport(t *template, v *values) {
	counted, n := r.Forward, &v.number
	link, header := packet.LinkEthernet, v.bytes[frameSection]
	if header == nil {
		link, header = packet.LinkRaw, v.bytes[ipSection]
	}
	decoded := header != nil && r.setPacket(link, header, int(uint16(n[frameSize])))
	switch {
	case counted.Packets > 1 && counted.Bytes > 0: // a flow, with one of its packets
		r.Forward = counted
	case counted.Packets > 1:
		r.Forward, r.Unsized = counted, !t.has(t.counters.from[0])
	case !decoded && counted.Bytes == 0 && n[packetSize] > 0:
		r.Forward = flow.Counts{Bytes: n[packetSize], Packets: 1}
	case !decoded && counted.Bytes == 0 && header == nil && n[frameSize] > 0:
		r.Forward = flow.Counts{Bytes: n[frameSize], Packets: 1}
	}
	if r.Exported.Bytes == 0 && r.Exported.Packets <= 1 {
		if size := cmp.Or(n[frameSize], r.Forward.Bytes); size > 0 {
			r.Exported = flow.Counts{Bytes: size, Packets: 1}
		}
	}
}

// setPacket makes r the innermost IP packet of a sampled frame, if it has one.
func (r *Record) setPacket(link packet.LinkType, header []byte, length int) bool {
	var p packet.Packet
	if packet.Decode(&packet.Frame{Link: link, Data: header, Length: max(length, len(header))}, &p) != packet.IP {
		return false
	}
	r.setEnds(p.Src.IP(p.IPv6), p.Dst.IP(p.IPv6), p.SrcPort, p.DstPort, p.Protocol)
	r.setHeader(&p)
	r.Forward = flow.Counts{Bytes: uint64(p.Length), Packets: 1}
	return true
}

func ipv4(b []byte) netip.Addr { return netip.AddrFrom4([4]byte(b)) }
func ipv6(b []byte) netip.Addr { return netip.AddrFrom16([16]byte(b)) }
