package packet

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
)

type stack = []gopacket.SerializableLayer

func encode(all ...gopacket.SerializableLayer) []byte {
	buffer := gopacket.NewSerializeBuffer()
	if err := gopacket.SerializeLayers(buffer, gopacket.SerializeOptions{FixLengths: true}, all...); err != nil {
		panic(err)
	}
	return buffer.Bytes()
}

func randomBytes(rng *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}

// randomIP is an IP header, perhaps with options or extension headers.
func randomIP(rng *rand.Rand, protocol layers.IPProtocol) (stack, layers.EthernetType) {
	if rng.IntN(2) == 0 {
		ip := &layers.IPv4{Version: 4, Id: uint16(rng.Uint32()), Protocol: protocol, SrcIP: randomBytes(rng, 4), DstIP: randomBytes(rng, 4)}
		ip.Options = slices.Repeat([]layers.IPv4Option{{OptionType: 1}}, 4*rng.IntN(3))
		return stack{ip}, layers.EthernetTypeIPv4
	}
	ip := &layers.IPv6{Version: 6, NextHeader: protocol, SrcIP: randomBytes(rng, 16), DstIP: randomBytes(rng, 16)}
	if rng.IntN(3) > 0 {
		return stack{ip}, layers.EthernetTypeIPv6
	}
	ip.NextHeader = layers.IPProtocolIPv6Destination
	return stack{ip, gopacket.Payload{byte(protocol), 0, 1, 4, 0, 0, 0, 0}}, layers.EthernetTypeIPv6
}

func randomGTP(rng *rand.Rand, inner int) gopacket.Payload {
	flags, extra := byte(0x30), []byte(nil)
	switch rng.IntN(3) {
	case 1: // a sequence number
		flags, extra = 0x32, []byte{0, 7, 0, 0}
	case 2: // a 5G session container
		flags, extra = 0x34, []byte{0, 0, 0, 0x85, 1, 0x10, 9, 0}
	}
	return slices.Concat([]byte{flags, 0xff}, be.AppendUint16(nil, uint16(len(extra)+inner)), randomBytes(rng, 4), extra)
}

// randomFrame also returns the size of the innermost payload.
func randomFrame(rng *rand.Rand) (Frame, int) {
	port := func() uint16 { return uint16(40000 + rng.IntN(1000)) }
	var transport gopacket.SerializableLayer = &layers.UDP{SrcPort: layers.UDPPort(port()), DstPort: layers.UDPPort(port())}
	protocol, payload := layers.IPProtocolUDP, 1+rng.IntN(200)
	if rng.IntN(3) > 0 {
		protocol, transport = layers.IPProtocolTCP, &layers.TCP{
			SrcPort: layers.TCPPort(port()), DstPort: layers.TCPPort(port()), Seq: rng.Uint32(), Ack: rng.Uint32(),
			FIN: rng.IntN(2) == 0, SYN: rng.IntN(2) == 0, RST: rng.IntN(2) == 0, ACK: rng.IntN(2) == 0,
			Options: slices.Repeat([]layers.TCPOption{{OptionType: layers.TCPOptionKindNop}}, 4*rng.IntN(4)),
		}
	}
	ip, kind := randomIP(rng, protocol)
	data := encode(append(ip, transport, gopacket.Payload(randomBytes(rng, payload)))...)
	for range rng.IntN(3) {
		ip, kind = randomIP(rng, layers.IPProtocolUDP)
		data = encode(append(ip, &layers.UDP{SrcPort: gtpPort, DstPort: gtpPort}, randomGTP(rng, len(data)), gopacket.Payload(data))...)
	}
	link := []LinkType{LinkEthernet, LinkCooked, LinkCooked2, LinkRaw}[rng.IntN(4)]
	for tags := rng.IntN(3); tags > 0 && link == LinkEthernet; tags-- {
		data, kind = encode(&layers.Dot1Q{VLANIdentifier: 7, Type: kind}, gopacket.Payload(data)), layers.EthernetTypeDot1Q
	}
	kindBytes := be.AppendUint16(nil, uint16(kind))
	switch link {
	case LinkEthernet:
		data = slices.Concat(make([]byte, 12), kindBytes, data)
	case LinkCooked:
		data = slices.Concat(make([]byte, 14), kindBytes, data)
	case LinkCooked2:
		data = slices.Concat(kindBytes, make([]byte, 18), data)
	}
	return Frame{Link: link, Data: data, Length: len(data)}, payload
}

// summary is what both decoders can tell.
type summary struct {
	src, dst                  netip.AddrPort
	protocol                  uint8
	length, seq, ack, payload uint32
	flags                     Flags
}

func summarize(p *Packet) summary {
	return summary{
		netip.AddrPortFrom(p.Src.IP(p.IPv6), p.SrcPort), netip.AddrPortFrom(p.Dst.IP(p.IPv6), p.DstPort),
		p.Protocol, p.Length, p.Seq, p.Ack, p.Payload, p.Flags,
	}
}

func decodeNaively(f Frame) (s summary) {
	var src, dst netip.Addr
	for _, layer := range gopacket.NewPacket(f.Data, layers.LinkType(f.Link), gopacket.Default).Layers() {
		switch l := layer.(type) {
		case *layers.IPv4:
			src, dst, s.length = netip.AddrFrom4([4]byte(l.SrcIP)), netip.AddrFrom4([4]byte(l.DstIP)), uint32(l.Length)
		case *layers.IPv6:
			src, dst, s.length = netip.AddrFrom16([16]byte(l.SrcIP)), netip.AddrFrom16([16]byte(l.DstIP)), 40+uint32(l.Length)
		case *layers.UDP:
			s.src, s.dst, s.protocol = netip.AddrPortFrom(src, uint16(l.SrcPort)), netip.AddrPortFrom(dst, uint16(l.DstPort)), UDP
		case *layers.TCP:
			s.src, s.dst, s.protocol = netip.AddrPortFrom(src, uint16(l.SrcPort)), netip.AddrPortFrom(dst, uint16(l.DstPort)), TCP
			s.seq, s.ack, s.payload = l.Seq, l.Ack, uint32(len(l.Payload))
			for flag, set := range map[Flags]bool{FIN: l.FIN, SYN: l.SYN, RST: l.RST, ACK: l.ACK} {
				if set {
					s.flags |= flag
				}
			}
		}
	}
	return s
}

func TestAgreesWithGopacket(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 3000 {
		f, payload := randomFrame(rng)
		want := decodeNaively(f)
		padded, headers := f, f
		padded.Data, padded.Length = append(bytes.Clone(f.Data), 0, 0, 0, 0), f.Length+4
		headers.Data = f.Data[:len(f.Data)-payload]
		for _, form := range []Frame{f, padded, headers} {
			var p Packet
			if verdict := Decode(&form, &p); verdict != IP || !p.HasPorts || summarize(&p) != want {
				t.Fatalf("link %d, %x: verdict %d and %+v, want %+v", f.Link, form.Data, verdict, summarize(&p), want)
			}
		}
	}
}

func TestOddPackets(t *testing.T) {
	v4 := func(protocol layers.IPProtocol, offset uint16, rest ...gopacket.SerializableLayer) []byte {
		return encode(append(stack{&layers.IPv4{Version: 4, Protocol: protocol, FragOffset: offset, SrcIP: make([]byte, 4), DstIP: make([]byte, 4)}}, rest...)...)
	}
	v6 := func(next layers.IPProtocol, rest ...gopacket.SerializableLayer) []byte {
		return encode(append(stack{&layers.IPv6{Version: 6, NextHeader: next, SrcIP: make([]byte, 16), DstIP: make([]byte, 16)}}, rest...)...)
	}
	with := func(data []byte, at int, values ...byte) []byte {
		data = bytes.Clone(data)
		copy(data[at:], values)
		return data
	}
	tunnel := func(inner []byte) []byte {
		return v4(UDP, 0, &layers.UDP{DstPort: gtpPort}, gopacket.Payload{0x30, 0xff, 0, byte(len(inner)), 0, 0, 0, 1}, gopacket.Payload(inner))
	}
	segment := v4(TCP, 0, &layers.TCP{}, make(gopacket.Payload, 100))
	deep := segment
	for range MaxTunnels + 1 {
		deep = tunnel(deep)
	}
	type result struct {
		verdict    Verdict
		length     uint32
		ports, bad bool
	}
	for name, c := range map[string]struct {
		data []byte
		want result
	}{
		"offload with no length":       {with(segment, 2, 0, 0), result{IP, 9000, true, false}},
		"IPv6 offload":                 {with(v6(TCP, &layers.TCP{}), 4, 0, 0), result{IP, 9000, true, false}},
		"IPv6 with nothing in it":      {v6(noNextHeader), result{IP, 40, false, false}},
		"a later fragment":             {v4(TCP, 185, &layers.TCP{}), result{IP, 40, false, false}},
		"a first IPv6 fragment":        {v6(fragmentHeader, gopacket.Payload{TCP, 0, 0, 1, 0, 0, 0, 9}, &layers.TCP{}), result{IP, 68, true, false}},
		"a later IPv6 fragment":        {v6(fragmentHeader, gopacket.Payload{TCP, 0, 1, 0, 0, 0, 0, 9}, &layers.TCP{}), result{IP, 68, false, false}},
		"a tunnel's first fragment":    {with(tunnel(segment)[:100], 2, 0, 100, 0, 0, 0x20), result{IP, 140, true, false}},
		"a tunnel cut inside":          {tunnel(segment)[:50], result{IP, 176, true, false}},
		"a GTP echo":                   {with(tunnel(segment), 29, 1), result{IP, 176, true, false}},
		"tunnels past the limit":       {deep, result{IP, 176, true, false}},
		"endless extension headers":    {v6(hopByHop, make(gopacket.Payload, 800)), result{IP, 840, false, true}},
		"a TCP header that is cut":     {segment[:30], result{IP, 140, false, true}},
		"a TCP header that is too low": {with(segment, 32, 0x40), result{IP, 140, false, true}},
		"an IP header that is cut":     {segment[:19], result{verdict: Malformed}},
		"an IP header that is too low": {with(segment, 0, 0x44), result{verdict: Malformed}},
		"a length under the header's":  {with(segment, 2, 0, 19), result{verdict: Malformed}},
		"IP version 5":                 {with(segment, 0, 0x55), result{verdict: Malformed}},
	} {
		var p Packet
		verdict := Decode(&Frame{Link: LinkRaw, Data: c.data, Length: 9000}, &p)
		if got := (result{verdict, p.Length, p.HasPorts, p.BadTransport}); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
	for want, data := range map[Verdict][]byte{NotIP: with(make([]byte, 60), 12, 0x08, 0x06), Malformed: bytes.Repeat([]byte{0x81, 0}, 100)} {
		if got := Decode(&Frame{Link: LinkEthernet, Data: data}, &Packet{}); got != want {
			t.Errorf("%x: verdict %d, want %d", data, got, want)
		}
	}
}

// checkAnyFrame holds for any bytes at all.
func checkAnyFrame(t *testing.T, link uint16, data []byte) {
	f := Frame{Link: LinkType(link), Data: data, Length: len(data)}
	var p Packet
	if Decode(&f, &p) != IP {
		return
	}
	if p.Length < ipv4Header || p.Payload > p.Length || len(p.content) > int(p.Length) || p.HasPorts && p.BadTransport {
		t.Fatalf("%x gave the impossible %+v", data, p)
	}
	used := Packet{SrcPort: 1, DstPort: 1, IPv6: true, HasPorts: true, BadTransport: true, Seq: 1, Ack: 1, Payload: 1, Flags: SYN, fragment: 1}
	if Decode(&f, &used); !reflect.DeepEqual(used, p) {
		t.Fatalf("%x: the packet before left a trace in %+v", data, used)
	}
}

func TestDamagedFrames(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	for range 1000 {
		f, _ := randomFrame(rng)
		for range 30 {
			f.Data[rng.IntN(len(f.Data))] = byte(rng.Uint32() >> rng.IntN(32))
			checkAnyFrame(t, uint16(f.Link), slices.Clip(f.Data[:rng.IntN(len(f.Data)+1)]))
		}
	}
}

func FuzzDecode(f *testing.F) {
	rng := rand.New(rand.NewPCG(3, 3))
	for range 50 {
		frame, _ := randomFrame(rng)
		f.Add(uint16(frame.Link), frame.Data)
	}
	f.Fuzz(checkAnyFrame)
}
