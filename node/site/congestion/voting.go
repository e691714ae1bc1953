package congestion

import (
	"math"
	"time"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/aggregate/summary/prefetch"
	"github.com/treeline-net/treeline/node/site/flow"
)

// finWait is flow.FINWait in seconds.
const finWait = uint32(flow.FINWait / time.Second)

// hear turns a delta's samples into its client's votes. It reports whether that has a round trip in the window.
func (d *Detector) hear(m meeting, delta *flow.Delta) bool {
	who, where := m.who, m.where
	if delta.Sent > 0 {
		d.tcpSlot = d.clock.slot
	}
	if who == nil || who.timed == 0 {
		return false
	}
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
	if delta.Unanswered > 0 && d.finsInStep() {
		d.vote(who, where, FINNoACK, 1, delta.Unanswered)
	}
	// A FIN is known to be unanswered only FINWait after it was sent, and to be answered at once.
	// When traffic rises or falls, that lag alone would move the ratio. So an answer waits just as long.
	if delta.Ended > delta.Unanswered {
		due := &d.answers[(d.clock.second+finWait)%(finWait+1)]
		if int(who.answer) >= len(*due) || (*due)[who.answer].row != m.row {
			who.answer = uint32(len(*due))
			*due = append(*due, answer{row: m.row})
		}
		(*due)[who.answer].count += delta.Ended - delta.Unanswered
	}
	return d.clock.holds(who.timed)
}

// finsInStep reports whether FINs may vote. A late feed brings the unanswered sooner than answers have waited.
func (d *Detector) finsInStep() bool { return d.clock.second >= d.finsFrom }

// An answer is the FINs that one client answered in one second.
type answer struct {
	row   summary.Place
	count uint32
}

// countAnswers counts those that have waited long enough.
func (d *Detector) countAnswers() {
	const ahead = 8 // rows that are asked for before their turn
	due := &d.answers[d.clock.second%(finWait+1)]
	if !d.finsInStep() {
		*due = (*due)[:0]
	}
	for i, a := range *due {
		coming := d.clients.At((*due)[min(i+ahead, len(*due)-1)].row)
		prefetch.Of(&coming.area)
		prefetch.Of(&coming.ballots[FINNoACK])
		who := d.clients.At(a.row)
		d.vote(who, d.areas.at(who.area), FINNoACK, 0, a.count)
		d.busy = d.clock.slot
	}
	*due = (*due)[:0]
}

// vote adds samples with this mean to a client's ballot, and counts that anew in each of its polls.
func (d *Detector) vote(who *client, where *area, sign int, value float64, samples uint32) {
	c, r, b := &d.clock, &rules[sign], &who.ballots[sign]
	latest := float32(r.score(value))
	first := b.samples == 0 || b.second != c.second
	if b.second < c.slotFrom {
		b.samples = 0
	}
	total := uint64(b.samples) + uint64(samples)
	b.score += (latest - b.score) * float32(samples) / float32(total)
	b.samples = uint16(min(total, math.MaxUint16))

	// count replaces the client's vote in one poll, where scores are less by an offset.
	count := func(p *poll, v *vote, usual, offset float32) {
		p.withdraw(c, *v, b.second)
		*v = p.voteOn(r, b.score-offset, usual)
		p.cast(c, *v)
		switch {
		case total == uint64(samples):
			p.fresh.add(v.score(), 1)
		case first:
			p.fresh.add(p.voteOn(r, latest-offset, usual).score(), 1)
		}
	}
	site, settled := &d.site.polls[sign], &d.settled[sign]
	count(site, &b.site, site.baseline.Mean, 0)
	var own baseline
	if where != nil {
		p := &where.polls[sign]
		own = p.baseline
		count(p, &b.area, own.Mean, 0)
		p.recent.add(value, samples)
		d.areas.wake(c, where)
	}
	if own.Votes >= quorum && where != d.areas.others {
		count(settled, &b.settled, site.baseline.Mean, own.Mean)
	} else {
		settled.withdraw(c, b.settled, b.second)
		b.settled = 0
	}
	b.second = c.second
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
