package traffic

import (
	"encoding/binary"
	"net/netip"
)

// Numbers from the protocols.
const (
	tcp, udp           = 6, 17
	fin, syn, psh, ack = 0x01, 0x02, 0x08, 0x10

	ethernetSize, ipv4Size, ipv6Size, tcpSize, udpSize = 14, 20, 40, 20, 8

	pcapMagic, linkEthernet      = 0xa1b2c3d4, 1
	etherTypeIPv4, etherTypeIPv6 = 0x0800, 0x86dd
	dontFragment, hopLimit       = 0x4000, 60
)

var be, le = binary.BigEndian, binary.LittleEndian

// A packet is its headers. The payload is only a length, as under a short snap length.
type packet struct {
	ends            *[2]netip.AddrPort // its flow's, by direction
	micros          uint32             // into its second
	seq, ack        uint32
	payload, id     uint16
	protocol, flags uint8
	from            direction
}

func (p *packet) src() netip.AddrPort { return p.ends[p.from] }
func (p *packet) dst() netip.AddrPort { return p.ends[1-p.from] }

// sizes gives the lengths of the IP header and of the one after it.
func (p *packet) sizes() (network, transport uint16) {
	network, transport = ipv6Size, udpSize
	if p.src().Addr().Is4() {
		network = ipv4Size
	}
	if p.protocol == tcp {
		transport = tcpSize
	}
	return network, transport
}

// length is the IP length.
func (p *packet) length() uint16 {
	network, transport := p.sizes()
	return network + transport + p.payload
}

func appendFileHeader(b []byte) []byte {
	const version, snapLength = 4<<16 | 2, ethernetSize + ipv6Size + tcpSize
	for _, word := range []uint32{pcapMagic, version, 0, 0, snapLength, linkEthernet} {
		b = le.AppendUint32(b, word)
	}
	return b
}

func appendRecord(b []byte, second int64, p *packet) []byte {
	network, transport := p.sizes()
	b = le.AppendUint32(le.AppendUint32(b, uint32(second)), p.micros)
	b = le.AppendUint32(b, uint32(ethernetSize+network+transport))
	b = le.AppendUint32(b, uint32(ethernetSize+p.length()))
	b = append(b, 2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2) // locally administered MACs
	if network == ipv4Size {
		b = appendIPv4(be.AppendUint16(b, etherTypeIPv4), p)
	} else {
		b = appendIPv6(be.AppendUint16(b, etherTypeIPv6), p)
	}

	// The id stands in for the checksum of a payload that is not there. It tells
	// a flow's datagrams apart over IPv6, which has no ID of its own.
	b = be.AppendUint16(be.AppendUint16(b, p.src().Port()), p.dst().Port())
	if p.protocol == udp {
		return be.AppendUint16(be.AppendUint16(b, udpSize+p.payload), p.id)
	}
	b = be.AppendUint32(be.AppendUint32(b, p.seq), p.ack)
	b = append(b, tcpSize/4<<4, p.flags, 0xff, 0xff)
	return append(be.AppendUint16(b, p.id), 0, 0)
}

func appendIPv4(b []byte, p *packet) []byte {
	b = be.AppendUint16(append(b, 4<<4|ipv4Size/4, 0), p.length())
	b = be.AppendUint16(be.AppendUint16(b, p.id), dontFragment)
	src, dst := p.src().Addr().As4(), p.dst().Addr().As4()
	b = append(append(append(b, hopLimit, p.protocol, 0, 0), src[:]...), dst[:]...)

	header, sum := b[len(b)-ipv4Size:], uint32(0)
	for i := 0; i < ipv4Size; i += 2 {
		sum += uint32(be.Uint16(header[i:]))
	}
	sum = sum>>16 + sum&0xffff
	be.PutUint16(header[10:], ^uint16(sum+sum>>16))
	return b
}

func appendIPv6(b []byte, p *packet) []byte {
	b = be.AppendUint16(append(b, 6<<4, 0, 0, 0), p.length()-ipv6Size)
	src, dst := p.src().Addr().As16(), p.dst().Addr().As16()
	return append(append(append(b, p.protocol, hopLimit), src[:]...), dst[:]...)
}
