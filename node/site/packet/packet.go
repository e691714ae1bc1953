// Package packet finds the innermost IP packet of a frame, and recognises the
// copies of it that a mirror port makes.
//
// It owns the Frame type and the duplicate filter, and touches nothing else in the project.
// Headers are decoded by hand, with no allocation. Lengths come from the IP
// header, so a capture of headers alone gives the same counts as a whole one.
package packet

import (
	"encoding/binary"
	"net/netip"
)

// The IP protocols whose ports are decoded.
const (
	TCP  = 6
	UDP  = 17
	SCTP = 132
)

// A Packet is the innermost IP packet of a frame.
type Packet struct {
	Src, Dst         Addr
	SrcPort, DstPort uint16 // 0 unless HasPorts
	Protocol         uint8
	IPv6             bool
	HasPorts         bool   // its transport header was decoded
	BadTransport     bool   // it ought to have one, which is damaged or was not captured
	LaterFragment    bool   // a fragment but not the first, so it has no transport header
	Unopened         bool   // a tunnel whose inside is damaged, too deep, or was not captured
	VLAN             uint16 // in the first tag of the innermost Ethernet frame; 0 if it has none
	Length           uint32 // from the IP header on, as sent

	Label          Label
	ID             uint16 // the IP ID, or the low half of an IPv6 fragment's; 0 if it has none
	BeginsDatagram bool   // it is a first fragment, or a tunnel around it is
	TTL            uint8

	// These are set for TCP with HasPorts.
	Seq, Ack   uint32
	Payload    uint32 // bytes, as sent
	Flags      Flags
	ZeroWindow bool

	// These are set for UDP. The IDs are hashes of those in an Initial packet, or 0.
	QUIC         QUICKind
	DstID, SrcID uint16

	Tunnel Tunnel // the innermost that it is in
	DSCP   uint8

	// These are set whatever the verdict.
	RanOut    bool          // if a header was unreadable, that is for lack of bytes
	EtherType uint16        // what a frame that is not IP holds instead, if it says
	Through   Encapsulation // the headers that were passed

	links      uint32 // a hash of the link addresses around it
	uncaptured uint32 // of content, unless it is TCP
	fragment   uint64 // the IP ID, and the place among the fragments that share it
	content    []byte // the captured bytes after the IP headers, less a TCP payload; a part of the frame
}

// A Tunnel is the ends of the IP packet around another. It is zero if there is none.
type Tunnel struct {
	Src, Dst Addr
	Version  uint8 // of IP
	GTP      bool  // it is GTP-U, so one end is a base station
}

// Addresses are zero if there is no tunnel.
func (t *Tunnel) Addresses() (src, dst netip.Addr) {
	if t.Version == 0 {
		return src, dst
	}
	return t.Src.IP(t.Version == 6), t.Dst.IP(t.Version == 6)
}

// Flags are those of a TCP header.
type Flags uint8

// The flags that shape a session.
const (
	FIN Flags = 0x01
	SYN Flags = 0x02
	RST Flags = 0x04
	PSH Flags = 0x08
	ACK Flags = 0x10
)

// An Addr is an IP address with no pointer in it, so that a table of them costs
// the garbage collector nothing. An IPv4 address is the low half of Lo.
type Addr struct{ Hi, Lo uint64 }

// IP converts the address, given its family.
func (a Addr) IP(ipv6 bool) netip.Addr {
	if !ipv6 {
		var b [4]byte
		binary.BigEndian.PutUint32(b[:], uint32(a.Lo))
		return netip.AddrFrom4(b)
	}
	var b [16]byte
	binary.BigEndian.PutUint64(b[:], a.Hi)
	binary.BigEndian.PutUint64(b[8:], a.Lo)
	return netip.AddrFrom16(b)
}

// A Verdict says what a frame turned out to hold.
type Verdict uint8

// The verdicts. Only with IP does the whole Packet mean anything.
const (
	IP        Verdict = iota
	NotIP             // another protocol, or a link that is not decoded
	Malformed         // a link or IP header is impossible or incomplete
)
