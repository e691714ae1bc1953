package netflowtest

import (
	"slices"

	"github.com/treeline-net/treeline/node/site/packet"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// Pcap is a capture of the datagrams, sent over loopback in one instant.
func Pcap(datagrams ...[]byte) []byte {
	var c packettest.Capture
	for _, datagram := range datagrams {
		frame := Frame(datagram)
		c.Frames = append(c.Frames, packet.Frame{Time: packettest.Start, Data: frame, Length: len(frame)})
	}
	return c.Pcap()
}

// Frame is a datagram as it is sent over loopback.
func Frame(datagram []byte) []byte {
	ip := Words(0x4500<<16|(28+len(datagram)), 0, 64<<24|17<<16, 0x7f000001, 0x7f000001)
	udp := Words(40000<<16|9999, (8+len(datagram))<<16)
	return slices.Concat(make([]byte, 12), []byte{8, 0}, ip, udp, datagram)
}
