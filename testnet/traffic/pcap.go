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

	gtpPort, gtpSize, gtpUserData = 2152, 8, 0x30ff
	tunnelSize                    = ipv4Size + udpSize + gtpSize

	pcapMagic, linkEthernet      = 0xa1b2c3d4, 1
	etherTypeIPv4, etherTypeIPv6 = 0x0800, 0x86dd
	dontFragment, hopLimit       = 0x4000, 60
)

var be, le = binary.BigEndian, binary.LittleEndian

// A packet is its headers. The payload is only a length, as under a short snap length.
type packet struct {
	*path                  // its flow's
	micros          uint32 // into its second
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
	const version, snapLength = 4<<16 | 2, ethernetSize + tunnelSize + ipv6Size + tcpSize
	for _, word := range []uint32{pcapMagic, version, 0, 0, snapLength, linkEthernet} {
		b = le.AppendUint32(b, word)
	}
	return b
}

func appendRecord(b []byte, second int64, p *packet) []byte {
	network, transport := p.sizes()
	b = le.AppendUint32(le.AppendUint32(b, uint32(second)), p.micros)
	outer := uint16(ethernetSize)
	if p.teid != 0 {
		outer += tunnelSize
	}
	b = le.AppendUint32(b, uint32(outer+network+transport))
	b = le.AppendUint32(b, uint32(outer+p.length()))
	b = append(b, 2, 0, 0, 0, 0, 1, 2, 0, 0, 0, 0, 2) // locally administered MACs
	switch {
	case p.teid != 0:
		b = appendTunnel(be.AppendUint16(b, etherTypeIPv4), p)
	case network == ipv4Size:
		b = be.AppendUint16(b, etherTypeIPv4)
	default:
		b = be.AppendUint16(b, etherTypeIPv6)
	}
	if network == ipv4Size {
		b = appendIPv4(b, p.src().Addr().As4(), p.dst().Addr().As4(), p.protocol, p.length(), p.id)
	} else {
		b = appendIPv6(b, p)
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

// appendTunnel writes the outer IPv4, UDP and GTP-U headers.
func appendTunnel(b []byte, p *packet) []byte {
	b = appendIPv4(b, p.tunnel[p.from], p.tunnel[1-p.from], udp, tunnelSize+p.length(), p.id)
	for _, word := range [...]uint16{gtpPort, gtpPort, udpSize + gtpSize + p.length(), 0, gtpUserData, p.length()} {
		b = be.AppendUint16(b, word)
	}
	return be.AppendUint32(b, p.teid)
}

func appendIPv4(b []byte, src, dst [4]byte, protocol uint8, length, id uint16) []byte {
	b = be.AppendUint16(append(b, 4<<4|ipv4Size/4, 0), length)
	b = be.AppendUint16(be.AppendUint16(b, id), dontFragment)
	b = append(append(append(b, hopLimit, protocol, 0, 0), src[:]...), dst[:]...)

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
