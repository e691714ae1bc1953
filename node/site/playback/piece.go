package playback

import (
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/precision"
)

// A piece is a record that is being played, or waits for its turn. There may be millions,
// so it is packed.
type piece struct {
	// Its traffic is even over length from start, and is played until stop.
	start, stop, length int64
	played              int64  // its parts up to then have been handed out
	flow                uint64 // the key of its chain
	counts              [2]flow.Counts
	variances           [2]flow.Variance
	lag, span           uint16 // in seconds
	inherited           bool   // it began before Player.Since, and may be as old as its flow
	running             bool
	sampled             bool
	lacksPackets        bool
	label               label
}

// A label is all of a record's delta but its amounts.
type label struct {
	client, server end
	protocol       uint8
	marks          [2]flowkey.Marks
	routes         [2]*flowkey.Route
}

type end struct {
	address [16]byte
	port    uint16
	bits    uint8 // of the address; 0 if there is none
}

func labelOf(d *flow.Delta) label {
	return label{
		client: pack(d.Client), server: pack(d.Server), protocol: d.Protocol,
		marks: [2]flowkey.Marks{d.UpMarks, d.DownMarks}, routes: [2]*flowkey.Route{d.UpRoute, d.DownRoute},
	}
}

func (l *label) delta() flow.Delta {
	return flow.Delta{
		Client: l.client.unpack(), Server: l.server.unpack(), Protocol: l.protocol,
		UpMarks: l.marks[0], DownMarks: l.marks[1], UpRoute: l.routes[0], DownRoute: l.routes[1],
	}
}

func pack(a netip.AddrPort) end { return end{a.Addr().As16(), a.Port(), uint8(a.Addr().BitLen())} }

func (e *end) unpack() netip.AddrPort {
	var address netip.Addr
	switch e.bits {
	case 32:
		address = netip.AddrFrom4([4]byte(e.address[12:]))
	case 128:
		address = netip.AddrFrom16(e.address)
	}
	return netip.AddrPortFrom(address, e.port)
}

// part sets d to what the piece has between two times, and reports whether that is anything.
func (p *piece) part(d *flow.Delta, from, to int64) bool {
	from, to = from-p.start, min(to, p.stop)-p.start
	if to <= max(from, 0) {
		return false
	}
	up, down := p.counts[0].Between(from, to, p.length), p.counts[1].Between(from, to, p.length)
	if up == (flow.Counts{}) && down == (flow.Counts{}) {
		return false
	}
	*d = p.label.delta()
	d.Up, d.Down = up, down
	d.UpVariance = varianceOf(up, p.counts[0], p.variances[0])
	d.DownVariance = varianceOf(down, p.counts[1], p.variances[1])
	return true
}

// addUnplayed spreads what lies beyond the longest timeout over that timeout, and adds the
// share between two times to u.
func (p *piece) addUnplayed(u *Unplayed, from, to int64) {
	from, to = from-p.start, min(to, p.stop)-p.start
	if to <= from {
		return
	}
	for i, whole := range p.counts {
		rest := whole.Between(longest, p.length, p.length)
		share := rest.Between(from, to, longest)
		v := varianceOf(share, whole, p.variances[i])
		u.Bytes = u.Bytes.Add(precision.Estimate{Mean: float64(share.Bytes), Variance: v.Bytes})
		u.Packets = u.Packets.Add(precision.Estimate{Mean: float64(share.Packets), Variance: v.Packets})
	}
}

// varianceOf gives a part its share of the whole's variance. A share s of an estimate has
// only s² of its variance, so any run of parts gets no less than it has.
func varianceOf(part, whole flow.Counts, v flow.Variance) flow.Variance {
	if v == (flow.Variance{}) {
		return v
	}
	return flow.Variance{
		Bytes:   v.Bytes * float64(part.Bytes) / float64(max(whole.Bytes, 1)),
		Packets: v.Packets * float64(part.Packets) / float64(max(whole.Packets, 1)),
	}
}

// pause is how long the flow may go without a packet and yet be steady: twice its mean.
// A record's span lacks the time from its last packet to the next record's first.
func (p *piece) pause() int64 {
	packets := p.counts[0].Packets + p.counts[1].Packets
	if packets < 2 {
		return 0
	}
	return 2 * (p.stop - p.start) / int64(packets)
}

func (p *piece) spanned() time.Duration { return time.Duration(p.span) * time.Second }
