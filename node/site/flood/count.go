package flood

import (
	"net/netip"

	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/site/flow"
	"github.com/treeline-net/treeline/node/site/packet"
)

// Add counts a delta, which has been given its direction and its owners, in the open second.
func (d *Detector) Add(delta *flow.Delta, source Source) {
	up := half{
		Counts: delta.Up, marks: &delta.UpMarks, variance: &delta.UpVariance, source: source,
		from: delta.Client.Port(), to: delta.Server.Port(), first: delta.UpBegins || source == Record,
	}
	down := half{
		Counts: delta.Down, marks: &delta.DownMarks, variance: &delta.DownVariance, source: source,
		from: up.to, to: up.from, first: delta.DownBegins || source == Record,
	}
	client, server := delta.Client.Addr(), delta.Server.Addr()
	if up.Packets > 0 {
		c := classify(delta.Protocol, &up, &down, false)
		d.count(client, server, c, &up, lane{delta.Direction, delta.UpLeft})
		if delta.HasRTT || c == conversation && source != Played && up.marks.TCPFlags&uint8(packet.SYN) != 0 {
			d.crowds.add(d.levels.leaf(client), sessions, 1)
			d.crowds.add(d.levels.leaf(server), sessions, 1)
		}
	}
	if down.Packets > 0 {
		c := classify(delta.Protocol, &down, &up, true)
		d.count(server, client, c, &down, lane{delta.Direction.Reverse(), delta.DownLeft})
	}
}

func (d *Detector) count(sender, receiver netip.Addr, c class, h *half, in lane) {
	at, packets := d.levels.leaf(receiver), float64(h.Packets)
	if c == conversation {
		d.crowds.add(at, talk, float32(packets))
		return
	}
	e := entry{block: at, lane: in, load: load{flows: 1, variance: *h.variance}}
	e.amounts[floodkey.Packets], e.amounts[floodkey.Bytes] = packets, float64(h.Bytes)
	switch c {
	case opening:
		e.amounts[floodkey.SYNs], e.loose = packets, packets
	case loose:
		e.loose = packets
	case amplified:
		e.amplified = packets
	case streamed, served:
		e.streamed = packets
	}
	if c == streamed || c == request {
		d.crowds.add(d.levels.leaf(sender), sent, float32(packets))
	}
	inNetwork := at.is4() || at.hi>>48 != 0 // and not unknown
	if c != reply && inNetwork && !receiver.IsMulticast() && !d.settings.Exempts(receiver) {
		d.tally.add(&e, d.levels)
	}
}
