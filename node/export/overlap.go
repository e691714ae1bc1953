package export

import (
	"fmt"
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/flow"
)

// Two probes on one tap, two routers on one path, or a router's two sides tell of
// the same packets, in records that each cuts at its own times. So each direction
// of a flow keeps a sum for every vantage that tells of it, and counts as the
// greatest of those sums: a record adds only what takes its vantage past the lead.
// A record from before or after all that was counted is of other packets, as when
// a flow has moved to another router, and counts whole.
//
// While a site has one vantage, its records are only written down in a ring, in
// case a second appears.
const (
	maxVantages = 1 << 14 // past it, all are forgotten
	maxPairs    = 1 << 14 // of vantages with flows in common; past it, samples of a new pair add up
	maxJournal  = 1 << 15 // records that a lone vantage keeps
	// followed is how many vantages of one flow have their own sum. Any more can
	// only repeat what those have told.
	followed = 3

	// timeSlack is how far off the times of two records may be. Headers give whole seconds.
	timeSlack = int64(2 * time.Second)
	// exportLag is how long before its arrival a record with no times may have begun.
	exportLag = int64(2 * time.Minute)
	// sampledProof is how many flows two vantages must share before their samples
	// are matched. One estimate set against another loses some accuracy, which a
	// few flows that changed routers do not justify.
	sampledProof = 8
)

var overlapRetention = retention{keep: 5 * time.Minute, most: 400_000}

// A vantage is a place from which traffic is seen.
type vantage struct {
	address netip.Addr
	domain  uint32
	format  format
	egress  bool
}

// A vantageID is a place in overlap.vantages, plus one.
type vantageID uint16

// A sighting is one direction of a record, scaled, on the collector's clock.
type sighting struct {
	flow     uint64
	counts   flow.Counts
	from, to int64 // its packets passed within these
	stamp    uint32
	timed    bool
	sampled  bool
}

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

type overlap struct {
	vantages []vantage
	ids      map[vantage]vantageID
	pairs    map[[2]vantageID]*pair

	current     vantage // that of the latest record
	id          vantageID
	sharedUntil int64 // a second vantage has been heard lately until then

	journal []sighting // a ring, of the lone vantage
	oldest  int
	flows   recent[uint64, sharedFlow]
}

// countOnce marks the part of r that other records have told of.
func (d *Decoder) countOnce(r *Record) {
	if r.Unrated || r.Unsized {
		return
	}
	if r.side != unstated && d.meteredAtIngress(r) {
		r.repeated = both{r.Scale(r.Forward), r.Scale(r.Reverse)}
		return
	}
	o := &d.overlap
	if v := (vantage{d.from.address, d.stream.domain, d.stream.format, r.side == atEgress}); v != o.current {
		d.turnTo(v)
	}
	for i, counts := range [...]flow.Counts{r.Forward, r.Reverse} {
		if counts == (flow.Counts{}) {
			continue
		}
		s := d.sighting(r, i == 1)
		s.counts = r.Scale(counts)
		if d.now < o.sharedUntil {
			r.repeated[i] = d.match(&s)
		} else {
			o.writeDown(&s)
		}
	}
}

func (d *Decoder) sighting(r *Record, reverse bool) sighting {
	src, dst := r.Src, r.Dst
	if reverse {
		src, dst = dst, src
	}
	type key struct {
		src, dst [16]byte
		rest     uint64
	}
	rest := uint64(src.Port())<<24 | uint64(dst.Port())<<8 | uint64(r.Protocol)
	s := sighting{stamp: r.stamp, timed: r.timed, sampled: r.Rate > 1}
	s.flow = maphash.Comparable(seed, key{src.Addr().As16(), dst.Addr().As16(), rest})
	// A record that sums up many flows may be of other ones than another
	// exporter's. It can only be matched with its own exporter's other side.
	portless := hasPorts(r.Protocol) && (src.Port() == 0 || dst.Port() == 0)
	if portless || r.aggregated || r.Protocol == 0 || src.Addr().IsUnspecified() || dst.Addr().IsUnspecified() {
		s.flow ^= d.from.salt + uint64(d.stream.domain)
	}
	s.to = d.now - int64(r.age)
	s.from = s.to - int64(r.Duration)
	if !r.timed {
		s.from -= exportLag
	}
	return s
}

func (o *overlap) writeDown(s *sighting) {
	if o.flows.newer != nil {
		o.flows = recent[uint64, sharedFlow]{}
	}
	if len(o.journal) < maxJournal {
		o.journal = append(o.journal, *s)
		return
	}
	o.journal[o.oldest] = *s
	o.oldest = (o.oldest + 1) % maxJournal
}

// turnTo makes v the current vantage, and begins to match flows unless it is the first.
func (d *Decoder) turnTo(v vantage) {
	o := &d.overlap
	if o.ids == nil || len(o.vantages) == maxVantages {
		*o = overlap{ids: map[vantage]vantageID{}, pairs: map[[2]vantageID]*pair{}}
	}
	if o.id != 0 {
		o.sharedUntil = d.now + int64(overlapRetention.keep)
	}
	for i := range o.journal {
		d.match(&o.journal[(o.oldest+i)%len(o.journal)])
	}
	o.journal, o.oldest = o.journal[:0], 0
	if o.ids[v] == 0 {
		o.vantages = append(o.vantages, v)
		o.ids[v] = vantageID(len(o.vantages))
	}
	o.current, o.id = v, o.ids[v]
}

// match takes a sighting from the current vantage, and returns the part of it
// that has been counted already.
func (d *Decoder) match(s *sighting) (repeated flow.Counts) {
	o := &d.overlap
	f, known := o.flows.get(s.flow)
	if !known {
		f = sharedFlow{from: s.from, to: s.to, lead: o.id}
	}
	told, joined := f.sumOf(o.id)
	f.sampled = f.sampled || s.sampled
	switch {
	case !known:
	case f.endedBefore(s, joined):
		*told = f.counted
	case f.beganAfter(s):
	default:
		owed := minus(f.counted, *told)
		repeated = minus(s.counts, minus(s.counts, owed))
	}
	if repeated != (flow.Counts{}) && !d.shares(&f, joined) {
		*told, repeated = f.counted, flow.Counts{}
	}
	*told = plus(*told, s.counts)
	if repeated != s.counts {
		f.counted = plus(f.counted, minus(s.counts, repeated))
		f.from, f.to, f.stamp, f.lead = min(f.from, s.from), max(f.to, s.to), s.stamp, o.id
	}
	began := o.flows.turned
	crowded := o.flows.put(s.flow, f, d.now, overlapRetention)
	if crowded && d.now-began < exportLag && len(o.pairs) > 0 {
		d.note(Note{
			Topic:  OfOverlap,
			Saw:    "exporters with flows in common send more flows than can be remembered for two minutes",
			Effect: "a flow that the second tells of late counts twice",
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
	f.by[i], f.told[i] = id, flow.Counts{}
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
	other := f.lead
	for _, id := range f.by { // having led in bytes, a vantage may yet lag in packets
		if other == o.id && id != 0 {
			other = id
		}
	}
	key := [2]vantageID{min(other, o.id), max(other, o.id)}
	a, b := o.vantages[key[0]-1], o.vantages[key[1]-1]
	if a.address == b.address && a.format == b.format && a.egress != b.egress {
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
			Effect: "a flow that both have sampled can count once, but small flows count twice",
			Change: "export each packet from one place only",
		})
	case !f.sampled && !p.namedExact:
		p.namedExact = true
		d.note(Note{Topic: OfOverlap, Saw: sameFlows(a, b), Effect: "each counts once, as the one that saw most of it"})
	}
	return !f.sampled || p.flows >= sampledProof
}

func sameFlows(a, b vantage) string {
	if a.address != b.address {
		return fmt.Sprintf("%s and %s tell of the same flows", a.address, b.address)
	}
	name := func(v vantage) string { return fmt.Sprintf("%s, domain %d", v.format.names()[0], v.domain) }
	return fmt.Sprintf("%s (%s) and %[1]s (%[3]s) tell of the same flows", a.address, name(a), name(b))
}
