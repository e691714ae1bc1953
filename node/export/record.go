package export

import (
	"math"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/capture"
	"github.com/treeline-net/treeline/node/flow"
	"github.com/treeline-net/treeline/node/packet"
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

	// Rate is how many packets each one seen stands for; 1 if unsampled.
	Rate float64
	// Unrated marks a sampled record whose rate is not known. Its Rate is 1.
	Unrated bool
	// Unsized marks a record whose template has no byte counter, as a NAT's log has not.
	Unsized bool
}

// Scale estimates the traffic of which c is a sample.
func (r *Record) Scale(c flow.Counts) flow.Counts {
	if r.Rate == 1 {
		return c
	}
	scale := func(n uint64) uint64 { return uint64(math.Round(float64(n) * r.Rate)) }
	return flow.Counts{Bytes: scale(c.Bytes), Packets: scale(c.Packets)}
}

// Delta sets d to the record's scaled traffic, and reports whether it has any.
func (r *Record) Delta(d *flow.Delta) bool {
	*d = flow.Delta{Client: r.Src, Server: r.Dst, Protocol: r.Protocol, Up: r.Scale(r.Forward), Down: r.Scale(r.Reverse)}
	if flow.IsServer(r.Src.Port(), r.Dst.Port()) {
		d.Client, d.Server, d.Up, d.Down = d.Server, d.Client, d.Down, d.Up
	}
	return d.Up != flow.Counts{} || d.Down != flow.Counts{}
}

func (r *Record) plausible() bool {
	most := max(r.Exported.Bytes, r.Forward.Bytes, r.Forward.Packets, r.Reverse.Bytes, r.Reverse.Packets)
	return float64(most)*r.Rate <= maxCount
}

// setEnds leaves out the ports of other protocols, where exporters put such
// things as an ICMP type.
func (r *Record) setEnds(src, dst netip.Addr, srcPort, dstPort uint16, protocol uint8) {
	if protocol != packet.TCP && protocol != packet.UDP && protocol != packet.SCTP {
		srcPort, dstPort = 0, 0
	}
	r.Src, r.Dst, r.Protocol = netip.AddrPortFrom(src, srcPort), netip.AddrPortFrom(dst, dstPort), protocol
}

// setPacket makes r the innermost IP packet of a sampled frame, if it has one.
func (r *Record) setPacket(link capture.LinkType, header []byte, length int) bool {
	var p packet.Packet
	if packet.Decode(&capture.Frame{Link: link, Data: header, Length: max(length, len(header))}, &p) != packet.IP {
		return false
	}
	r.setEnds(p.Src.IP(p.IPv6), p.Dst.IP(p.IPv6), p.SrcPort, p.DstPort, p.Protocol)
	r.Forward = flow.Counts{Bytes: uint64(p.Length), Packets: 1}
	return true
}

func ipv4(b []byte) netip.Addr { return netip.AddrFrom4([4]byte(b)) }
func ipv6(b []byte) netip.Addr { return netip.AddrFrom16([16]byte(b)) }

// Overlong reports whether a record spans more than a window. Routers overshoot
// their timeouts by milliseconds, which does not count.
func Overlong(span, window time.Duration) bool { return span.Truncate(time.Second) > window }
