package packettest

import (
	"net/netip"
	"time"
)

// UDP appends a datagram whose IP length is size, always between the same two ends.
func (c *Capture) UDP(at time.Duration, size int) { c.UDPFrom(50000, at, size) }

// UDPFrom is UDP from another port. Sites that have the same flow are taken to overlap.
func (c *Capture) UDPFrom(port uint16, at time.Duration, size int) {
	const headers = 20 + 8
	c.Add(Segment{
		At: at, Flags: "udp", Payload: size - headers,
		From: netip.AddrPortFrom(netip.MustParseAddr("192.0.2.1"), port), To: netip.MustParseAddrPort("198.51.100.1:53"),
	})
}
