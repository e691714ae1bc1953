package netflow

import (
	"fmt"
	"net/netip"

	"github.com/treeline-net/treeline/node/site/flow"
)

// A sharedFlow is what has been told of one direction of a flow.
// Invariant: counted covers each of told.
type sharedFlow struct {
	counted  flow.Counts
	told     [followed]flow.Counts
	from, to int64 // the counted packets passed within these
	stamp    uint32
	by       [followed]vantageID
	lead     vantageID // the last whose record counted
	sampled  bool
}

// A pair is what two vantages have in common.
type pair struct {
	flows                      int
	namedExact, namedEstimated bool
}

// match takes a sighting from the current vantage, and returns the part of it
// that has been counted already.
func (d *Decoder) match(s *sighting) (repeated flow.Counts) {
	o := &d.overlap
	f, known := o.flows.get(s.flow)
	if !known {
		f = sharedFlow{from: s.from, to: s.to, lead: o.id}
	}
	full := f.by[followed-1] != 0 // so one that joins may have been here before
	told, joined := f.sumOf(o.id)
	f.sampled = f.sampled || s.sampled
	switch {
	case !known:
	case f.endedBefore(s, joined && !full):
		*told = f.counted
	case f.beganAfter(s):
	default:
		owed := minus(f.counted, *told)
		repeated = minus(s.counts, minus(s.counts, owed))
	}
	if repeated != (flow.Counts{}) && !d.shares(&f, joined) {
		*told = f.counted
		repeated = flow.Counts{}
	}
	o.confirm(f.lead, repeated, d.now)
	*told = plus(*told, s.counts)
	if repeated != s.counts {
		f.counted = plus(f.counted, minus(s.counts, repeated))
		f.from, f.to = min(f.from, s.from), max(f.to, s.to)
		f.stamp = s.stamp
		f.lead = o.id
	}
	began := o.flows.turned
	crowded := o.flows.put(s.flow, f, d.now, overlapRetention)
	if crowded && d.now-began < exportLag && len(o.pairs) > 0 {
		o.crowdedUntil = d.now + int64(overlapRetention.keep)
		d.note(Note{
			Topic:  OfOverlap,
			Saw:    "exporters with flows in common send more flows than can be remembered for two minutes",
			Effect: "a flow that the second tells of late counts twice, so ranges reach down to what one of them tells",
			Change: "export each packet from one place only",
		})
	}
	return repeated
}

// sumOf returns what a vantage has told of the flow, and whether it is new to it.
func (f *sharedFlow) sumOf(id vantageID) (told *flow.Counts, joined bool) {
	for i, by := range f.by {
		if by == id || by == 0 {
			f.by[i] = id
			return &f.told[i], by == 0
		}
	}
	// It takes the place of one that is not in the lead.
	i := followed - 1
	if f.by[i] == f.lead {
		i--
	}
	f.by[i] = id
	f.told[i] = flow.Counts{}
	return &f.told[i], true
}

// endedBefore reports whether s began after all that has been counted.
func (f *sharedFlow) endedBefore(s *sighting, joined bool) bool {
	if f.beganWith(s) {
		return false
	}
	// A long record from a new vantage that begins just as the others left off
	// is of a flow that has moved there.
	if joined && s.timed && s.to-s.from > 4*timeSlack {
		return s.from > f.to-timeSlack
	}
	return s.from > f.to+timeSlack
}

func (f *sharedFlow) beganAfter(s *sighting) bool {
	return s.to < f.from-timeSlack && !f.beganWith(s)
}

// beganWith reports whether s gives the very start that the last counted record gave.
func (f *sharedFlow) beganWith(s *sighting) bool { return s.stamp != 0 && s.stamp == f.stamp }

// shares notes that the current vantage repeats the lead of a flow, and reports
// whether that is to be believed.
func (d *Decoder) shares(f *sharedFlow, joined bool) bool {
	o := &d.overlap
	o.overlapUntil = d.now + int64(overlapRetention.keep)
	other := f.lead
	for _, id := range f.by { // having led in bytes, a vantage may yet lag in packets
		if other == o.id && id != 0 {
			other = id
		}
	}
	key := [2]vantageID{min(other, o.id), max(other, o.id)}
	a, b := o.vantages[key[0]-1], o.vantages[key[1]-1]
	twoSides := a.address == b.address && a.format == b.format && a.egress != b.egress
	if !twoSides && d.oneMeter(a, b) {
		return false
	}
	if f.sampled || d.now < o.crowdedUntil {
		o.suspect(key, d.now)
	}
	if twoSides {
		d.noteOnce(bothSides)
		return true
	}
	p := o.pairs[key]
	if p == nil {
		if len(o.pairs) == maxPairs {
			return !f.sampled
		}
		p = &pair{}
		o.pairs[key] = p
	}
	if joined {
		p.flows++
	}
	switch {
	case f.sampled && !p.namedEstimated:
		p.namedEstimated = true
		d.note(Note{
			Topic:  OfOverlap,
			Saw:    sameFlows(a, b) + " from samples",
			Effect: "small flows count twice, so ranges reach down to what one of them tells",
			Change: "export each packet from one place only",
		})
	case !f.sampled && !p.namedExact:
		p.namedExact = true
		d.note(Note{Topic: OfOverlap, Saw: sameFlows(a, b), Effect: "each counts once, as the one that saw most of it"})
	}
	return !f.sampled || p.flows >= sampledProof
}

// oneMeter reports whether two vantages are only two ways by which the records of
// one meter have come.
func (d *Decoder) oneMeter(a, b vantage) bool {
	if a.domain != b.domain || a.format != b.format {
		return false
	}
	one, other := a.route(), b.route()
	if d.primaryOf(one) == d.primaryOf(other) {
		return true
	}
	if a.address != b.address {
		return false
	}
	// Two probes on one host differ only in their ports. So does a probe that has
	// restarted, or that spreads one sequence over several, but then the older
	// stream does not go on unbroken beside the younger.
	p, q := d.sequenceOf(one), d.sequenceOf(other)
	return p == nil || q == nil || max(p.began, q.began) >= elder(p, q).lastInOrder
}

func elder(p, q *sequence) *sequence {
	if q.began < p.began {
		return q
	}
	return p
}

func (v vantage) route() route {
	return route{netip.AddrPortFrom(v.address, v.port), v.domain, v.format}
}

func sameFlows(a, b vantage) string {
	if a.address != b.address {
		return fmt.Sprintf("%s and %s tell of the same flows", a.address, b.address)
	}
	if a.domain == b.domain && a.format == b.format {
		return fmt.Sprintf("two source ports of %s tell of the same flows", a.address)
	}
	name := func(v vantage) string { return fmt.Sprintf("%s, domain %d", v.format.names()[0], v.domain) }
	return fmt.Sprintf("%s (%s) and %[1]s (%[3]s) tell of the same flows", a.address, name(a), name(b))
}
