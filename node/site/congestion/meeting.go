package congestion

import (
	"net/netip"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// Add counts a delta of packets in the open second. Its Direction must be set, if it is known.
func (d *Detector) Add(delta *flow.Delta) {
	d.begin()
	d.readings.add(delta)
	d.enqueue(delta, false)
}

// AddLoad counts the traffic of a flow record, which shows no round trips, in the open second.
func (d *Detector) AddLoad(delta *flow.Delta) {
	d.begin()
	d.exportSlot = d.clock.slot
	d.enqueue(delta, true)
}

// Overdue says that the open second has a packet that passed so many seconds before it.
func (d *Detector) Overdue(seconds uint32) {
	d.begin()
	d.clock.overdue(seconds)
	if seconds > 1 {
		d.finsFrom = d.clock.second + finWait + 1
	}
}

// A batch is deltas that wait to be counted together, so that their clients' rows
// come from memory all at once.
type batch struct {
	size     int
	deltas   [summary.BatchSize]flow.Delta
	exported [summary.BatchSize]bool
	keys     [summary.BatchSize]summary.Key // of the subscribers
	texts    [summary.BatchSize][16]byte    // that the keys refer to
}

// subscriberOf is the end whose traffic a delta is: the served one if only one is, or else the client.
func subscriberOf(delta *flow.Delta) netip.Addr {
	if delta.Direction == flowkey.In {
		return delta.Server.Addr()
	}
	return delta.Client.Addr()
}

func (d *Detector) enqueue(delta *flow.Delta, exported bool) {
	b, i := &d.batch, d.batch.size
	b.deltas[i], b.exported[i], b.keys[i] = *delta, exported, keyOf(subscriberOf(delta), &b.texts[i])
	d.clients.Expect(b.keys[i])
	b.size++
	if b.size == summary.BatchSize {
		d.countBatch()
	}
}

func (d *Detector) countBatch() {
	b := &d.batch
	d.clients.Warm(b.keys[:b.size])
	for i := range b.size {
		d.count(&b.deltas[i], b.keys[i], b.exported[i])
	}
	b.size = 0
}

func (d *Detector) count(delta *flow.Delta, subscriber summary.Key, exported bool) {
	inbound, heard := delta.Direction == flowkey.In, false
	timed := !exported && (delta.HasRTT || delta.HasQUICRTT || delta.HasDelay)
	if inbound && !exported {
		// The signs are still of the client, but a flood's sources are not worth a row.
		key := keyOf(delta.Client.Addr(), &d.text)
		if _, known := d.clients.Find(key); known || timed {
			heard = d.hear(d.meet(key, delta.Client.Addr(), delta, timed), delta)
		}
	}
	m := d.meet(subscriber, subscriberOf(delta), delta, timed && !inbound)
	if !inbound && !exported {
		heard = d.hear(m, delta)
	}
	d.carry(m.who, m.where, burdenOf(delta, inbound), heard)
}

// A meeting is with one end of a delta.
type meeting struct {
	who   *client // nil if there is no room for it; good until the next meeting
	row   summary.Place
	where *area // nil for a stranger whose area is not known
}

// meet counts one end of a delta as present.
func (d *Detector) meet(key summary.Key, addr netip.Addr, delta *flow.Delta, timed bool) meeting {
	c := &d.clock
	d.busy = c.slot
	row, ok := d.clients.Find(key)
	if !ok {
		row, ok = d.clients.admit(c, key, timed, delta.Up.Bytes+delta.Down.Bytes)
	}
	if !ok {
		return meeting{where: d.areas.find(d.namer.of(addr, delta))}
	}
	who := d.clients.At(row)
	if timed {
		d.clients.time(c, who)
	}
	where := d.areas.at(who.area)
	if where == nil || !d.namer.plainlyIn(&where.name, addr, delta) {
		where = d.move(who, where, d.namer.of(addr, delta))
	}
	if who.seen != c.slot {
		d.visit(who, where)
	}
	return meeting{who, row, where}
}

// move puts a client in the area with this name. It takes its votes out of the old one, which may be nil.
func (d *Detector) move(who *client, from *area, name Area) *area {
	if from != nil && from.name == name {
		return from
	}
	c, to := &d.clock, d.areas.find(name)
	if to == nil && (who.timed != 0 || d.strangerFounds(who, name)) {
		to = d.areas.found(c, name, who.seen != c.slot)
		from = d.areas.at(who.area) // it may have been the one to make room
	}
	if to == from {
		if to == nil {
			who.area = 0
		}
		return to
	}
	for i := range who.ballots {
		b := &who.ballots[i]
		if from != nil {
			from.polls[i].withdraw(c, b.area, b.second)
		}
		b.area, b.samples = 0, 0
	}
	who.area = 0
	if from != nil {
		from.load.attend(c, who.seen, -1)
	}
	if to != nil {
		who.area = to.ref
		to.load.attend(c, who.seen, 1)
		d.areas.wake(c, to)
	}
	return to
}

// strangerFounds reports whether a client with no round trips may add an area. It must be one
// that utilisation can judge, and the client must have been seen before, with more than a few packets.
func (d *Detector) strangerFounds(who *client, name Area) bool {
	bytes := who.open[down] + who.open[up]
	return bytes >= 4*packetBytes && d.areas.hasRoom() && d.areas.capacity(name) != Capacity{}
}

// visit is a client's first delta in the open slot.
func (d *Detector) visit(who *client, where *area) {
	c := &d.clock
	d.site.load.attend(c, who.seen, -1)
	d.site.load.attend(c, c.slot, 1)
	if where != nil {
		where.load.attend(c, who.seen, -1)
		where.load.attend(c, c.slot, 1)
		where.visits++
		d.areas.wake(c, where)
	}
	who.last = [ways]float32{}
	if who.seen == c.slot-1 {
		who.last = who.open
	}
	who.open, who.seen = [ways]float32{}, c.slot
}

func (d *Detector) carry(who *client, where *area, b burden, heard bool) {
	var clientBytes [ways]float32
	if who != nil {
		who.open[down] += float32(b.bytes[down])
		who.open[up] += float32(b.bytes[up])
		clientBytes = who.open
	}
	d.site.load.carry(&b, clientBytes, heard)
	if where != nil {
		where.load.carry(&b, clientBytes, heard)
		d.areas.wake(&d.clock, where)
	}
}
