package rows

import (
	"encoding/binary"
	"net/netip"

	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// homes says where each part of a path is kept.
var homes = map[flowkey.Columns]Set{
	flowkey.Src: ofAddress(Src), flowkey.Dst: ofAddress(Dst),
	flowkey.SrcPort: Of(SrcPort), flowkey.DstPort: Of(DstPort), flowkey.Protocol: Of(Protocol),
	flowkey.FromServer: Of(FromServer), flowkey.Heading: Of(Direction),
	flowkey.VLAN: Of(VLAN), flowkey.DSCP: Of(DSCP), flowkey.TCPFlags: Of(TCPFlags),
	flowkey.Exporter: ofAddress(Exporter), flowkey.InIndex: Of(InIndex), flowkey.OutIndex: Of(OutIndex),
	flowkey.InName: Of(InName), flowkey.OutName: Of(OutName), flowkey.SrcAS: Of(SrcAS), flowkey.DstAS: Of(DstAS),
	flowkey.SrcTunnel: ofAddress(SrcTunnel), flowkey.DstTunnel: ofAddress(DstTunnel),
	flowkey.SrcNAT: ofAddress(SrcNAT), flowkey.DstNAT: ofAddress(DstNAT),
	flowkey.SrcNATPort: Of(SrcNATPort), flowkey.DstNATPort: Of(DstNATPort),
}

func homesOf(parts flowkey.Columns) (s Set) {
	for part, home := range homes {
		if parts&part != 0 {
			s |= home
		}
	}
	return s
}

// Telling has the columns from which a Box makes some parts of a path.
func Telling(parts flowkey.Columns) Set {
	s := homesOf(parts)
	for _, more := range []struct {
		of      flowkey.Columns
		columns Set
	}{
		{flowkey.Src, Of(IPVersion, SrcHidden)},
		{flowkey.Dst, Of(IPVersion, DstHidden)},
		{flowkey.Optional, Of(Known)},
		{flowkey.Optional | flowkey.SrcPort | flowkey.DstPort, Of(Lost)},
		{flowkey.Size, Of(Bytes, Packets)}, // only rows of one size are added up, so it needs no column
		{flowkey.SrcNATPort, ofAddress(SrcNAT)},
		{flowkey.DstNATPort, ofAddress(DstNAT)},
	} {
		if parts&more.of != 0 {
			s |= more.columns
		}
	}
	return s
}

// SetPath fills the columns of a path, in a row that has none.
func (r *Row) SetPath(p *flowkey.Path) {
	switch src := p.Src.Addr(); {
	case src.Is4():
		r[IPVersion] = 4
	case src.Is6():
		r[IPVersion] = 6
	}
	r.setAddress(Src, p.Src.Addr())
	r.setAddress(Dst, p.Dst.Addr())
	r[SrcPort], r[DstPort], r[Protocol] = uint64(p.Src.Port()), uint64(p.Dst.Port()), uint64(p.Protocol)
	if p.FromServer {
		r[FromServer] = 1
	}
	r[Direction], r[Known] = uint64(p.Direction), uint64(p.Known)
	r[VLAN], r[DSCP], r[TCPFlags] = uint64(p.VLAN), uint64(p.DSCP), uint64(p.TCPFlags)
	if p.Route != nil {
		r.setRoute(p.Route)
	}
}

func (r *Row) setRoute(route *flowkey.Route) {
	r.setAddress(Exporter, route.Exporter)
	r.setAddress(SrcTunnel, route.SrcTunnel)
	r.setAddress(DstTunnel, route.DstTunnel)
	r.setAddress(SrcNAT, route.SrcNAT.Addr())
	r.setAddress(DstNAT, route.DstNAT.Addr())
	r[SrcNATPort], r[DstNATPort] = uint64(route.SrcNAT.Port()), uint64(route.DstNAT.Port())
	r[InIndex], r[OutIndex] = uint64(route.In), uint64(route.Out)
	r[SrcAS], r[DstAS] = uint64(route.SrcAS), uint64(route.DstAS)
	in, hasIn := nameNumber(route.InName)
	out, hasOut := nameNumber(route.OutName)
	r[InName], r[OutName] = in, out
	if !hasIn || !hasOut {
		r[Known] &^= uint64(flowkey.InName | flowkey.OutName)
	}
}

func (r *Row) setAddress(first Column, address netip.Addr) {
	switch {
	case address.Is4():
		b := address.As4()
		r[first] = uint64(binary.BigEndian.Uint32(b[:]))
	case address.Is6():
		b := address.As16()
		r[first+v6High], r[first+v6Low] = binary.BigEndian.Uint64(b[:8]), binary.BigEndian.Uint64(b[8:])
	}
}

// address takes the IP version of an address that is all zeros, or 0 if that means none.
func (r *Row) address(first Column, version uint64) netip.Addr {
	high, low := r[first+v6High], r[first+v6Low]
	switch {
	case high|low != 0 || r[first] == 0 && version == 6:
		var b [16]byte
		binary.BigEndian.PutUint64(b[:8], high)
		binary.BigEndian.PutUint64(b[8:], low)
		return netip.AddrFrom16(b)
	case r[first] != 0 || version == 4:
		var b [4]byte
		binary.BigEndian.PutUint32(b[:], uint32(r[first]))
		return netip.AddrFrom4(b)
	}
	return netip.Addr{}
}

// path fills p from the row, with p's Route if it has one.
func (r *Row) path(p *flowkey.Path) {
	p.Src = netip.AddrPortFrom(r.address(Src, r[IPVersion]), uint16(r[SrcPort]))
	p.Dst = netip.AddrPortFrom(r.address(Dst, r[IPVersion]), uint16(r[DstPort]))
	p.Protocol, p.FromServer, p.Direction = uint8(r[Protocol]), r[FromServer] != 0, flowkey.Direction(r[Direction])
	p.Marks = flowkey.Marks{
		Known: flowkey.Columns(r[Known]), VLAN: uint16(r[VLAN]), DSCP: uint8(r[DSCP]), TCPFlags: uint8(r[TCPFlags]),
		Size: flowkey.MeanSize(r[Bytes], r[Packets]),
	}
	if p.Route != nil {
		*p.Route = flowkey.Route{
			Exporter: r.address(Exporter, 0), In: uint32(r[InIndex]), Out: uint32(r[OutIndex]),
			InName: nameText(r[InName]), OutName: nameText(r[OutName]), SrcAS: uint32(r[SrcAS]), DstAS: uint32(r[DstAS]),
			SrcTunnel: r.address(SrcTunnel, 0), DstTunnel: r.address(DstTunnel, 0),
			SrcNAT: netip.AddrPortFrom(r.address(SrcNAT, 0), uint16(r[SrcNATPort])),
			DstNAT: netip.AddrPortFrom(r.address(DstNAT, 0), uint16(r[DstNATPort])),
		}
	}
}
