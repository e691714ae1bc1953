package netflow

import "net/netip"

// The records that say more of a flow sample, and the one that names the port of a counter sample.
const (
	extendedGateway, extendedNAT, extendedNATPort = 1003, 1007, 1020
	portName                                      = 1005
)

// agentAddress is zero if the datagram's agent does not give one.
func agentAddress(datagram []byte) netip.Addr {
	x := xdr{data: datagram[4:]}
	return translated(x.address(), 0).Addr().Unmap()
}

// setExtended reads a record beside a sampled packet. One that is damaged is passed over.
func (s *description) setExtended(kind uint32, x xdr) {
	way, known := s.way, s.marks[0].Known
	switch kind {
	case extendedGateway:
		x.address() // the next hop
		way.DstAS = x.uint32()
		way.SrcAS = x.uint32()
		x.take(4) // the source's peer
		// The destination is in the router's own AS, unless there is a path to another.
		for segments := x.uint32(); segments > 0 && !x.short; segments-- {
			x.take(4) // whether it is a set or a sequence
			for hops := x.uint32(); hops > 0 && !x.short; hops-- {
				way.DstAS = x.uint32()
			}
		}
		known |= asColumns
	case extendedNAT:
		way.SrcNAT = translated(x.address(), way.SrcNAT.Port())
		way.DstNAT = translated(x.address(), way.DstNAT.Port())
		known |= natColumns
	case extendedNATPort:
		way.SrcNAT = netip.AddrPortFrom(way.SrcNAT.Addr(), uint16(x.uint32()))
		way.DstNAT = netip.AddrPortFrom(way.DstNAT.Addr(), uint16(x.uint32()))
		known |= natPortColumns
	}
	if !x.short {
		s.way, s.marks[0].Known = way, known
	}
}

// counterSample reads a port's name, and its generic counters unless later ones have overtaken them.
func (d *Decoder) counterSample(x *xdr, expanded bool, agent uint32, address netip.Addr, late bool) {
	p := poll{number: x.uint32(), uptime: d.header.uptime, arrived: d.now}
	source := cutSource(x, expanded)
	for records := x.uint32(); records > 0 && !x.short && source.class == ofPort; records-- {
		kind := x.uint32()
		record := x.opaque()
		switch kind {
		case portName:
			d.routes.name(port{address, source.id}, record.opaque().data, d.now)
		case genericCounters:
			p.read(&record)
			if !record.short && !late {
				d.takePoll(p, agent, address)
			}
		}
	}
}
