package packet

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

// A payload is some bytes, and the EtherType that announces them.
type payload struct {
	kind layers.EthernetType
	data []byte
}

func (p payload) under(kind layers.EthernetType, headers ...gopacket.SerializableLayer) payload {
	return payload{kind, encode(append(headers, gopacket.Payload(p.data))...)}
}

func (p payload) typeBytes() []byte { return be.AppendUint16(nil, uint16(p.kind)) }

// choose picks by IP version.
func (p payload) choose(v4, v6 byte) byte {
	if p.kind == etherIPv4 {
		return v4
	}
	return v6
}

// A builder makes frames with gopacket, and by hand where that has no encoder.
type builder struct{ *rand.Rand }

func raw(parts ...[]byte) gopacket.Payload { return slices.Concat(parts...) }

func (b builder) bytes(n int) []byte { return randomBytes(b.Rand, n) }

func (b builder) flip() bool { return b.IntN(2) == 0 }

// ethernet has MACs that begin like IP or a control word, to mislead MPLS.
func (b builder) ethernet(p payload) payload {
	return p.under(etherBridged, raw([]byte{[]byte{0, 0x02, 0x44, 0x45, 0x60}[b.IntN(5)], 0x1b, 0xc0, 0xff, 0xee, 1}, b.bytes(6), p.typeBytes()))
}

func (b builder) ip(protocol layers.IPProtocol, p payload, headers ...gopacket.SerializableLayer) payload {
	ip, kind := randomIP(b.Rand, protocol)
	return p.under(kind, append(ip, headers...)...)
}

func (b builder) udp(port layers.UDPPort, p payload, headers ...gopacket.SerializableLayer) payload {
	return b.ip(UDP, p, append(stack{&layers.UDP{SrcPort: 50000, DstPort: port}}, headers...)...)
}

func (b builder) labels(p payload) payload {
	p = p.under(etherMPLS, &layers.MPLS{Label: 100, StackBottom: true})
	for range b.IntN(4) {
		p = p.under(etherMPLS, &layers.MPLS{Label: 200})
	}
	return p
}

func (b builder) gre(p payload) *layers.GRE {
	return &layers.GRE{Protocol: p.kind, ChecksumPresent: b.flip(), KeyPresent: b.flip(), SeqPresent: b.flip()}
}

func (b builder) ppp(p payload) payload {
	forms := [][]byte{{0}, {}, {0xff, 3, 0}}
	return p.under(etherPPP, raw(forms[b.IntN(len(forms))], []byte{p.choose(0x21, 0x57)}))
}

// A wrapper takes an IP packet.
type wrapper struct {
	through Encapsulation
	wrap    func(builder, payload) payload
}

var links = []wrapper{
	{0, func(_ builder, p payload) payload { return p }},
	{VLAN, func(_ builder, p payload) payload { return p.under(etherVLAN, &layers.Dot1Q{Type: p.kind}) }},
	{VLAN | QinQ, func(_ builder, p payload) payload {
		return p.under(etherQinQ, &layers.Dot1Q{Type: etherVLAN}, &layers.Dot1Q{Type: p.kind})
	}},
	{FabricTag, func(b builder, p payload) payload { return p.under(etherVNTag, raw(b.bytes(4), p.typeBytes())) }},
	{FabricTag, func(b builder, p payload) payload { return p.under(etherETag, raw(b.bytes(6), p.typeBytes())) }},
	{PBB, func(b builder, p payload) payload { return b.ethernet(p).under(etherPBB, raw(b.bytes(4))) }},
	{SNAP, func(_ builder, p payload) payload {
		return p.under(1500, &layers.LLC{DSAP: 0xaa, SSAP: 0xaa, Control: 3}, &layers.SNAP{OrganizationalCode: make([]byte, 3), Type: p.kind})
	}},
	{MPLS, builder.labels},
	{MPLS | Pseudowire, func(b builder, p payload) payload { return b.labels(b.ethernet(p)) }},
	{MPLS | Pseudowire, func(b builder, p payload) payload {
		return b.labels(b.ethernet(p).under(0, raw([]byte{0, 0}, b.bytes(2))))
	}},
	{PPPoE, func(b builder, p payload) payload {
		return b.ppp(p).under(etherPPPoE, &layers.PPPoE{Version: 1, Type: 1})
	}},
}

var tunnels = []wrapper{
	{IPInIP, func(b builder, p payload) payload { return b.ip(layers.IPProtocol(p.choose(4, 41)), p) }},
	{IPInIP, func(b builder, p payload) payload {
		return b.ip(authentication, p, raw([]byte{p.choose(4, 41), 4}, b.bytes(22)))
	}},
	{GRE, func(b builder, p payload) payload { return b.ip(protocolGRE, p, b.gre(p)) }},
	{GRE, func(b builder, p payload) payload { p = b.ethernet(p); return b.ip(protocolGRE, p, b.gre(p)) }},
	{GRE, func(b builder, p payload) payload { return b.udp(grePort, p, b.gre(p)) }},
	{GRE, func(b builder, p payload) payload { // with a source route
		return b.ip(protocolGRE, p, raw([]byte{0x40, 0}, p.typeBytes(), b.bytes(4), []byte{8, 0, 0, 4, 192, 0, 2, 1, 0, 0, 0, 0}))
	}},
	{GRE | PPP, func(b builder, p payload) payload {
		return b.ip(protocolGRE, b.ppp(p), &layers.GRE{Version: 1, Protocol: etherPPP, KeyPresent: true, SeqPresent: true, AckPresent: b.flip()})
	}},
	{ERSPAN1, func(b builder, p payload) payload {
		return b.ip(protocolGRE, b.ethernet(p), &layers.GRE{Protocol: etherERSPAN})
	}},
	{ERSPAN2, func(b builder, p payload) payload {
		return b.ip(protocolGRE, b.ethernet(p), &layers.GRE{Protocol: etherERSPAN, SeqPresent: true}, &layers.ERSPANII{Version: 1})
	}},
	{ERSPAN3, func(b builder, p payload) payload {
		header := raw([]byte{0x20}, b.bytes(9), []byte{0x80, 0x0e})
		if b.flip() {
			header = append(header, b.bytes(8)...)
			header[11] |= 1
		}
		if b.flip() {
			header[10] |= 2 << 2
		} else {
			p = b.ethernet(p)
		}
		return b.ip(protocolGRE, p, &layers.GRE{Protocol: etherERSPAN3, SeqPresent: b.flip()}, header)
	}},
	{VXLAN, func(b builder, p payload) payload {
		return b.udp([]layers.UDPPort{4789, 8472}[b.IntN(2)], b.ethernet(p), &layers.VXLAN{ValidIDFlag: true, VNI: 7})
	}},
	{VXLAN, func(b builder, p payload) payload {
		return b.udp(4790, p, raw([]byte{0x0c, 0, 0, p.choose(1, 2)}, b.bytes(4)))
	}},
	{Geneve, func(b builder, p payload) payload {
		if b.flip() {
			p = b.ethernet(p)
		}
		options := b.IntN(64)
		return b.udp(6081, p, raw([]byte{byte(options), 0}, p.typeBytes(), b.bytes(4+4*options)))
	}},
	{GTPU, func(b builder, p payload) payload { return b.udp(2152, p, randomGTP(b.Rand, len(p.data))) }},
	{MPLS, func(b builder, p payload) payload { return b.udp(6635, b.labels(p)) }},
	{MPLS, func(b builder, p payload) payload { return b.ip(137, b.labels(p)) }},
	{EthernetInIP, func(b builder, p payload) payload { return b.ip(97, b.ethernet(p), raw([]byte{0x30, 0})) }},
	{EthernetInIP, func(b builder, p payload) payload { return b.ip(143, b.ethernet(p)) }},
}

const segmentPayload = 100

func (b builder) segment() payload {
	return b.ip(TCP, payload{data: b.bytes(segmentPayload)}, &layers.TCP{SrcPort: 443, DstPort: 40000, Seq: b.Uint32(), ACK: true})
}

// frame puts inner in some tunnels and then on a link.
func (b builder) frame(inner payload, depth int) (data []byte, through Encapsulation) {
	for level := range depth + 1 {
		from := tunnels
		if level == depth {
			from = links
		}
		w := from[b.IntN(len(from))]
		inner, through = w.wrap(b, inner), through|w.through
	}
	if through&PPPoE != 0 {
		through &^= PPP
	}
	return b.ethernet(inner).data, through
}

func TestEveryEncapsulationYieldsItsInnerPacket(t *testing.T) {
	b := builder{rand.New(rand.NewPCG(1, 1))}
	for i := range 5000 {
		inner := b.segment()
		want := decodeNaively(Frame{Link: LinkRaw, Data: inner.data})
		data, through := b.frame(inner, i%4+i/4900*(MaxTunnels-3))
		for _, f := range []Frame{
			{Data: data, Length: len(data)},
			{Data: data[:len(data)-segmentPayload], Length: len(data)},
			{Data: append(bytes.Clone(data), b.bytes(16)...), Length: len(data) + 16}, // a tap's trailer
		} {
			var p Packet
			f.Link = LinkEthernet
			if verdict := Decode(&f, &p); verdict != IP || summarize(&p) != want || p.Through != through || p.Unopened {
				t.Fatalf("%x: verdict %d and %+v through %v, want %+v through %v", f.Data, verdict, summarize(&p), p.Through.Names(), want, through.Names())
			}
		}
	}
}

func TestOffloadInsideATunnel(t *testing.T) {
	b := builder{rand.New(rand.NewPCG(2, 2))}
	for _, tunnel := range tunnels {
		inner := payload{data: b.bytes(5000)}.under(etherIPv4, &layers.IPv4{Version: 4, Protocol: TCP, SrcIP: b.bytes(4), DstIP: b.bytes(4)}, &layers.TCP{})
		clear(inner.data[2:4])
		data := tunnel.wrap(b, inner).data
		var p Packet
		if Decode(&Frame{Link: LinkRaw, Data: data[:len(data)-4900], Length: len(data)}, &p); p.Length != 5040 || p.Payload != 5000 {
			t.Errorf("%v: %d bytes with a payload of %d, want 5040 and 5000", tunnel.through.Names(), p.Length, p.Payload)
		}
	}
}

func TestLinkTypes(t *testing.T) {
	inner := builder{rand.New(rand.NewPCG(3, 3))}.segment()
	for _, c := range []struct {
		link   LinkType
		header []byte
		want   Verdict
	}{
		{LinkLoopback, []byte{2, 0, 0, 0}, IP},
		{LinkLoopback, []byte{0, 0, 0, 24}, IP},
		{LinkLoopback, []byte{30, 0, 0, 0}, IP},
		{LinkLoopback, []byte{7, 0, 0, 0}, NotIP},
		{LinkPPP, []byte{0xff, 3, 0, 0x21}, IP},
		{LinkPPP, []byte{0xff, 3, 0xc0, 0x21}, NotIP},
		{LinkPPP, []byte{0x0f, 0, 8, 0}, IP},
		{LinkPPPoE, []byte{0x11, 0, 0, 1, 0, 0, 0x02, 0x81, 0, 1, 1, 64}, IP},
		{LinkCiscoHDLC, []byte{0x0f, 0, 8, 0}, IP},
		{LinkEthernet, raw(make([]byte, 12), []byte{0x88, 0x47}, make([]byte, 4*maxLinkHeaders), []byte{0, 0, 1, 0}), Malformed},
		{LinkEthernet, raw(make([]byte, 12), []byte{0x88, 0x47, 0, 0, 1, 0, 0x45}, make([]byte, 11), []byte{8, 6}), NotIP},
	} {
		var p Packet
		data := raw(c.header, inner.data)
		if got := Decode(&Frame{Link: c.link, Data: data, Length: len(data)}, &p); got != c.want || got == IP && int(p.Length) != len(inner.data) {
			t.Errorf("%v, %x: verdict %d and %d bytes, want %d", c.link, c.header, got, p.Length, c.want)
		}
	}
}

func TestATunnelWithoutIPCountsAsItself(t *testing.T) {
	b := builder{rand.New(rand.NewPCG(4, 4))}
	data := b.udp(4789, b.ethernet(payload{etherARP, b.bytes(28)}), &layers.VXLAN{ValidIDFlag: true}).data
	var p Packet
	if Decode(&Frame{Link: LinkRaw, Data: data}, &p); int(p.Length) != len(data) || p.DstPort != 4789 || p.Unopened {
		t.Errorf("got %+v", p)
	}
}

func TestOtherTrafficOnATunnelsPortCountsAsItself(t *testing.T) {
	b := builder{rand.New(rand.NewPCG(5, 5))}
	for _, port := range []layers.UDPPort{gtpPort, grePort, vxlanPort, genevePort, mplsPort} {
		for range 200 {
			data := b.udp(port, payload{data: b.bytes(1200)}).data
			var p Packet
			if Decode(&Frame{Link: LinkRaw, Data: data, Length: len(data)}, &p); int(p.Length) != len(data) || p.DstPort != uint16(port) {
				t.Fatalf("port %d: %d bytes count as %+v", port, len(data), p)
			}
		}
	}
}

func TestAFirstFragmentOfMPLSInUDPIsOpened(t *testing.T) {
	b := builder{rand.New(rand.NewPCG(6, 6))}
	ip := func(protocol layers.IPProtocol, flags layers.IPv4Flag) *layers.IPv4 {
		return &layers.IPv4{Version: 4, Protocol: protocol, Flags: flags, SrcIP: b.bytes(4), DstIP: b.bytes(4)}
	}
	inner := payload{data: b.bytes(1460)}.under(etherIPv4, ip(TCP, 0), &layers.TCP{})
	udp := b.labels(inner).under(0, &layers.UDP{SrcPort: 50000, DstPort: mplsPort}).data
	data := payload{data: udp[:800]}.under(etherIPv4, ip(UDP, layers.IPv4MoreFragments)).data
	var p Packet
	if Decode(&Frame{Link: LinkRaw, Data: data, Length: len(data)}, &p); p.Protocol != TCP || p.Length != 1500 {
		t.Errorf("got %+v", p)
	}
}

// FuzzEncapsulations has seeds, which every test run takes, that are nested
// frames with a header byte changed, cut at random.
func FuzzEncapsulations(f *testing.F) {
	b := builder{rand.New(rand.NewPCG(5, 5))}
	for i := range 1000 {
		data, _ := b.frame(b.segment(), i%3)
		data = data[:len(data)-segmentPayload]
		data[b.IntN(len(data))] = byte(b.Uint32() >> b.IntN(32))
		f.Add(uint16(LinkEthernet), slices.Clip(data[:b.IntN(len(data)+1)]))
	}
	f.Fuzz(checkAnyFrame)
}

func TestDecodeDoesNotAllocate(t *testing.T) {
	b := builder{rand.New(rand.NewPCG(6, 6))}
	var p Packet
	for range 100 {
		data, through := b.frame(b.segment(), 2)
		f := Frame{Link: LinkEthernet, Data: data, Length: len(data)}
		if n := testing.AllocsPerRun(5, func() { Decode(&f, &p) }); n != 0 {
			t.Fatalf("%v allocations through %v", n, through.Names())
		}
	}
}
