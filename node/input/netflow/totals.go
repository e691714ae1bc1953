package netflow

import (
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
)

const (
	// reorderWait is the longest that a datagram is taken to lag behind a later one.
	reorderWait = int64(30 * time.Second)
	// After a silence of longestTimeout, a flow that is known by its ends alone is a new one.
	longestTimeout = int64(flow.LongestTimeout)

	activeTimeout = 2 // in element 136: the one reason for an export after which a flow goes on
)

// A flow that has been forgotten counts whole again.
var flowRetention = retention{keep: 24 * time.Hour, most: 1 << 18}

// A flowKey is a hash of what tells one of an exporter's flows from the others.
type flowKey uint64

// A biflow is a flow's forward and reverse counts.
type biflow = [2]flow.Counts

func plusBoth(a, b biflow) biflow  { return biflow{plus(a[0], b[0]), plus(a[1], b[1])} }
func minusBoth(a, b biflow) biflow { return biflow{minus(a[0], b[0]), minus(a[1], b[1])} }
func coversBoth(a, b biflow) bool  { return covers(a[0], b[0]) && covers(a[1], b[1]) }

func (d *Decoder) flowKey(marks [4]uint64) flowKey {
	r := &d.record
	type key struct {
		src, dst netip.AddrPort
		marks    [4]uint64
		domain   uint32
		protocol uint8
	}
	return flowKey(d.from.salt ^ maphash.Comparable(seed, key{r.Src, r.Dst, marks, d.stream.domain, r.Protocol}))
}

// began returns a flow's start if each of its records gives the same, or else 0.
func (v *values) began(t *template) uint64 {
	if clocks[t.ranks[start]].backwards {
		return 0
	}
	return v.number[start]
}

// A total is the latest record of a flow whose counters run from its start.
type total struct {
	counts   biflow
	arrived  int64
	end      uint64 // as written, or 0
	sequence uint32 // of its datagram
	over     bool   // the exporter said that the flow has ended
}

// subtractEarlier turns the running totals of d.record into what it adds.
func (d *Decoder) subtractEarlier(t *template, v *values) {
	r, n := &d.record, &v.number
	began := v.began(t)
	key := d.flowKey([4]uint64{began, n[connection], n[ingress], n[direction]})
	next := total{
		counts: biflow{r.Forward, r.Reverse}, arrived: d.now, end: n[end], sequence: d.header.sequence,
		over: n[event] == teardown || n[endReason] != 0 && n[endReason] != activeTimeout,
	}
	last, known := d.totals.get(key)
	if known && began == 0 && (n[event] == created || d.now-last.arrived > longestTimeout) {
		known = false
	}
	if known {
		earlier := t.counters.running(last.counts)
		next.counts = t.counters.unwrap(earlier, next.counts, began != 0)
		grown := coversBoth(next.counts, earlier)
		switch {
		case !grown && next.precedes(&last, t) && (began != 0 || d.now-last.arrived < reorderWait):
			overtaken := t.counters.running(biflow{r.Forward, r.Reverse})
			r.Forward, r.Reverse = minus(r.Forward, overtaken[0]), minus(r.Reverse, overtaken[1])
			return
		case grown && (began != 0 || !last.over):
			r.Forward, r.Reverse = minus(next.counts[0], earlier[0]), minus(next.counts[1], earlier[1])
			r.Duration = min(r.Duration, time.Duration(max(d.now-last.arrived, 0)))
		default: // a new flow has the same ends, or the counters were reset
			next.counts = biflow{r.Forward, r.Reverse}
		}
	}
	d.totals.put(key, next, d.now, flowRetention)
}

// precedes reports whether a was exported before b, though it came later.
func (a *total) precedes(b *total, t *template) bool {
	c := &clocks[t.ranks[end]]
	if a.end != 0 && b.end != 0 && a.end != b.end && !c.backwards {
		return c.since(a.end, b.end) > 0
	}
	return int32(a.sequence-b.sequence) < 0
}

// running returns those of the counts that are totals.
func (c *counters) running(counts biflow) biflow {
	for i, n := range [...]*uint64{&counts[0].Bytes, &counts[0].Packets, &counts[1].Bytes, &counts[1].Packets} {
		if !c.totals[i] {
			*n = 0
		}
	}
	return counts
}

// unwrap restores the high bits of byte totals that have passed 2^32. A fall
// means that only if the flow is known to be the same, or has more packets.
func (c *counters) unwrap(earlier, now biflow, same bool) biflow {
	for i := range now {
		grown := uint32(now[i].Bytes - earlier[i].Bytes)
		goesOn := now[i].Packets > earlier[i].Packets || same && now[i].Packets == earlier[i].Packets
		if c.narrow && goesOn && now[i].Bytes < earlier[i].Bytes && grown < 1<<31 {
			now[i].Bytes = earlier[i].Bytes + uint64(grown)
		}
	}
	return now
}
