package field

import (
	"math"
	"net/netip"

	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// Table lists the fields. The files decide only where AS numbers come from: with none, from exports.
func Table(files Files) []Field {
	var fields []Field
	for _, e := range ends {
		fields = append(fields, e.fields(files)...)
	}
	const fiveTuple = flowkey.Src | flowkey.Dst | flowkey.SrcPort | flowkey.DstPort | flowkey.Protocol
	return append(fields,
		Field{Name: "flow", Columns: fiveTuple, Reveals: Address, domain: flows{}},
		server.port("port"),
		Field{Name: "protocol", Columns: flowkey.Protocol, domain: numbers{
			of: func(p *path) int64 { return int64(p.Protocol) }, most: math.MaxUint8,
			words: protocolWords, example: "udp",
		}},
		Field{Name: "ip_version", Columns: flowkey.Src, domain: numbers{
			of: func(p *path) int64 { return either[int64](p.Src.Addr().Is4(), 4, 6) }, most: 6, example: "4 or 6",
		}},
		Field{Name: "direction", Columns: flowkey.Heading, domain: texts{
			of: func(p *path) string { return p.Direction.String() }, most: MaxName, parse: parseDirection,
			example: "in, out, internal or transit",
		}},
		Field{Name: "vlan", Columns: flowkey.VLAN, domain: numbers{
			of: func(p *path) int64 { return int64(p.VLAN) }, most: 4095, words: vlanWords, example: "100 or untagged",
		}},
		Field{Name: "dscp", Columns: flowkey.DSCP, domain: numbers{
			of: func(p *path) int64 { return int64(p.DSCP) }, most: 63, words: dscpWords, example: "ef",
		}},
		Field{Name: "tcp_flags", Columns: flowkey.TCPFlags, domain: flags{}},
		Field{Name: "packet_size", Columns: flowkey.Size, domain: numbers{
			of: func(p *path) int64 { return int64(p.Size) }, most: math.MaxUint16, example: "1500",
		}},
		Field{Name: "exporter", Columns: flowkey.Exporter, domain: addresses{
			of: func(p *path) netip.Addr { return p.Via().Exporter }, public: true,
		}},
		Field{Name: "in_interface", Columns: flowkey.InIndex, domain: numbers{
			of: func(p *path) int64 { return int64(p.Via().In) }, most: math.MaxUint32, example: "5",
		}},
		Field{Name: "out_interface", Columns: flowkey.OutIndex, domain: numbers{
			of: func(p *path) int64 { return int64(p.Via().Out) }, most: math.MaxUint32, example: "5",
		}},
		Field{Name: "in_interface_name", Columns: flowkey.InName, domain: texts{
			of: func(p *path) string { return p.Via().InName }, most: MaxName, parse: parseName, example: "xe-0/0/1",
		}},
		Field{Name: "out_interface_name", Columns: flowkey.OutName, domain: texts{
			of: func(p *path) string { return p.Via().OutName }, most: MaxName, parse: parseName, example: "xe-0/0/1",
		}},
	)
}

// An end is one of the four ways to name an end of a path.
type end uint8

const (
	src end = iota
	dst
	client
	server
)

var ends = []end{src, dst, client, server}

func (e end) String() string { return [...]string{"src", "dst", "client", "server"}[e] }

// sent reports whether this end is the path's source.
func (e end) sent(p *path) bool { return e == src || e != dst && p.FromServer == (e == server) }

// reads gives the columns of this end, given those of the source and of the destination.
func (e end) reads(ofSrc, ofDst flowkey.Columns) flowkey.Columns {
	switch e {
	case src:
		return ofSrc
	case dst:
		return ofDst
	}
	return ofSrc | ofDst | flowkey.FromServer
}

func (e end) of(p *path) *netip.AddrPort { return either(e.sent(p), &p.Src, &p.Dst) }

func (e end) nat(p *path) *netip.AddrPort {
	return either(e.sent(p), &p.Via().SrcNAT, &p.Via().DstNAT)
}

func (e end) exportedAS(p *path) uint32 { return either(e.sent(p), p.Via().SrcAS, p.Via().DstAS) }

func (e end) port(name string) Field {
	return Field{
		Name: name, Columns: e.reads(flowkey.SrcPort, flowkey.DstPort) | flowkey.Protocol,
		domain: ports{func(p *path) int64 { return int64(e.of(p).Port()) }},
	}
}

func (e end) fields(files Files) []Field {
	name, columns := e.String(), e.reads(flowkey.Src, flowkey.Dst)
	address := func(p *path) netip.Addr { return e.of(p).Addr() }
	return []Field{
		{Name: name, Columns: columns, Reveals: Address, domain: addresses{of: address, always: true}},
		{Name: name + "_prefix", Columns: columns, Reveals: Address, domain: addresses{
			of: address, always: true, prefix: true,
		}},
		e.port(name + "_port"),
		{Name: name + "_group", Columns: columns, Lookup: Group, Reveals: Derived, domain: texts{
			of: func(p *path) string { return files.Group(address(p)) }, most: files.LongestGroup, parse: parseGroup,
			example: "a group's name in the key file",
		}},
		e.as(files),
		e.asName(files),
		{Name: name + "_country", Columns: columns, Lookup: Country, Reveals: Derived, domain: texts{
			of: func(p *path) string { return files.Country(address(p)) }, parse: parseCountry, example: "JP",
		}},
		{
			Name: name + "_tunnel", Columns: e.reads(flowkey.SrcTunnel, flowkey.DstTunnel), Reveals: Address,
			domain: addresses{of: func(p *path) netip.Addr {
				return either(e.sent(p), p.Via().SrcTunnel, p.Via().DstTunnel)
			}},
		},
		{
			Name: name + "_nat", Columns: e.reads(flowkey.SrcNAT, flowkey.DstNAT), Reveals: Address,
			domain: addresses{of: func(p *path) netip.Addr { return e.nat(p).Addr() }},
		},
		{
			Name: name + "_nat_port", Columns: e.reads(flowkey.SrcNATPort, flowkey.DstNATPort) | flowkey.Protocol,
			domain: ports{func(p *path) int64 { return either(e.nat(p).IsValid(), int64(e.nat(p).Port()), noNumber) }},
		},
	}
}

// as is the file's number if there is a file, so that all sites agree, and else the exporter's.
func (e end) as(files Files) Field {
	f := Field{Name: e.String() + "_as", Reveals: Derived, Columns: e.reads(flowkey.SrcAS, flowkey.DstAS)}
	of := func(p *path) int64 { return int64(e.exportedAS(p)) }
	if files.AS != nil {
		f.Columns, f.Lookup = e.reads(flowkey.Src, flowkey.Dst), AS
		of = func(p *path) int64 {
			number, listed := files.AS(e.of(p).Addr())
			return either(listed, int64(number), noNumber)
		}
	}
	f.domain = numbers{of: of, most: math.MaxUint32, words: asWords, example: "AS64500"}
	return f
}

// asName names the exporter's AS, or where it gives none the file's.
func (e end) asName(files Files) Field {
	exported := e.reads(flowkey.SrcAS, flowkey.DstAS)
	of := func(p *path) string {
		if number := e.exportedAS(p); number != 0 {
			return files.ASName(number)
		}
		if number, listed := files.AS(e.of(p).Addr()); listed {
			return files.ASName(number)
		}
		return Unlisted
	}
	return Field{
		Name: e.String() + "_as_name", Columns: e.reads(flowkey.Src, flowkey.Dst) | exported,
		Lookup: AS | ASName, Reveals: Derived, optional: exported & flowkey.Optional,
		domain: texts{of: of, most: MaxName, parse: parseName, example: `"AS64500 Example"`},
	}
}
