package netflow

import (
	"slices"
	"time"
)

// Datagrams pass each other on their way. A record is read with the template and
// the rate that were sent before it, in whichever order they arrive.
const (
	// maxHeld is the most sets, of all exporters, that wait for a template. Past it the oldest gives way.
	maxHeld = 64
	// A template that was overtaken comes within heldWait, and is at most maxOvertaken numbers behind.
	heldWait     = int64(5 * time.Second)
	maxOvertaken = 64
)

// A heldSet came before its template.
type heldSet struct {
	from    *exporter // nil once it has been read
	key     templateKey
	header  header
	arrived int64
	data    []byte
	ready   bool // its template has come
}

// held is a ring.
type held struct {
	sets  [maxHeld]heldSet
	next  int
	until int64 // when the last stops waiting
}

func (d *Decoder) hold(id uint16, set []byte) {
	h := &d.held
	slot := &h.sets[h.next]
	*slot = heldSet{from: d.from, key: templateKey{d.stream, id}, header: d.header, arrived: d.now, data: slot.data[:0]}
	slot.data = append(slot.data, set...)
	h.next = (h.next + 1) % maxHeld
	h.until = d.now + heldWait
}

// release readies the sets that have overtaken the template at hand. Those that
// were sent before it stay unread, as they may have had another layout.
func (d *Decoder) release(id uint16) {
	if d.now > d.held.until {
		return
	}
	for i := range d.held.sets {
		set := &d.held.sets[i]
		if set.from != d.from || set.key != (templateKey{d.stream, id}) || d.now-set.arrived > heldWait {
			continue
		}
		lead := ahead(set.header.sequence, d.header.sequence)
		set.ready = set.ready || lead >= 0 && lead <= maxOvertaken && set.header.seconds >= d.header.seconds
	}
}

// readHeld reads the sets that the datagram at hand has readied, oldest first.
func (d *Decoder) readHeld() {
	if d.now > d.held.until {
		return
	}
	for i := range maxHeld {
		set := &d.held.sets[(d.held.next+i)%maxHeld]
		if !set.ready {
			continue
		}
		set.from, set.ready = nil, false
		t := d.from.templates[set.key]
		if t == nil {
			continue
		}
		d.header = set.header
		d.late = false
		d.counts.RecoveredSets++
		if !d.readRecords(set.key.id, t, set.data) {
			d.counts.Malformed++
		}
	}
}

// awaits reports whether a datagram is one that later ones have overtaken.
func (q *sequence) awaits(p position) bool {
	aged := ahead(q.top.clock, p.clock)
	return aged >= 0 && aged <= lateLimit/1e6 && slices.ContainsFunc(q.gaps, func(g gap) bool {
		return g.state != earlier && p.number-g.start < g.size()
	})
}

// A rateChange is an exporter's latest change of a rate.
type rateChange struct {
	stream   stream
	number   uint32 // of the datagram that told of it
	from, to rating
}

// sentBefore reports whether the datagram at hand has been overtaken by another.
func (d *Decoder) sentBefore(other stream, number uint32) bool {
	return d.late && d.stream == other && ahead(d.header.sequence, number) < 0
}

// asSent takes back a change of rate that has overtaken the record at hand.
func (d *Decoder) asSent(current rating) rating {
	if c := &d.from.sampling.changed; d.sentBefore(c.stream, c.number) && current == c.to {
		return c.from
	}
	return current
}
