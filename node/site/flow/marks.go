package flow

import (
	"math"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/packet"
)

// marks are what all the packets of one side of a delta have in common. A packet
// with others begins a new delta, so what is counted by them is exact.
type marks struct {
	tunnel tunnelID
	vlan   uint16
	dscp   uint8
	flags  packet.Flags // of any of its packets; this alone does not outlive the delta
}

// fits reports whether p surely has these marks.
func (m *marks) fits(p *packet.Packet) bool {
	return uint32(m.vlan^p.VLAN)|uint32(m.dscp^p.DSCP)|uint32(m.tunnel)|uint32(p.Tunnel.Version) == 0
}

// remark gives a side the marks of its packet p. A side that has not been seen is taken to mirror the other.
func (t *Table) remark(e *entry, from side, p *packet.Packet, isNew bool) {
	m := &e.marks[from]
	tunnel := t.tunnels.find(&p.Tunnel, m.tunnel)
	if m.vlan != p.VLAN || e.news.traffic[from].Packets > 0 && (m.dscp != p.DSCP || m.tunnel != tunnel) {
		t.report(e)
	}
	if m.tunnel != tunnel && from == client && e.isSession() { // a handover
		e.tcp.changePath(&e.news)
	}
	m.vlan, m.dscp = p.VLAN, p.DSCP
	t.tunnels.move(&m.tunnel, tunnel)
	if isNew {
		back := p.Tunnel
		back.Src, back.Dst = back.Dst, back.Src
		t.tunnels.move(&e.marks[1-from].tunnel, t.tunnels.find(&back, noTunnel))
	}
}

// describe gives a delta the marks of one side, which had some traffic.
func (ts *tunnels) describe(m *marks, traffic Counts, to *flowkey.Marks) *flowkey.Route {
	to.Known, to.VLAN, to.DSCP, to.TCPFlags = flowkey.Captured, m.vlan, m.dscp, uint8(m.flags)
	to.Size = flowkey.MeanSize(traffic.Bytes, traffic.Packets)
	m.flags = 0
	switch m.tunnel {
	case noTunnel:
		return nil
	case lostTunnel:
		to.Known &^= flowkey.SrcTunnel | flowkey.DstTunnel
		return nil
	}
	return ts.at(m.tunnel).route
}

// MaxTunnels is the most directions of tunnels that a table's flows can be in at once.
// The ends of those past it are not known.
const MaxTunnels = 1 << 17

// A tunnelID stands for the ends of a tunnel, which would not fit in an entry.
type tunnelID uint32

const (
	noTunnel   tunnelID = 0
	lostTunnel tunnelID = math.MaxUint32 // there was no room for it
)

// tunnels has those that some flow is in, and some that one was in lately. The zero value is empty.
type tunnels struct {
	ids  map[packet.Tunnel]tunnelID
	all  []tunnel // by ID, less one
	free []tunnelID
	busy int // those with users
}

type tunnel struct {
	ends  packet.Tunnel
	users int // sides of flows
	route *flowkey.Route
}

func (ts *tunnels) at(id tunnelID) *tunnel { return &ts.all[id-1] }

func (id tunnelID) listed() bool { return id != noTunnel && id != lostTunnel }

// find gives the ID of some ends, which is likely the usual one. The caller must move a side to it.
func (ts *tunnels) find(ends *packet.Tunnel, usual tunnelID) tunnelID {
	switch {
	case ends.Version == 0:
		return noTunnel
	case usual.listed() && ts.at(usual).ends == *ends:
		return usual
	}
	if id, known := ts.ids[*ends]; known {
		return id
	}
	ts.sweep()
	if len(ts.ids) == MaxTunnels {
		return lostTunnel
	}
	if ts.ids == nil {
		ts.ids = map[packet.Tunnel]tunnelID{}
	}
	if len(ts.free) == 0 {
		ts.all = append(ts.all, tunnel{})
		ts.free = append(ts.free, tunnelID(len(ts.all)))
	}
	id := ts.free[len(ts.free)-1]
	ts.free = ts.free[:len(ts.free)-1]
	route := &flowkey.Route{GTP: ends.GTP}
	route.SrcTunnel, route.DstTunnel = ends.Addresses()
	ts.ids[*ends], *ts.at(id) = id, tunnel{ends: *ends, route: route}
	return id
}

// sweep forgets the tunnels that no flow is in, once they are enough to pay for the search.
func (ts *tunnels) sweep() {
	const few = 1024
	idle := len(ts.ids) - ts.busy
	if idle < few || idle < ts.busy && len(ts.ids) < MaxTunnels {
		return
	}
	for i := range ts.all {
		if t := &ts.all[i]; t.users == 0 && t.route != nil {
			delete(ts.ids, t.ends)
			*t = tunnel{}
			ts.free = append(ts.free, tunnelID(i+1))
		}
	}
}

// move takes a side of a flow from one tunnel to another.
func (ts *tunnels) move(side *tunnelID, to tunnelID) {
	if *side != to {
		ts.addUsers(*side, -1)
		ts.addUsers(to, 1)
		*side = to
	}
}

func (ts *tunnels) addUsers(id tunnelID, n int) {
	if id.listed() {
		t := ts.at(id)
		ts.busy += min(t.users+n, 1) - min(t.users, 1)
		t.users += n
	}
}
