package congestion

import (
	"math"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/node/site/flow"
)

// finWait is flow.FINWait in seconds.
const finWait = uint32(flow.FINWait / time.Second)

// Add counts a delta of packets in the open second. Its Direction must be set, if it is known.
func (d *Detector) Add(delta *flow.Delta) {
	d.begin()
	d.readings.add(delta)
	timed := delta.HasRTT || delta.HasQUICRTT || delta.HasDelay
	if delta.Sent > 0 {
		d.tcpSlot = d.clock.slot
	}
	inbound := delta.Direction == flowkey.In
	var who *client
	var where *area
	if !inbound || timed || d.clients.find(keyOf(delta.Client.Addr())) != nil {
		who, where = d.meet(delta.Client.Addr(), delta, timed)
	}
	if who != nil && who.timed != 0 {
		d.hear(who, where, delta)
	}
	heard := who != nil && d.clock.holds(who.timed)
	if inbound {
		who, where = d.meet(delta.Server.Addr(), delta, false)
	}
	d.carry(who, where, burdenOf(delta, inbound), heard)
}

// AddLoad counts the traffic of a flow record, which shows no round trips, in the open second.
func (d *Detector) AddLoad(delta *flow.Delta) {
	d.begin()
	d.exportSlot = d.clock.slot
	subscriber, inbound := delta.Client.Addr(), delta.Direction == flowkey.In
	if inbound {
		subscriber = delta.Server.Addr()
	}
	who, where := d.meet(subscriber, delta, false)
	d.carry(who, where, burdenOf(delta, inbound), false)
}

// meet counts one end of a delta as present. It returns nil for a client that there
// is no room for, and for the area of a stranger if that is not known.
func (d *Detector) meet(addr netip.Addr, delta *flow.Delta, timed bool) (*client, *area) {
	c, key, name := &d.clock, keyOf(addr), d.namer.of(addr, delta)
	d.busy = c.slot
	who := d.clients.find(key)
	if who == nil {
		who = d.clients.admit(c, key, timed, delta.Up.Bytes+delta.Down.Bytes)
	}
	if who == nil {
		return nil, d.areas.find(name)
	}
	if timed {
		d.clients.time(c, who)
	}
	where := d.areas.at(who.area)
	if where == nil || where.name != name {
		where = d.move(who, where, name)
	}
	if who.seen != c.slot {
		d.visit(who, where)
	}
	return who, where
}

// move takes a client and its votes out of one area, which may be nil, and puts it in the one with this name.
func (d *Detector) move(who *client, from *area, name Area) *area {
	c, to := &d.clock, d.areas.find(name)
	if to == nil && (who.timed != 0 || d.strangerFounds(who, name)) {
		to = d.areas.found(c, name, who.seen != c.slot)
		from = d.areas.at(who.area) // it may have been the one to make room
	}
	if to == from {
		if to == nil {
			who.area = areaRef{}
		}
		return to
	}
	for i := range who.ballots {
		b := &who.ballots[i]
		if from != nil {
			from.polls[i].withdraw(c, b.area, b.slot)
		}
		b.area, b.samples = 0, 0
	}
	who.area = areaRef{}
	if from != nil {
		from.load.attend(c, who.seen, -1)
	}
	if to != nil {
		who.area = to.ref
		to.load.attend(c, who.seen, 1)
	}
	return to
}

// strangerFounds reports whether a client with no round trips may add an area. It must be one
// that utilisation can judge, and the client must have been seen before, with more than a few packets.
func (d *Detector) strangerFounds(who *client, name Area) bool {
	bytes := who.open[down] + who.open[up]
	return bytes >= 4*packetBytes && d.areas.hasRoom() && d.areas.capacity(name) != [ways]float64{}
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

// hear turns a delta's samples into its client's votes.
func (d *Detector) hear(who *client, where *area, delta *flow.Delta) {
	if delta.HasRTT {
		d.vote(who, where, RTT, milliseconds(delta.RTT), 1)
	}
	if delta.HasQUICRTT {
		d.vote(who, where, QUICRTT, milliseconds(delta.QUICRTT), 1)
	}
	if delta.HasDelay {
		d.vote(who, where, Delay, milliseconds(delta.Delay), 1)
	}
	if delta.Sent > 0 {
		d.vote(who, where, Retransmits, float64(delta.Resent)/float64(delta.Sent), delta.Sent)
	}
	if delta.Unanswered > 0 {
		d.vote(who, where, FINNoACK, 1, delta.Unanswered)
	}
	// A FIN is known to be unanswered only FINWait after it was sent, and to be answered at once.
	// When traffic rises or falls, that lag alone would move the ratio. So an answer waits just as long.
	if delta.Ended > delta.Unanswered {
		if who.answers == 0 {
			due := &d.answers[(d.clock.second+finWait)%(finWait+1)]
			*due = append(*due, answer{row: who.row})
		}
		who.answers += delta.Ended - delta.Unanswered
	}
}

// An answer is the FINs that one client answered in one second.
type answer struct{ row, count uint32 }

// countAnswers has the open second's answers wait, and counts those that have waited long enough.
func (d *Detector) countAnswers() {
	waiting := d.answers[(d.clock.second+finWait)%(finWait+1)]
	for i := range waiting {
		who := d.clients.at(waiting[i].row)
		waiting[i].count, who.answers = who.answers, 0
	}
	due := &d.answers[d.clock.second%(finWait+1)]
	for _, a := range *due {
		who := d.clients.at(a.row)
		d.vote(who, d.areas.at(who.area), FINNoACK, 0, a.count)
		d.busy = d.clock.slot
	}
	*due = (*due)[:0]
}

// vote adds samples with this mean to a client's ballot, and counts that anew in each of its polls.
func (d *Detector) vote(who *client, where *area, sign int, value float64, samples uint32) {
	c, b := &d.clock, &who.ballots[sign]
	latest := rules[sign].score(value)
	first := b.slot != c.slot || b.second != uint16(c.second)
	if b.slot != c.slot {
		b.samples = 0
	}
	total := uint64(b.samples) + uint64(samples)
	b.score += (float32(latest) - b.score) * float32(samples) / float32(total)

	// count casts the ballot in one poll, less an offset.
	count := func(j *judge, old vote, offset float64) vote {
		v := j.vote(float64(b.score) - offset)
		j.replace(c, old, b.slot, v)
		if first {
			j.fresh.add(j.baseline.Mean+float32(j.capped(latest-offset)), 1)
		}
		return v
	}
	var j judge
	d.siteJudge(&j, sign)
	b.site = count(&j, b.site, 0)
	if where != nil {
		d.areaJudge(&j, where, sign)
		b.area = count(&j, b.area, 0)
		j.recent.add(value, samples)
		d.areas.wake(c, where)
	}
	if where != nil && j.baseline.Votes >= quorum && where.name != Others {
		offset := j.usual
		d.settledJudge(&j, sign)
		b.settled = count(&j, b.settled, offset)
	} else {
		d.settled[sign].withdraw(c, b.settled, b.slot)
		b.settled = 0
	}
	b.slot, b.second, b.samples = c.slot, uint16(c.second), uint16(min(total, math.MaxUint16))
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
