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

// A tally follows one connection through a Cisco firewall's events (NSEL). Each
// update has the traffic since the last. The teardown has, in the same elements,
// the traffic since the start, so it adds only what no update told of: all of it
// if the firewall sends no updates, and the part of any that were lost.
type tally struct {
	// While the connection is open, counts is the sum of its updates. Afterwards
	// it is what the teardown added, which an overtaken update may yet repeat.
	counts  both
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
	key, told := d.flowKey(marks), both{r.Forward, r.Reverse}
	last, known := d.connections.get(key)
	open, next := known && !last.closed, tally{arrived: d.now}
	if open {
		r.Duration = min(r.Duration, time.Duration(max(d.now-last.arrived, 0)))
	}
	switch {
	case n[event] == teardown:
		lived := v.lifetime(t)
		if open && lived > time.Duration(d.now-d.from.since)+longAgo {
			told = both{}
		} else if open {
			told = t.counters.beyond(last.counts, told)
		}
		next.counts, next.closed = told, true
		if told != (both{}) {
			r.Duration = max(r.Duration, lived)
		}
	case n[event] == created && !identified: // a new connection has the same ends
		next.counts = told
	case last.closed && d.now-last.arrived < reorderWait && coversBoth(last.counts, told):
		next = last
		next.counts = both{minus(last.counts[0], told[0]), minus(last.counts[1], told[1])}
		told = both{}
	case last.closed: // the ends, or the ID, are in use again
		next.counts = told
	default:
		next.counts = both{plus(last.counts[0], told[0]), plus(last.counts[1], told[1])}
	}
	r.Forward, r.Reverse = told[0], told[1]
	d.connections.put(key, next, d.now, flowRetention)
}

// followDeltas is for firewalls that count in elements 1 and 2. Those are deltas
// to the end, as in Palo Alto's, unless a teardown has the very sum of several
// updates. One alone proves nothing, as a steady flow's last delta may equal it.
func (d *Decoder) followDeltas(v *values) {
	r, n := &d.record, &v.number
	key, told := d.flowKey([4]uint64{n[connection], n[ingress], n[direction]}), both{r.Forward, r.Reverse}
	last, known := d.connections.get(key)
	switch {
	case n[event] == update:
		sum := both{plus(last.counts[0], told[0]), plus(last.counts[1], told[1])}
		d.connections.put(key, tally{counts: sum, several: last.counts != both{}}, d.now, flowRetention)
	case known:
		if last.several && told == last.counts {
			r.Forward, r.Reverse = flow.Counts{}, flow.Counts{}
		}
		d.connections.put(key, tally{}, d.now, flowRetention)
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
func (c *counters) beyond(sum, final both) both {
	whole := c.unwrap(sum, final, true)
	if !coversBoth(whole, sum) {
		return final
	}
	return both{minus(whole[0], sum[0]), minus(whole[1], sum[1])}
}

func coversBoth(a, b both) bool { return covers(a[0], b[0]) && covers(a[1], b[1]) }
