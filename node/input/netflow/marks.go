package netflow

import (
	"net/netip"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

// Columns that exporters give in pairs.
const (
	indexColumns   = flowkey.InIndex | flowkey.OutIndex
	asColumns      = flowkey.SrcAS | flowkey.DstAS
	tunnelColumns  = flowkey.SrcTunnel | flowkey.DstTunnel
	natColumns     = flowkey.SrcNAT | flowkey.DstNAT
	natPortColumns = flowkey.SrcNATPort | flowkey.DstNATPort
)

// A description is what a record says of its packets, besides their ends and their number.
// The readers of the formats fill in what they find, and [Decoder.describe] does the rest.
type description struct {
	marks  [2]flowkey.Marks  // of Forward and Reverse; the first also says what is known of way
	way    flowkey.Route     // of Forward
	routes [2]*flowkey.Route // way and its reverse, in a form that may be kept
}

// columnsOf has the columns that the fields of a template give.
var columnsOf = map[field]flowkey.Columns{
	tcpFlags: flowkey.TCPFlags, classOfService: flowkey.DSCP, ingress: flowkey.InIndex, egress: flowkey.OutIndex,
	srcAS: flowkey.SrcAS, dstAS: flowkey.DstAS,
	srcNAT: flowkey.SrcNAT, dstNAT: flowkey.DstNAT, srcNATPort: flowkey.SrcNATPort, dstNATPort: flowkey.DstNATPort,
}

// codePoint is the DSCP in a field that is either that, or all of the byte that it is in.
func (v *values) codePoint(t *template, f field) uint8 {
	if t.ranks[f] == codePointRank {
		return uint8(v.number[f]) & 0x3f
	}
	return uint8(v.number[f]) >> 2
}

// setFields reads a record of NetFlow v9 or IPFIX.
func (s *description) setFields(t *template, v *values) {
	n, forward, reverse := &v.number, &s.marks[0], &s.marks[1]
	*forward = flowkey.Marks{Known: t.columns, TCPFlags: uint8(n[tcpFlags]), DSCP: v.codePoint(t, classOfService)}
	if t.has(reverseFlags) {
		reverse.Known, reverse.TCPFlags = flowkey.TCPFlags, uint8(n[reverseFlags])
	}
	if t.has(reverseClass) {
		reverse.Known, reverse.DSCP = reverse.Known|flowkey.DSCP, v.codePoint(t, reverseClass)
	}
	s.way.In, s.way.Out = uint32(n[ingress]), uint32(n[egress])
	s.way.SrcAS, s.way.DstAS = uint32(n[srcAS]), uint32(n[dstAS])
	if t.columns&natColumns != 0 {
		s.way.SrcNAT = translated(v.bytes[srcNAT], uint16(n[srcNATPort]))
		s.way.DstNAT = translated(v.bytes[dstNAT], uint16(n[dstNATPort]))
	}
}

// translated is zero if the address is.
func translated(address []byte, port uint16) netip.AddrPort {
	if allZero(address) {
		return netip.AddrPort{}
	}
	ip, _ := netip.AddrFromSlice(address) // its size has been checked
	return netip.AddrPortFrom(ip, port)
}

// setFixed reads a record of NetFlow v1, v5 or v7.
func (s *description) setFixed(b []byte, of format) {
	m := &s.marks[0]
	m.Known, m.DSCP, m.TCPFlags = flowkey.DSCP|flowkey.TCPFlags|indexColumns, b[39]>>2, b[37]
	s.way.In, s.way.Out = uint32(be.Uint16(b[12:])), uint32(be.Uint16(b[14:]))
	if of == netflow1 {
		m.TCPFlags = b[40]
		return
	}
	m.Known |= asColumns
	s.way.SrcAS, s.way.DstAS = uint32(be.Uint16(b[40:])), uint32(be.Uint16(b[42:]))
}

// setHeader reads a sampled packet, which outranks what its record says of it.
func (s *description) setHeader(p *packet.Packet) {
	m := &s.marks[0]
	m.Known, m.DSCP, m.TCPFlags = m.Known|flowkey.DSCP|flowkey.TCPFlags|tunnelColumns, p.DSCP, uint8(p.Flags)
	s.way.SrcTunnel, s.way.DstTunnel = p.Tunnel.Addresses()
	s.way.GTP = p.Tunnel.GTP
}

// turn makes the description that of the replies.
func (s *description) turn() {
	routed := reversed(s.marks[0].Known & flowkey.Routed)
	s.marks[0].Known &^= flowkey.Routed
	s.marks[0], s.marks[1], s.way = s.marks[1], s.marks[0], *s.way.Reverse()
	s.marks[0].Known |= routed
}

// reversed gives the columns that Route.Reverse makes of some.
func reversed(columns flowkey.Columns) flowkey.Columns {
	const firsts = flowkey.InIndex | flowkey.InName | flowkey.SrcAS |
		flowkey.SrcTunnel | flowkey.SrcNAT | flowkey.SrcNATPort
	return columns&flowkey.Exporter | columns&firsts<<1 | columns>>1&firsts
}

// describe completes the description of d.record.
func (d *Decoder) describe() {
	r := &d.record
	forward, reverse := &r.marks[0], &r.marks[1]
	r.forgetMeaningless()
	forward.Known &^= d.from.unfilled(&r.description)
	if !r.way.Exporter.IsValid() {
		r.way.Exporter = d.from.address
	}
	shared := d.routes.share(&r.way, forward.Known)
	forward.Known |= flowkey.Exporter | shared.named
	r.routes[0] = shared.route
	r.settle(forward, r.Forward)
	if r.Reverse != (flow.Counts{}) {
		reverse.Known |= reversed(forward.Known & flowkey.Routed)
		r.routes[1] = shared.back()
		r.settle(reverse, r.Reverse)
	}
}

// forgetMeaningless drops what a record has in fields that do not apply to its traffic.
func (r *Record) forgetMeaningless() {
	known, way := &r.marks[0].Known, &r.way
	if r.Protocol != packet.TCP {
		r.marks[0].TCPFlags, r.marks[1].TCPFlags = 0, 0
	}
	if way.SrcTunnel.IsValid() { // the router routed and translated the outer packet, and the inner one counts
		*known &^= asColumns | natColumns
		way.SrcAS, way.DstAS, way.SrcNAT, way.DstNAT = 0, 0, netip.AddrPort{}, netip.AddrPort{}
	}
	if *known&natColumns != 0 && !hasPorts(r.Protocol) {
		way.SrcNAT, way.DstNAT = netip.AddrPortFrom(way.SrcNAT.Addr(), 0), netip.AddrPortFrom(way.DstNAT.Addr(), 0)
	}
	if *known&flowkey.SrcNAT == 0 {
		*known &^= flowkey.SrcNATPort
	}
	if *known&flowkey.DstNAT == 0 {
		*known &^= flowkey.DstNATPort
	}
}

// settle adds what follows from one direction's traffic.
func (r *Record) settle(m *flowkey.Marks, traffic flow.Counts) {
	if traffic.Packets > 0 && !r.Unsized {
		m.Known, m.Size = m.Known|flowkey.Size, flowkey.MeanSize(traffic.Bytes, traffic.Packets)
	}
	if r.Protocol != packet.TCP && r.Protocol != 0 { // 0 is that of a record that gives none
		m.Known |= flowkey.TCPFlags
	}
}

// unfilled has the columns in which the exporter has sent nothing but 0, this record included. A probe with
// no BGP, or hardware that cannot see flags, sends 0 for what it does not know; from others, 0 is a value.
func (e *exporter) unfilled(s *description) flowkey.Columns {
	if s.marks[0].TCPFlags != 0 {
		e.filled |= flowkey.TCPFlags
	}
	if s.way.In != 0 {
		e.filled |= flowkey.InIndex
	}
	if s.way.Out != 0 {
		e.filled |= flowkey.OutIndex
	}
	if s.way.SrcAS|s.way.DstAS != 0 {
		e.filled |= asColumns
	}
	return (flowkey.TCPFlags | indexColumns | asColumns) &^ e.filled
}
