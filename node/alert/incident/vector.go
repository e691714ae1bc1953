package incident

import (
	"fmt"
	"net/netip"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// IANA's numbers.
const (
	icmp   = 1
	tcp    = 6
	udp    = 17
	gre    = 47
	icmpv6 = 58
)

var protocolNames = map[uint32]string{icmp: "ICMP", tcp: "TCP", udp: "UDP", gre: "GRE", icmpv6: "ICMPv6"}

// reflectors are the UDP services whose replies floods are made of, by their ports.
var reflectors = map[uint32]string{
	17: "QOTD", 19: "CharGen", 53: "DNS", 111: "Portmap", 123: "NTP", 137: "NetBIOS", 161: "SNMP", 389: "CLDAP",
	427: "SLP", 520: "RIP", 1434: "MSSQL", 1900: "SSDP", 3283: "ARMS", 3702: "WS-Discovery", 5353: "mDNS",
	5683: "CoAP", 11211: "memcached",
}

// vectorOf names a kind of flood as operators do.
func vectorOf(f *treelinev1.FlowFilter) string {
	name := protocolNames[f.GetProtocol()]
	switch {
	case f == nil || f.Protocol == nil:
		return "flood of several protocols"
	case name == "":
		return fmt.Sprintf("flood of protocol %d", f.GetProtocol())
	case f.GetProtocol() == udp && reflectors[f.GetSrcPort()] != "":
		return reflectors[f.GetSrcPort()] + " amplification"
	case f.GetProtocol() == udp && f.SrcPort != nil && f.GetSrcPort() == 0:
		return "UDP fragment flood"
	case f.GetTcpFlags() != "":
		name = strings.ToUpper(strings.ReplaceAll(f.GetTcpFlags(), "+", "-"))
	}
	if f.GetDstPort() != 0 {
		return fmt.Sprintf("%s flood at port %d", name, f.GetDstPort())
	}
	return name + " flood"
}

// mayBeDownload reports whether some traffic is what a server sends in sessions.
func mayBeDownload(f *treelinev1.FlowFilter) bool {
	const quic = 443
	if f.GetProtocol() == udp {
		return f.GetSrcPort() == quic
	}
	toService := f.DstPort != nil && f.GetDstPort() < f.GetSrcPort()
	return f.GetProtocol() == tcp && f.GetSrcPort() != 0 && f.TcpFlags == nil && !toService
}

// isForFew reports whether some traffic goes to a sixteenth of a carpet, or less. If it is a flood, it is another.
func isForFew(f *treelinev1.FlowFilter, target netip.Prefix) bool {
	const sixteenth = 4 // bits
	dst, err := netip.ParsePrefix(f.GetDst())
	return err == nil && dst.Bits() >= target.Bits()+sixteenth
}

// filterOf gives a cause as fields that reach no further than the target. It is nil if fields
// cannot say all that tells the cause from the usual traffic.
func filterOf(c *treelinev1.Cause, target netip.Prefix) *treelinev1.FlowFilter {
	if c.GetFilter() == nil || c.Site != nil {
		return nil
	}
	filter := proto.CloneOf(c.GetFilter())
	if dst, err := netip.ParsePrefix(filter.GetDst()); err != nil || dst.Bits() < target.Bits() {
		filter.Dst = new(target.String())
	}
	return filter
}
