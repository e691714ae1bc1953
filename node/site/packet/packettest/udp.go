package packettest

import (
	"net/netip"
	"time"
)

// UDP appends a datagram whose IP length is size, always between the same two ends.
func (c *Capture) UDP(at time.Duration, size int) {
	const headers = 20 + 8
	c.Add(Segment{
		At: at, Flags: "udp", Payload: size - headers,
		From: netip.MustParseAddrPort("192.0.2.1:50000"), To: netip.MustParseAddrPort("198.51.100.1:53"),
	})
}
