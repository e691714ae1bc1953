package flow

import (
	"net/netip"

	"github.com/treeline-net/treeline/node/site/packet"
)

// A side is the sender of a packet, and an index into an entry's pairs.
type side uint8

const (
	client side = iota
	server
)

// An entry is one flow. It holds no pointer, so the collector never scans the table.
// Its fields are in an order that needs little padding, since a byte here is half a megabyte in a full table.
type entry struct {
	addr     [2]packet.Addr
	port     [2]uint16
	protocol uint8
	ipv6     bool
	hasPorts bool // false for later fragments, which so stay out of any session

	stage      stage
	listed     bool    // the slot is in Table.changed; this outlives the flow
	changed    bool    // news holds something
	heard      [2]bool // a delta has had packets of this side
	hash       uint32
	prev, next slot

	labels [2]packet.Label // of each side's latest packet; for a side not yet seen, the other's first

	marks [2]marks
	filed int64 // when it joined the back of its stage's queue
	news  news
	tcp   tcp
}

// news is what a flow did since its last delta.
type news struct {
	traffic                          [2]Counts
	sent, resent                     uint32
	roundTrip                        uint32 // in microseconds: a session's least, or that of a QUIC handshake; 0 if none
	opened, ended, unanswered, timed bool
}

func (e *entry) isSession() bool { return e.protocol == packet.TCP && e.hasPorts }

// sender returns the side that sent p, if p belongs to this flow.
func (e *entry) sender(p *packet.Packet) (side, bool) {
	if e.protocol != p.Protocol || e.ipv6 != p.IPv6 || e.hasPorts != p.HasPorts {
		return 0, false
	}
	// The ports nearly always tell, and with no branch that the processor could not predict.
	from := client
	if e.port[client] != p.SrcPort {
		from = server
	}
	if e.goes(from, p) {
		return from, true
	}
	return server, e.goes(server, p)
}

func (e *entry) goes(from side, p *packet.Packet) bool {
	to := from ^ 1
	return e.port[from] == p.SrcPort && e.port[to] == p.DstPort && e.addr[from] == p.Src && e.addr[to] == p.Dst
}

// begin makes e the flow whose first packet is p, and returns p's sender.
func (e *entry) begin(p *packet.Packet, hash uint32, now int64) side {
	listed, from := e.listed, firstSender(p)
	*e = entry{}
	e.addr[from], e.addr[1-from] = p.Src, p.Dst
	e.port[from], e.port[1-from] = p.SrcPort, p.DstPort
	e.protocol, e.ipv6, e.hasPorts = p.Protocol, p.IPv6, p.HasPorts
	e.hash, e.listed = hash, listed
	e.labels = [2]packet.Label{p.Label, p.Label}
	e.marks[client] = marks{vlan: p.VLAN, dscp: p.DSCP}
	e.marks[server] = e.marks[client]
	e.tcp.begin = now
	return from
}

// firstSender tells from a flow's first packet which side sent it.
func firstSender(p *packet.Packet) side {
	if p.Flags&packet.SYN != 0 {
		if p.Flags&packet.ACK != 0 {
			return server
		}
		return client
	}
	src, dst := portRank(p.SrcPort), portRank(p.DstPort)
	if p.QUIC == packet.QUICHello && src > commonService { // a server's Initial packet can look the same
		return client
	}
	// A TCP session is met at any point of its life, so who speaks first says
	// nothing. In other flows, the first to speak is usually the client.
	if src < dst || src == dst && p.Protocol == packet.TCP && p.SrcPort < p.DstPort {
		return server
	}
	return client
}

// The ranks of ports.
const (
	systemPort    = iota
	commonService // above the system ports
	registeredPort
	ephemeralPort // systems pick their clients' ports from these
)

// portRank is lower for a port that is more likely a service's.
func portRank(port uint16) int {
	switch port {
	case 1194, 1433, 1883, 1935, 3128, 3306, 3389, 3478, 4500, 5060, 5222, 5223, 5228, 5432, 6379, 8000, 8080, 8443, 8883:
		return commonService
	}
	switch {
	case port < 1024:
		return systemPort
	case port < 32768:
		return registeredPort
	}
	return ephemeralPort
}

func (e *entry) endpoints() (_, _ netip.AddrPort) {
	return netip.AddrPortFrom(e.addr[client].IP(e.ipv6), e.port[client]),
		netip.AddrPortFrom(e.addr[server].IP(e.ipv6), e.port[server])
}

// takeNews moves the flow's news into d.
func (e *entry) takeNews(d *Delta) {
	n := &e.news
	d.Client, d.Server = e.endpoints()
	d.Protocol, d.Up, d.Down = e.protocol, n.traffic[client], n.traffic[server]
	d.Opened, d.Ended, d.Unanswered = count(n.opened), count(n.ended), count(n.unanswered)
	d.Sent, d.Resent = n.sent, n.resent
	d.UpBegins, d.DownBegins = e.begins(client), e.begins(server)
	d.RTT, d.HasRTT = 0, n.timed
	if n.timed {
		d.RTT = e.tcp.rtt
	}
	d.Delay, d.Floor, d.HasDelay, d.QUICRTT, d.HasQUICRTT = 0, 0, false, 0, false
	switch {
	case n.roundTrip == 0:
	case e.protocol == packet.TCP:
		e.tcp.stopwatch.takeDelay(n.roundTrip, d)
	default:
		d.QUICRTT, d.HasQUICRTT = duration(n.roundTrip), true
	}
	*n, e.changed = news{}, false
}

// begins reports whether the news has a side's first packets, and notes that it has been told.
func (e *entry) begins(from side) bool {
	first := !e.heard[from] && e.news.traffic[from].Packets > 0
	e.heard[from] = e.heard[from] || first
	return first
}

func count(happened bool) uint32 {
	if happened {
		return 1
	}
	return 0
}
