package traffic

import (
	"net/netip"
	"time"
)

// Places in a pcap file's header and in that of a record, and the length of the latter.
const snapLengthAt, capturedAt, recordHeader = 16, 8, 16

// A Packet is the headers of one TCP segment or UDP datagram, for traffic that no Generator makes.
type Packet struct {
	Src, Dst netip.AddrPort
	TCP      bool
	Flags    uint8
	Seq, Ack uint32
	Payload  uint16 // its length
	ID       uint16
}

// FileHeader begins a pcap file of such packets.
func FileHeader() []byte {
	b := appendFileHeader(nil)
	le.PutUint32(b[snapLengthAt:], 1<<16)
	return b
}

// AppendRecord appends the packet as a record of that file, with as much of its payload as is given.
func (p *Packet) AppendRecord(b []byte, at time.Time, payload []byte) []byte {
	own := packet{
		path: &path{ends: [2]netip.AddrPort{p.Src, p.Dst}}, micros: uint32(at.Nanosecond() / 1000), protocol: udp,
		flags: p.Flags, seq: p.Seq, ack: p.Ack, payload: p.Payload, id: p.ID,
	}
	if p.TCP {
		own.protocol = tcp
	}
	start := len(b)
	b = append(appendRecord(b, at.Unix(), &own), payload...)
	le.PutUint32(b[start+capturedAt:], uint32(len(b)-start-recordHeader))
	return b
}

// Frame gives the packet's Ethernet frame without its payload, and the length with that.
func (p *Packet) Frame() (headers []byte, length int) {
	headers = p.AppendRecord(nil, time.Time{}, nil)[recordHeader:]
	return headers, len(headers) + int(p.Payload)
}
