package netflow

import (
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
)

// A firewall's events, in element 233. The others are denial and alert.
const (
	created  = 1
	teardown = 2
	update   = 5
)

// A connection that began longAgo before its firewall was first heard has had
// updates that went unheard. Its teardown would bring days of traffic into one tick.
const longAgo = 5 * time.Minute

// A connectionState follows one connection through a Cisco firewall's events (NSEL). Each
// update has the traffic since the last. The teardown has, in the same elements,
// the traffic since the start, so it adds only what no update told of: all of it
// if the firewall sends no updates, and the part of any that were lost.
type connectionState struct {
	// While the connection is open, counts is the sum of its updates. Afterwards
	// it is what the teardown added, which an overtaken update may yet repeat.
	counts  biflow
	closed  bool
	several bool // more than one update is in counts
	arrived int64
}

// followConnection leaves in d.record what no earlier event of its connection told of.
func (d *Decoder) followConnection(t *template, v *values) {
	r, n := &d.record, &v.number
	marks := [4]uint64{n[connection]}
	if n[connection] == 0 {
		marks[1] = v.began(t)
	}
	identified := marks != [4]uint64{}
	if r.Unsized && (identified || n[event] != created) {
		return
	}
	key := d.flowKey(marks)
	told := biflow{r.Forward, r.Reverse}
	last, known := d.connections.get(key)
	open := known && !last.closed
	next := connectionState{arrived: d.now}
	if open {
		r.Duration = min(r.Duration, time.Duration(max(d.now-last.arrived, 0)))
	}
	switch {
	case n[event] == teardown:
		lived := v.lifetime(t)
		if open && lived > time.Duration(d.now-d.from.since)+longAgo {
			told = biflow{}
		} else if open {
			told = t.counters.beyond(last.counts, told)
		}
		next.counts = told
		next.closed = true
		if told != (biflow{}) {
			r.Duration = max(r.Duration, lived)
		}
	case n[event] == created && !identified: // a new connection has the same ends
		next.counts = told
	case last.closed && d.now-last.arrived < reorderWait && coversBoth(last.counts, told):
		next = last
		next.counts = minusBoth(last.counts, told)
		told = biflow{}
	case last.closed: // the ends, or the ID, are in use again
		next.counts = told
	default:
		next.counts = plusBoth(last.counts, told)
	}
	r.Forward, r.Reverse = told[0], told[1]
	d.connections.put(key, next, d.now, flowRetention)
}

// followDeltas is for firewalls that count in elements 1 and 2. Those are deltas
// to the end, as in Palo Alto's, unless a teardown has the very sum of several
// updates. One alone proves nothing, as a steady flow's last delta may equal it.
func (d *Decoder) followDeltas(v *values) {
	r, n := &d.record, &v.number
	key := d.flowKey([4]uint64{n[connection], n[ingress], n[direction]})
	told := biflow{r.Forward, r.Reverse}
	last, known := d.connections.get(key)
	switch {
	case n[event] == update:
		sum := plusBoth(last.counts, told)
		d.connections.put(key, connectionState{counts: sum, several: last.counts != biflow{}}, d.now, flowRetention)
	case known:
		if last.several && told == last.counts {
			r.Forward, r.Reverse = flow.Counts{}, flow.Counts{}
		}
		d.connections.put(key, connectionState{}, d.now, flowRetention)
	}
}

// lifetime is how old a connection is at its event, or 0.
func (v *values) lifetime(t *template) time.Duration {
	if &clocks[t.ranks[start]] != milliseconds {
		return 0
	}
	return milliseconds.between(v.number[start], v.number[eventTime])
}

// beyond returns what a teardown adds to the sum of the updates. One that has
// less cannot be their sum, and so is a last delta, or another connection's.
func (c *counters) beyond(sum, final biflow) biflow {
	whole := c.unwrap(sum, final, true)
	if !coversBoth(whole, sum) {
		return final
	}
	return minusBoth(whole, sum)
}
