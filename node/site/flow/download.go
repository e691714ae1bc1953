package flow

import "time"

const (
	defaultReordering = 3 * time.Millisecond   // without a handshake to go by
	maxReordering     = 100 * time.Millisecond // half of the shortest usual retransmission timeout

	// maxHoles is how many holes a session remembers. A segment for a forgotten
	// hole counts as resent, as it would in any case once the hole is old, so
	// only the newest matter.
	maxHoles = 4
	// maxBehind is beyond any real window. A segment that far back belongs to a
	// session whose SYN was missed, and is no retransmission.
	maxBehind = 1 << 27
)

// A download follows the sequence numbers that the server has sent.
type download struct {
	next         uint32 // after the highest seen, once started
	acked        uint32 // the client's latest acknowledgement, once acknowledged
	started      bool
	acknowledged bool
	closed       bool           // the client's window, as of acked
	holes        [maxHoles]hole // newest first
}

// A hole is numbers that were skipped, from start to before end.
type hole struct {
	start, end uint32
	since      uint32 // microseconds, wrapping
}

// acknowledge takes the client's ACK, and whether its window is closed.
func (d *download) acknowledge(ack uint32, closed bool) {
	switch {
	case d.closed && d.acked == d.next && before(d.next, ack): // the client took a probe's bytes after all
		d.next = ack
	case closed && ack == d.next-1: // it refused a probe that passed before its window was known to be closed
		d.next = ack
	}
	d.acked, d.acknowledged, d.closed = ack, true, closed
}

// isProbe recognises a segment that is sent to draw an ACK, and not to deliver data. Its numbers
// do not count as sent, so neither the next probe nor the data that follows is a retransmission.
func (d *download) isProbe(seq, payload uint32) bool {
	if d.closed && seq == d.acked && d.started {
		return payload == 1 || seq == d.next // some stacks probe with a whole new segment
	}
	if payload != 1 || !d.started {
		return false
	}
	// A keep-alive repeats a byte that the client has. If it is known to lack it, that is a retransmission.
	if d.acknowledged {
		return seq+1 == d.acked || seq+1 == d.next && seq != d.acked
	}
	return seq+1 == d.next
}

// extend is add for the usual case, the very next numbers. It reports whether it applied.
func (d *download) extend(start, end uint32) bool {
	if start != d.next || !d.started {
		return false
	}
	d.next = end
	return true
}

// add notes the numbers from start to before end, and reports whether they are
// a retransmission: some were seen before, or they fill a hole too late.
func (d *download) add(start, end uint32, now int64, reordering time.Duration) bool {
	if d.extend(start, end) {
		return false
	}
	stamp := microseconds(now)
	switch {
	case !d.started || before(start, d.next-maxBehind) && before(start, d.next):
		d.holes = [maxHoles]hole{{start - maxBehind, start, stamp}}
		d.next, d.started = end, true
		return false
	case before(d.next, start):
		d.insert(0, hole{d.next, start, stamp})
		d.next = end
		return false
	case start+1 == d.next && before(d.next, end) && !d.acknowledged:
		// With the client unseen, one byte of overlap is all that shows of a closed window.
		d.next = end
		return false
	case before(d.next, end):
		d.next = end
	}
	resent := true
	for i := len(d.holes) - 1; i >= 0; i-- {
		h := d.holes[i]
		if h.start == h.end || !before(start, h.end) || !before(h.start, end) {
			continue
		}
		if !before(start, h.start) && !before(h.end, end) {
			resent = time.Duration(int32(stamp-h.since))*time.Microsecond > reordering
		}
		d.fill(i, start, end)
	}
	return resent
}

// fill takes the numbers from start to before end out of hole i, which they overlap.
func (d *download) fill(i int, start, end uint32) {
	h := d.holes[i]
	copy(d.holes[i:], d.holes[i+1:])
	d.holes[maxHoles-1] = hole{}
	if before(h.start, start) {
		d.insert(i, hole{h.start, start, h.since})
	}
	if before(end, h.end) {
		d.insert(i, hole{end, h.end, h.since})
	}
}

func (d *download) insert(i int, h hole) {
	copy(d.holes[i+1:], d.holes[i:])
	d.holes[i] = h
}
