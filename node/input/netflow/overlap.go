package netflow

import (
	"hash/maphash"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/node/site/flow"
)

// Two probes on one tap, two routers on one path, or a router's two sides tell of
// the same packets, in records that each cuts at its own times. So each direction
// of a flow keeps a sum for every vantage that tells of it, and counts as the
// greatest of those sums: a record adds only what takes its vantage past the lead.
// A record from before or after all that was counted is of other packets, as when
// a flow has moved to another router, and counts whole.
//
// While a site has one vantage, its records are only written down in a ring, in
// case a second appears. Vantages that prove to have no flows in common get only
// spot checks, as a large table is slow.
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

	// After disjointProof flows with none in common, only one flow in spotCheck is
	// matched, and every large record. The first in common ends that.
	disjointProof = 1 << 15
	spotCheck     = 64
	largeRecord   = 1 << 20 // bytes
)

var overlapRetention = retention{keep: 5 * time.Minute, most: 400_000}

// A vantage is a place from which traffic is seen.
type vantage struct {
	address netip.Addr
	domain  uint32
	port    uint16 // 0 for running counters, which are followed across ports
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

type overlap struct {
	vantages  []vantage
	standings []standing // of each
	ids       map[vantage]vantageID
	pairs     map[[2]vantageID]*pair

	current      vantage // that of the latest record
	id           vantageID
	sharedUntil  int64 // a second vantage has been heard lately until then
	overlapUntil int64 // and a flow in common has been seen lately until then
	crowdedUntil int64 // and flows have been forgotten too soon until then

	confirmed flow.Counts // of what was counted from suspects
	judged    int64       // when countedTwice was last called

	atHand  sighting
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
		r.repeated = biflow{r.Scale(r.Forward), r.Scale(r.Reverse)}
		return
	}
	o := &d.overlap
	v := vantage{d.from.address, d.stream.domain, d.stream.port, d.stream.format, r.side == atEgress}
	if r.running {
		v.port = 0
	}
	if v != o.current {
		d.turnTo(v)
	}
	if r.Forward != (flow.Counts{}) {
		r.repeated[0] = d.sight(r, &r.Src, &r.Dst, r.Forward)
	}
	if r.Reverse != (flow.Counts{}) {
		r.repeated[1] = d.sight(r, &r.Dst, &r.Src, r.Reverse)
	}
}

// sight takes one direction of r, and returns the part that has been counted already.
func (d *Decoder) sight(r *Record, src, dst *netip.AddrPort, counts flow.Counts) (repeated flow.Counts) {
	o := &d.overlap
	lone := d.now >= o.sharedUntil
	s := &o.atHand
	if lone {
		s = o.nextInJournal()
	}
	s.flow = d.flowHash(r, src, dst)
	s.counts = r.Scale(counts)
	s.stamp = r.stamp
	s.timed = r.timed
	s.sampled = r.Rate > 1
	s.to = d.now - int64(r.age)
	s.from = s.to - int64(r.Duration)
	if !r.timed {
		s.from -= exportLag
	}
	disjoint := d.now >= o.overlapUntil && len(o.flows.newer) >= disjointProof
	if !lone && (!disjoint || s.flow%spotCheck == 0 || counts.Bytes >= largeRecord) {
		repeated = d.match(s)
	}
	counted := &o.standings[o.id-1].counted
	*counted = plus(*counted, minus(s.counts, repeated))
	return repeated
}

// flowHash stands for one direction of r's flow, the same from every vantage.
func (d *Decoder) flowHash(r *Record, src, dst *netip.AddrPort) uint64 {
	key := [3]uint64{2: uint64(src.Port())<<24 | uint64(dst.Port())<<8 | uint64(r.Protocol)}
	key[0], key[1] = addressHash(src.Addr()), addressHash(dst.Addr())
	hash := maphash.Comparable(seed, key)
	// A record that sums up many flows may be of other ones than another
	// exporter's. It can only be matched with its own exporter's other side.
	portless := hasPorts(r.Protocol) && (src.Port() == 0 || dst.Port() == 0)
	if portless || r.aggregated || r.Protocol == 0 || src.Addr().IsUnspecified() || dst.Addr().IsUnspecified() {
		hash ^= d.from.salt + uint64(d.stream.domain) + uint64(d.overlap.current.port)<<32
	}
	return hash
}

func addressHash(a netip.Addr) uint64 {
	if a.Is4() {
		b := a.As4()
		return uint64(be.Uint32(b[:]))
	}
	return maphash.Comparable(seed, a.As16())
}

// nextInJournal returns the place for a sighting of the lone vantage.
func (o *overlap) nextInJournal() *sighting {
	if o.flows.newer != nil {
		o.flows = recent[uint64, sharedFlow]{}
	}
	if len(o.journal) < maxJournal {
		o.journal = append(o.journal, sighting{})
		return &o.journal[len(o.journal)-1]
	}
	s := &o.journal[o.oldest]
	o.oldest = (o.oldest + 1) % maxJournal
	return s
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
		o.standings = append(o.standings, standing{})
		o.ids[v] = vantageID(len(o.vantages))
	}
	o.current = v
	o.id = o.ids[v]
}
