// Package flow keeps a bounded table of flows, TCP or not, and rebuilds the TCP
// sessions among them: handshake RTT, FIN-No-ACK, retransmissions and delay. It also times QUIC handshakes.
//
// A packet updates only its own flow's entry. What changed is handed on later,
// as one Delta for each flow. A Table is a plain value, with no goroutine,
// clock, socket or lock; times are Unix nanoseconds, given by the caller.
package flow

import (
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// Counts is traffic in one direction. Bytes are the innermost packets' IP lengths.
type Counts struct{ Bytes, Packets uint64 }

// Left says whether traffic that a site sees is left to another site to count. It is 0 if
// not. Otherwise it is the number of zones, from the root down, that hold both sites: 1 if
// only the root does. Those zones count the traffic at its owner. To the site's deeper zones
// it is traffic that passed, and that none of their sites owns.
type Left uint8

// Variance is that of Counts which are scaled up from samples, as precision.Sampled defines it.
type Variance struct{ Bytes, Packets float64 }

// A Delta is what one flow did since its last delta.
type Delta struct {
	// The client sent the SYN. Without one, the server is the side whose port
	// looks more like a service's. Ports are 0 when there are none.
	Client, Server netip.AddrPort
	Protocol       uint8
	Up, Down       Counts // client to server, and back

	UpBegins, DownBegins bool // these are the first packets that way; only a Table sets them

	UpVariance, DownVariance Variance // zero unless sampled

	UpMarks, DownMarks flowkey.Marks
	UpRoute, DownRoute *flowkey.Route // never changed, so they may be kept; nil if all is zero

	// The site sets these from what the cluster's sites serve, before anything counts the delta.
	Direction        flowkey.Direction // of Up; that of Down is its Reverse
	UpLeft, DownLeft Left

	Opened     uint32 // sessions opened by a SYN
	Ended      uint32 // sessions that ended with both sides seen
	Unanswered uint32 // those of them whose server's FIN drew nothing in time
	Sent       uint32 // download segments with payload
	Resent     uint32 // those of them that were retransmissions

	RTT     time.Duration // from the SYN+ACK to the client's ACK of it
	QUICRTT time.Duration // from the server's flight in a QUIC handshake to the client's answer
	// Floor is the least round trip of a TCP flow, from a download segment to its ACK. Delay is how far the
	// least in this delta lies above that. A queue that already stood when the flow began is part of Floor.
	Delay, Floor time.Duration

	HasRTT, HasQUICRTT bool
	HasDelay           bool // and Floor
}

// Station is the base station of a flow in GTP-U: the tunnel's end on the client's side.
func (d *Delta) Station() (netip.Addr, bool) {
	// After a handover, only a direction with traffic is sure to name the new one.
	up, down := d.UpRoute != nil && d.UpRoute.GTP, d.DownRoute != nil && d.DownRoute.GTP
	switch {
	case up && (d.Up.Packets > 0 || !down):
		return d.UpRoute.SrcTunnel, true
	case down:
		return d.DownRoute.DstTunnel, true
	}
	return netip.Addr{}, false
}

// Paths sets the delta's two directions. What concerns a session as a whole, such as its RTT, belongs to up.
func (d *Delta) Paths(up, down *flowkey.Path) {
	up.Src, up.Dst, up.Protocol, up.FromServer = d.Client, d.Server, d.Protocol, false
	up.Direction, up.Marks, up.Route = d.Direction, d.UpMarks, d.UpRoute
	down.Src, down.Dst, down.Protocol, down.FromServer = d.Server, d.Client, d.Protocol, true
	down.Direction, down.Marks, down.Route = d.Direction.Reverse(), d.DownMarks, d.DownRoute
}

// HasUp reports whether anything of the delta belongs to the path from the client.
func (d *Delta) HasUp() bool {
	return d.Up != Counts{} || d.Opened|d.Ended|d.Unanswered|d.Sent|d.Resent != 0 || d.HasRTT ||
		d.HasQUICRTT || d.HasDelay
}
