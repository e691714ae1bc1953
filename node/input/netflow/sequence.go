package netflow

import (
	"slices"
	"time"
)

const (
	// maxStreams is the most of one exporter whose numbers are followed. Past it, all start again.
	maxStreams = 256
	// maxGaps is the most of one stream that a late datagram can still fill.
	maxGaps = 64
	// maxStep is the most numbers that a stream can take up in a second. A longer step is a restart.
	maxStep = 1 << 20
	// maxEarlier is how far before the first number that was heard one can be late, not a restart.
	maxEarlier = 1 << 10

	// gapWait is how long a gap stays open before it counts as lost, and
	// lateLimit how long a datagram can still take it back.
	gapWait   = int64(time.Second)
	lateLimit = int64(time.Minute)

	// leastRecord bounds, in bytes, how many records fit in what cannot be decoded.
	leastRecord = 8
	leastFlow   = 24 // bytes in a record of ends and counters
)

// A position is where a datagram stands in its stream.
type position struct {
	number uint32
	// clock is the header's time in milliseconds: of day or, in sFlow, since the agent's start.
	clock            uint32
	records, options uint32 // those decoded; records includes options
	undecoded        uint32 // the most records that the rest can hold
}

// A numbering is a way of counting. IPFIX and NetFlow v5 prescribe the first, and
// exporters use all of them.
type numbering uint8

const (
	recordsBefore numbering = iota
	flowsBefore             // without option records
	recordsSoFar            // with the datagram's own
	flowsSoFar
	datagrams
	numberings
)

// A span is the numbers from start up to end, which may have wrapped.
type span struct{ start, end uint32 }

func (s span) size() uint32 { return s.end - s.start }

// ahead is how far a is after b, or below 0 if it is before.
func ahead(a, b uint32) int64 { return int64(int32(a - b)) }

// span is the most numbers that the datagram takes up.
func (p position) span(by numbering) span {
	size := p.records + p.undecoded
	if by == flowsBefore || by == flowsSoFar {
		size -= p.options
	}
	switch by {
	case datagrams:
		return span{p.number, p.number + 1}
	case recordsSoFar, flowsSoFar:
		return span{p.number - size, p.number}
	}
	return span{p.number, p.number + size}
}

// A gap is numbers that were skipped.
type gap struct {
	span
	opened  int64
	state   gapState
	bounded bool // a Doubt has allowed for it
}

type gapState uint8

const (
	open    gapState = iota
	lost             // it has been counted
	earlier          // it lies before the first datagram, and is no loss
)

// A sequence follows the numbers of one stream.
type sequence struct {
	from *exporter
	top  position // the datagram that is furthest on
	// aside is the last datagram that fitted nowhere. If the next follows it, the
	// exporter has restarted, or two count under one name.
	aside        position
	hasAside     bool
	began, heard int64
	lastInOrder  int64 // when a datagram last followed with no gap, after another stream's
	gaps         []gap

	by         numbering
	fixed      bool // its numbering is beyond doubt
	ownNumbers bool // it has gone on in order across a datagram from another port
	votes      [numberings]uint8

	merged          bool   // relays pass it on too
	skips, restarts uint32 // so far
	moved           bool   // its number or clock has changed
	unmoved         int    // datagrams with records that came before that

	history     history
	owed        uint64 // numbers in gaps that are gone, for which no Doubt has allowed yet
	afterOutage bool   // some gap since the last Doubt followed a long silence
	excused     int64  // until when a Doubt has allowed for its silence
	makesUp     bool   // its samples are numbered, and stand in for those that are lost
	misnumbered bool   // some of them have shown that they are not
}

// frozen reports whether the stream's headers are all alike, so that two
// datagrams can be equal without one being a copy.
func (q *sequence) frozen() bool { return q != nil && !q.moved && q.unmoved > 1 }

// trackSequence puts the datagram at hand in its stream, and reports whether a later
// one had passed it.
func (d *Decoder) trackSequence() (q *sequence, late bool) {
	q, p := d.from.sequences[d.stream], d.position
	latest := d.from.latest
	d.from.latest = d.stream
	if q == nil {
		return d.beginSequence(), false
	}
	q.moved = q.moved || p.number != q.top.number || p.clock != q.top.clock
	before := q.top
	if latest != d.stream && !q.ownNumbers {
		before = d.predecessor(q)
	}
	if d.vote(q, before) {
		q.gaps = slices.DeleteFunc(q.gaps, func(g gap) bool { return g.state == open }) // they were misread
	}
	skipped, step := q.skipped(q.top, p), ahead(p.number, q.top.number)
	credible := maxStep * max(1, (d.now-q.heard)/int64(time.Second))
	aged := ahead(q.top.clock, p.clock) // by how much the datagram is older
	if pause := d.now - q.heard; skipped <= 0 {
		q.history.newer.pause = max(q.history.newer.pause, pause)
	} else if pause >= outage {
		q.afterOutage = true
	}
	q.heard = d.now
	switch {
	case step == 0 && p.span(q.by).size() == 0: // templates that the records of their number have overtaken
	case step >= 0 && skipped <= 0: // the next in order
		q.ownNumbers = q.ownNumbers || step > 0 && d.stream.isSibling(latest)
		q.top = p
	case step < 0 && aged >= 0 && aged <= lateLimit/1e6 && d.fill(q):
		return q, true
	case q.hasAside && p.number != q.aside.number && q.skipped(q.aside, p) == 0: // it follows the one set aside
		q.restart(p)
	case step >= 0 && skipped <= credible && (skipped <= maxStep || p.number > maxStep): // some are missing
		d.skip(q, before)
		q.top = p
	case step >= 0, aged < 0, aged > lateLimit/1e6: // too far on, or back with a clock that no late one has
		q.restart(p)
	case q.hasAside && ahead(p.number, q.aside.number) > 0 && q.skipped(q.aside, p) <= maxStep:
		// The one set aside began a restart, and some are missing since.
		before = q.aside
		q.restart(p)
		d.skip(q, before)
	default:
		q.aside, q.hasAside = p, true
	}
	return q, false
}

func (d *Decoder) beginSequence() *sequence {
	if len(d.from.sequences) == maxStreams {
		clear(d.from.sequences)
	}
	q := &sequence{from: d.from, top: d.position, began: d.now, heard: d.now}
	if d.stream.format == netflow9 || d.stream.format == sflow5 {
		q.by, q.fixed = datagrams, d.stream.format == sflow5
	}
	d.vote(q, position{}) // an exporter that has just started shows how it counts
	start := d.position.span(q.by).start
	q.gaps = []gap{{span: span{start - maxEarlier, start}, opened: d.now, state: earlier}}
	d.from.sequences[d.stream] = q
	return q
}

// predecessor is the last datagram before the one at hand. That may be another port's,
// since some exporters spread one sequence over several.
func (d *Decoder) predecessor(q *sequence) position {
	before := q.top
	for s, other := range d.from.sequences {
		between := ahead(other.top.number, before.number) > 0 && ahead(d.position.number, other.top.number) > 0
		if between && d.stream.isSibling(s) {
			before = other.top
		}
	}
	return before
}

// skipped is how many numbers lie between two datagrams.
func (q *sequence) skipped(before, after position) int64 {
	return ahead(after.span(q.by).start, before.span(q.by).end)
}

func (q *sequence) restart(at position) {
	q.aside, q.hasAside = q.top, true
	q.top = at
	for i := range q.gaps {
		if q.gaps[i].state == lost {
			q.owe(&q.gaps[i])
		}
	}
	q.gaps = slices.DeleteFunc(q.gaps, func(g gap) bool { return g.state != open })
	q.restarts++
}

// vote scores the numberings by whether the datagram at hand follows another with
// no gap. It reports whether that has changed the stream's numbering.
func (d *Decoder) vote(q *sequence, before position) (changed bool) {
	const most, fewLost = 8, 3
	lead := uint8(2)
	// The loss of a datagram or two can pass for a count of records by chance.
	if q.by == datagrams && d.stream.format == netflow9 && q.skipped(before, d.position) <= fewLost {
		lead = 4
	}
	if q.fixed || before.undecoded+d.position.undecoded > 0 {
		return false
	}
	var fits [numberings]bool
	for by := range numberings {
		fits[by] = d.position.span(by).start == before.span(by).end
	}
	if !slices.Contains(fits[:], true) {
		return false
	}
	// No count of records steps by one between two datagrams that each have several.
	several := min(before.records-before.options, d.position.records-d.position.options) > 1
	if q.by == datagrams && d.stream.format == netflow9 && fits[datagrams] && several {
		q.fixed = true
		return false
	}
	for by, fit := range fits {
		if fit {
			q.votes[by] = min(q.votes[by]+1, most)
		} else {
			q.votes[by] = max(q.votes[by], 1) - 1
		}
	}
	best := slices.Max(q.votes[:])
	if best < q.votes[q.by]+lead {
		return false
	}
	q.by = numbering(slices.Index(q.votes[:], best))
	return true
}

// skip opens the gap, if any, between an earlier datagram and the one at hand.
func (d *Decoder) skip(q *sequence, before position) {
	if q.skipped(before, d.position) <= 0 {
		return
	}
	q.skips++
	numbers := span{before.span(q.by).end, d.position.span(q.by).start}
	q.gaps = append(q.gaps, gap{span: numbers, opened: d.now, state: open})
	d.unsettled[q] = true
	d.trim(q)
}

// fill takes the datagram at hand out of the gap that it lies in, if there is one.
func (d *Decoder) fill(q *sequence) bool {
	came := d.position.span(q.by)
	for i, g := range q.gaps {
		from, to := ahead(came.start, g.start), ahead(came.end, g.start)
		if d.now-g.opened > lateLimit && g.state != open || to < 0 || from >= int64(g.size()) || to == 0 && from < 0 {
			continue
		}
		from, to = max(from, 0), min(to, int64(g.size()))
		if g.state == lost {
			d.counts.Overdue += uint64(to - from)
		}
		below, above := g, g
		below.end, above.start = g.start+uint32(from), g.start+uint32(to)
		q.gaps = slices.Replace(q.gaps, i, i+1, below, above)
		q.gaps = slices.DeleteFunc(q.gaps, func(g gap) bool { return g.size() == 0 })
		d.trim(q)
		return true
	}
	return came.size() == 0 // templates alone take up no number
}

func (d *Decoder) trim(q *sequence) {
	if len(q.gaps) > maxGaps {
		d.countLost(q, &q.gaps[0])
		q.owe(&q.gaps[0])
		q.gaps = slices.Delete(q.gaps, 0, 1)
	}
}

func (d *Decoder) countLost(q *sequence, g *gap) {
	if g.state == open {
		g.state = lost
		q.from.counts.Missed += uint64(g.size())
		d.stats.Missed += uint64(g.size())
	}
}

// Settle counts as lost the skipped numbers that have had their time to come. It
// is for the end of each second and, with math.MaxInt64, for the end of the input.
func (d *Decoder) Settle(now int64) {
	d.settled = now
	for q := range d.unsettled {
		waiting := false
		for i := range q.gaps {
			if g := &q.gaps[i]; now-g.opened > gapWait {
				d.countLost(q, g)
			} else if g.state == open {
				waiting = true
			}
		}
		if !waiting {
			delete(d.unsettled, q)
		}
	}
}
