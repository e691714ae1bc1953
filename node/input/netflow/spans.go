package netflow

import (
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
)

// A flow that has been forgotten spans the time since its start again.
var spanRetention = retention{keep: flow.LongestTimeout, most: 1 << 20}

// when is what a record says of the time in which the traffic that it adds has passed.
type when struct {
	arrived    int64
	origin     uint64 // stands for its exporter and domain
	connection uint64 // its ID, or 0
	ingress    uint32
	start, end uint32        // stamps, or 0
	whole      bool          // its counters are of all the time since its start
	teardown   bool          // of a firewall, which adds what unheard updates told of
	coarse     bool          // its age is held against a header that has whole seconds
	age        time.Duration // as Record's, or by its exporter's boot
	aged       bool          // that is known
	continues  bool          // its Duration is the time since its flow's last record
}

// spanned is the last record of a flow, as far as the next needs it.
type spanned struct {
	end  uint32 // a stamp
	size uint32 // in kilobytes
}

// readWhen completes d.record.when.
//
// It gives times to a firewall's event that states no end. Its traffic passed up to
// the event, from the connection's start unless an earlier event is known.
func (d *Decoder) readWhen(t *template, v *values) {
	r, n := &d.record, &v.number
	r.when.connection, r.when.ingress = n[connection], uint32(n[ingress])
	r.when.teardown = t.counters.events && n[event] == teardown
	r.when.whole = r.when.teardown || t.counters.totals != [4]bool{}
	d.noteBoot(t, v)
	d.ageByBoot(t)
	ofConnection := n[event] == created || n[event] == update || n[event] == teardown
	if r.when.end != 0 || n[eventTime] == 0 || !ofConnection {
		return
	}
	r.when.start, r.when.end = uint32(v.began(t)), uint32(n[eventTime])
	r.Duration = max(r.Duration, v.lifetime(t))
}

// followSpan cuts a record's Duration down to the time since its flow's last record, if both
// give the same start. Running totals and firewalls' events do, and so do some routers' deltas.
func (d *Decoder) followSpan(r *Record) {
	w := &r.when
	w.arrived, w.origin = d.now, d.from.salt+uint64(d.stream.domain)
	if w.end == 0 || r.Duration < flow.ShortSpan && !r.running {
		return
	}
	key := d.flowKey([4]uint64{uint64(w.start), w.connection, uint64(w.ingress), uint64(r.side)})
	next := spanned{end: w.end, size: uint32(min((r.Forward.Bytes+r.Reverse.Bytes)>>10, 1<<32-1))}
	last, known := d.spans.get(key)
	since := time.Duration(int32(next.end-last.end)) * time.Millisecond
	if known && since < 0 { // it has been overtaken
		return
	}
	d.spans.put(key, next, d.now, spanRetention)
	if !known {
		d.from.updates.first(r)
		return
	}
	// Two records of about the same time and size are of packets that passed side by side,
	// as in two classes of service.
	if !r.running && since < flow.ShortSpan && next.size >= last.size/2 {
		return
	}
	u := &d.from.updates
	u.interval = max(u.interval, since)
	unheard := r.Duration - time.Duration(d.now-d.from.since) - u.interval
	r.Duration, w.continues = since, true
	if w.teardown && unheard > max(u.interval/2, time.Duration(timeSlack)) {
		r.Duration += unheard
		w.end = 0 // so that it follows the updates, and is not played beside them
	}
}

// updates is what is known of an exporter whose deltas give the start of the whole flow.
// The first that is heard of an old flow has the traffic of one interval, but does not say so.
type updates struct {
	interval time.Duration // the longest between two records of a flow
	oldest   time.Duration // the longest span of a flow's first delta
	foreseen time.Duration // the most that one can span, if an earlier reading has shown that
}

func (u *updates) first(r *Record) {
	if r.when.whole {
		return
	}
	u.oldest = max(u.oldest, r.Duration)
	if u.foreseen > 0 {
		r.Duration = min(r.Duration, u.foreseen)
	}
}

// hindsight is for reading the same records again. It is zero if that would change nothing.
func (u *updates) hindsight() updates {
	most := max(u.interval, time.Minute) // a short capture may hold no whole interval
	if u.interval == 0 || u.oldest <= most {
		return updates{}
	}
	return updates{foreseen: most}
}

// setWhen tells to of the record's times, and of what tells its flow from others.
func (r *Record) setWhen(to *flow.Record) {
	w, age := &r.when, r.when.age
	if w.aged && w.coarse { // the header's time lacks this much, if the clocks agree
		age += time.Duration(w.arrived) % time.Second
	}
	to.Arrived, to.Age, to.Duration = w.arrived, max(age, 0), r.Duration
	to.Stamp, to.Continues = w.end, w.continues
	to.Origin, to.Reversed = w.origin, flow.IsServer(r.Src.Port(), r.Dst.Port())
}
