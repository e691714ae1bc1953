// Package packettest makes captures for tests, from code or from a transcript.
// It encodes with gopacket, so it shares no mistake with Treeline's decoder.
package packettest

import (
	"bytes"
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/gopacket/gopacket"
	"github.com/gopacket/gopacket/layers"
	"github.com/gopacket/gopacket/pcapgo"

	"github.com/treeline-net/treeline/node/site/packet"
)

// Start is 2024-08-02T10:00:00Z in Unix nanoseconds, from which times are counted.
const Start int64 = 1_722_592_800e9

const snapLength = 96

// A Segment is one TCP or UDP packet.
type Segment struct {
	At       time.Duration
	From, To netip.AddrPort
	Flags    string // letters from FSRPA, and Z for a zero window; or "udp"
	Seq, Ack uint32
	Payload  int
}

// A Capture is Ethernet frames, cut to their headers. The zero value is empty.
type Capture struct {
	Frames []packet.Frame
	buffer gopacket.SerializeBuffer
}

// Add appends a segment, with an IP ID of its own.
func (c *Capture) Add(s Segment) { c.add(s, zeros[:s.Payload], snapLength) }

// AddDatagram appends a UDP packet with its payload, in a frame that is cut to a snap length.
func (c *Capture) AddDatagram(at time.Duration, from, to netip.AddrPort, payload []byte, snap int) {
	c.add(Segment{At: at, From: from, To: to, Flags: "udp"}, payload, snap)
}

func (c *Capture) add(s Segment, payload gopacket.Payload, snap int) {
	var transport gopacket.SerializableLayer = &layers.UDP{
		SrcPort: layers.UDPPort(s.From.Port()), DstPort: layers.UDPPort(s.To.Port()),
	}
	protocol := layers.IPProtocolUDP
	if s.Flags != "udp" {
		has := func(flag string) bool { return strings.Contains(s.Flags, flag) }
		window := uint16(65535)
		if has("Z") {
			window = 0
		}
		protocol, transport = layers.IPProtocolTCP, &layers.TCP{
			SrcPort: layers.TCPPort(s.From.Port()), DstPort: layers.TCPPort(s.To.Port()), Seq: s.Seq, Ack: s.Ack,
			FIN: has("F"), SYN: has("S"), RST: has("R"), PSH: has("P"), ACK: has("A"),
			Window: window,
		}
	}
	src, dst := s.From.Addr().AsSlice(), s.To.Addr().AsSlice()
	link := &layers.Ethernet{SrcMAC: make([]byte, 6), DstMAC: make([]byte, 6), EthernetType: layers.EthernetTypeIPv4}
	var ip gopacket.SerializableLayer = &layers.IPv4{
		Version: 4, Id: uint16(len(c.Frames)), TTL: 64, Protocol: protocol, SrcIP: src, DstIP: dst,
	}
	if s.From.Addr().Is6() {
		link.EthernetType = layers.EthernetTypeIPv6
		ip = &layers.IPv6{Version: 6, HopLimit: 64, NextHeader: protocol, SrcIP: src, DstIP: dst}
	}
	if c.buffer == nil {
		c.buffer = gopacket.NewSerializeBuffer()
	}
	must(gopacket.SerializeLayers(c.buffer, gopacket.SerializeOptions{FixLengths: true}, link, ip, transport, payload))
	data := c.buffer.Bytes()
	captured := bytes.Clone(data[:min(len(data), snap)])
	c.Frames = append(c.Frames, packet.Frame{
		Time: Start + int64(s.At), Link: packet.LinkEthernet, Data: captured, Length: len(data),
	})
}

var zeros [1 << 16]byte

// A Download is a whole session, as a tap beside its server sees it.
type Download struct {
	At             time.Duration
	Client, Server netip.AddrPort
	RTT            time.Duration
	Segments       int  // of 1,400 bytes each
	Resend         bool // the last is sent twice
	Vanish         bool // the server's FIN draws nothing
}

// AddDownload appends a session's segments.
func (c *Capture) AddDownload(d Download) {
	const size, gap = 1400, 20 * time.Microsecond
	now, next := d.At, uint32(1)
	up := func(after time.Duration, flags string, seq uint32) {
		now += after
		c.Add(Segment{now, d.Client, d.Server, flags, seq, next, 0})
	}
	down := func(after time.Duration, flags string, seq uint32, payload int) {
		now += after
		c.Add(Segment{now, d.Server, d.Client, flags, seq, 1, payload})
	}
	up(0, "S", 0)
	down(gap, "SA", 0, 0)
	up(d.RTT, "A", 1)
	for i := range d.Segments {
		down(gap, "A", next, size)
		next += size
		if i%10 == 9 {
			up(d.RTT, "A", 1)
		}
	}
	if d.Resend {
		down(d.RTT+200*time.Millisecond, "A", next-size, size)
	}
	down(d.RTT, "FA", next, 0)
	next++
	if !d.Vanish {
		up(d.RTT, "FA", 1)
		down(gap, "A", next, 0)
	}
}

// Sort puts the frames in time order.
func (c *Capture) Sort() {
	slices.SortStableFunc(c.Frames, func(a, b packet.Frame) int { return cmp.Compare(a.Time, b.Time) })
}

// Pcap returns the frames as a pcap file.
func (c *Capture) Pcap() []byte {
	var file bytes.Buffer
	w := pcapgo.NewWriterNanos(&file)
	must(w.WriteFileHeader(1<<16, layers.LinkTypeEthernet))
	for _, f := range c.Frames {
		info := gopacket.CaptureInfo{Timestamp: time.Unix(0, f.Time), CaptureLength: len(f.Data), Length: f.Length}
		must(w.WritePacket(info, f.Data))
	}
	return file.Bytes()
}

func must(err error) {
	if err != nil {
		panic(fmt.Sprint("packettest: ", err))
	}
}
