package flowkey

import (
	"net/netip"

	"github.com/treeline-net/treeline/node/config/mask"
)

// A Path is one direction of a flow, for one second or one record: all that a predicate or a key can read.
type Path struct {
	Src, Dst   netip.AddrPort
	Protocol   uint8
	FromServer bool
	Direction  Direction
	Marks
	Route *Route // nil if all of it is zero
}

// Marks are what a path's packets had in common.
type Marks struct {
	// Known has those of the Optional columns that the input told. The others are zero, and mean nothing.
	Known    Columns
	VLAN     uint16 // 0 if untagged
	Size     uint16 // the packets' mean IP length; see MeanSize
	DSCP     uint8
	TCPFlags uint8 // each flag that any of the packets had
}

// A Route is the way that a path's packets took. It is never changed, so paths can share one.
// An address that is known and zero means none: no exporter, no tunnel, no translation.
type Route struct {
	Exporter             netip.Addr
	In, Out              uint32 // the exporter's indexes of interfaces
	InName, OutName      string
	SrcAS, DstAS         uint32         // as exported
	SrcTunnel, DstTunnel netip.Addr     // the ends of the innermost tunnel
	SrcNAT, DstNAT       netip.AddrPort // what Src and Dst are on the other side of a NAT
	GTP                  bool           // the tunnel is GTP-U. It is no column, so kept flows lack it
}

// Reverse is the route of the replies, if they come back the same way.
func (r *Route) Reverse() *Route {
	return &Route{
		Exporter: r.Exporter, In: r.Out, Out: r.In, InName: r.OutName, OutName: r.InName,
		SrcAS: r.DstAS, DstAS: r.SrcAS, SrcTunnel: r.DstTunnel, DstTunnel: r.SrcTunnel,
		SrcNAT: r.DstNAT, DstNAT: r.SrcNAT, GTP: r.GTP,
	}
}

// MeanSize is bytes over packets, to the nearest byte and at most 65,535. It is 0 for no packets.
func MeanSize(bytes, packets uint64) uint16 {
	if packets > 1 {
		bytes = (bytes + packets/2) / packets
	}
	return uint16(min(bytes, 1<<16-1))
}

// Columns is a set of the parts of a Path. The bits are in stored flows, so they may not change.
type Columns uint32

// The columns. Every path knows the first six.
const (
	Src Columns = 1 << iota
	Dst
	SrcPort
	DstPort
	Protocol
	FromServer
	Heading // Path.Direction, which is known unless it is zero
	VLAN
	Size
	DSCP
	TCPFlags
	Exporter
	InIndex
	OutIndex
	InName
	OutName
	SrcAS
	DstAS
	SrcTunnel
	DstTunnel
	SrcNAT
	DstNAT
	SrcNATPort
	DstNATPort
	afterColumns

	// Optional has the columns that Marks.Known speaks of, and Routed those of them that are in a Route.
	Optional = afterColumns - VLAN
	Routed   = afterColumns - Exporter
	// Addresses has the columns that hold addresses of traffic. An exporter's is only a router's name.
	Addresses = Src | Dst | SrcTunnel | DstTunnel | SrcNAT | DstNAT
	// Captured has the Optional columns that a captured packet tells. It has no exporter, which is known too.
	Captured = VLAN | Size | DSCP | TCPFlags | Exporter | SrcTunnel | DstTunnel
)

// Knows reports whether all the columns have a meaning in p.
func (p *Path) Knows(columns Columns) bool {
	return columns&Optional&^p.Known == 0 && (columns&Heading == 0 || p.Direction != 0)
}

var noRoute Route

// Via is p.Route, and never nil.
func (p *Path) Via() *Route {
	if p.Route == nil {
		return &noRoute
	}
	return p.Route
}

// Server is the end that was asked.
func (p *Path) Server() netip.AddrPort {
	if p.FromServer {
		return p.Src
	}
	return p.Dst
}

// Differences has the columns in which two paths differ, or that only one of them knows.
func Differences(a, b *Path) Columns {
	columns := a.Known ^ b.Known
	note := func(column Columns, differs bool) {
		if differs {
			columns |= column
		}
	}
	note(Src, a.Src.Addr() != b.Src.Addr())
	note(Dst, a.Dst.Addr() != b.Dst.Addr())
	note(SrcPort, a.Src.Port() != b.Src.Port())
	note(DstPort, a.Dst.Port() != b.Dst.Port())
	note(Protocol, a.Protocol != b.Protocol)
	note(FromServer, a.FromServer != b.FromServer)
	note(Heading, a.Direction != b.Direction)
	note(VLAN, a.VLAN != b.VLAN)
	note(Size, a.Size != b.Size)
	note(DSCP, a.DSCP != b.DSCP)
	note(TCPFlags, a.TCPFlags != b.TCPFlags)
	if a.Route == b.Route {
		return columns
	}
	r, s := a.Via(), b.Via()
	note(Exporter, r.Exporter != s.Exporter)
	note(InIndex, r.In != s.In)
	note(OutIndex, r.Out != s.Out)
	note(InName, r.InName != s.InName)
	note(OutName, r.OutName != s.OutName)
	note(SrcAS, r.SrcAS != s.SrcAS)
	note(DstAS, r.DstAS != s.DstAS)
	note(SrcTunnel, r.SrcTunnel != s.SrcTunnel)
	note(DstTunnel, r.DstTunnel != s.DstTunnel)
	note(SrcNAT, r.SrcNAT.Addr() != s.SrcNAT.Addr())
	note(DstNAT, r.DstNAT.Addr() != s.DstNAT.Addr())
	note(SrcNATPort, r.SrcNAT.Port() != s.SrcNAT.Port() || r.SrcNAT.IsValid() != s.SrcNAT.IsValid())
	note(DstNATPort, r.DstNAT.Port() != s.DstNAT.Port() || r.DstNAT.IsValid() != s.DstNAT.IsValid())
	return columns
}

// Hide sets the bits that a mask hides to 0, in all the Addresses. It uses route for p's own, which is shared.
func (p *Path) Hide(m mask.Mask, route *Route) {
	p.Src, p.Dst = m.End(p.Src), m.End(p.Dst)
	if p.Route == nil {
		return
	}
	*route = *p.Route
	route.SrcTunnel, route.DstTunnel = m.Of(route.SrcTunnel).Addr(), m.Of(route.DstTunnel).Addr()
	route.SrcNAT, route.DstNAT = m.End(route.SrcNAT), m.End(route.DstNAT)
	p.Route = route
}
