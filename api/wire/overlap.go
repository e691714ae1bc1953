package wire

import (
	"bytes"
	"fmt"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

// maxSharingBytes bounds the names in a verdict, or in a report's overlapping sites.
const maxSharingBytes = (aggregate.MaxPairs + 2*aggregate.MaxMissing) * maxEdgeName

// flows is what both ends remember of an edge's sample.
type flows struct {
	sample overlap.Sample
	sites  numbering[dht.Site]
}

func (f *flows) size() int { return len(f.sample.Entries) + len(f.sites.names) }

// putPoints appends a number, with the points unless they are the usual ones.
func putPoints(list []uint64, number int, points, usual uint32) []uint64 {
	if points == usual {
		return append(list, uint64(number)<<1)
	}
	return append(list, uint64(number)<<1|1, uint64(points))
}

// takePoints undoes putPoints, at the start of a list.
func takePoints(list *[]uint64, usual uint32) (number uint64, points uint32, ok bool) {
	rest := *list
	switch {
	case len(rest) > 0 && rest[0]&1 == 0:
		*list = rest[1:]
		return rest[0] >> 1, usual, true
	case len(rest) > 1 && rest[1] <= math.MaxUint32:
		*list = rest[2:]
		return rest[0] >> 1, uint32(rest[1]), true
	}
	return 0, 0, false
}

func (f *flows) encode(c *overlap.Changes) *peerv1.Flows {
	if c == nil {
		return nil
	}
	m := &peerv1.Flows{}
	if c.Level != f.sample.Level {
		m.Level = new(uint32(c.Level))
	}
	if c.Bytes != f.sample.Bytes {
		m.Bytes = new(c.Bytes)
	}
	if c.Seconds != f.sample.Seconds {
		m.Seconds = new(uint32(c.Seconds))
	}
	known, last := f.sample.Thin(c.Level).Entries, 0
	for _, e := range c.Entries {
		if place, found := slices.BinarySearchFunc(known, e, overlap.Entry.Compare); found {
			m.Changed = putPoints(m.Changed, place-last, e.Points, 0)
			last = place
			continue
		}
		site, named := f.sites.of[e.Site]
		if !named {
			site = f.sites.add(e.Site)
			m.Named = append(m.Named, string(e.Site))
		}
		m.Added = append(m.Added, uint64(e.Flow))
		m.AddedSites = putPoints(m.AddedSites, int(site), e.Points, 1)
		m.Marks = append(m.Marks, byte(e.Mark))
	}
	m.Marks = bytes.TrimRight(m.Marks, "\x00")
	f.sample = f.sample.Apply(c)
	return m
}

func (f *flows) decode(m *peerv1.Flows) (*overlap.Changes, error) {
	if m == nil {
		return nil, nil
	}
	c := &overlap.Changes{Level: f.sample.Level, Bytes: f.sample.Bytes, Seconds: f.sample.Seconds}
	if m.Level != nil {
		c.Level = overlap.Level(min(m.GetLevel(), math.MaxUint8))
	}
	if m.Bytes != nil {
		c.Bytes = m.GetBytes()
	}
	if m.Seconds != nil {
		c.Seconds = int(m.GetSeconds())
	}
	tooLong := len(m.GetAdded())+len(m.GetNamed()) > 2*overlap.MaxEntries || len(m.GetChanged()) > 2*overlap.MaxEntries
	if tooLong || slices.ContainsFunc(m.GetNamed(), func(name string) bool { return len(name) > maxEdgeName }) {
		return nil, errMalformed
	}
	for _, name := range m.GetNamed() {
		f.sites.add(dht.Site(name))
	}
	known := f.sample.Thin(c.Level).Entries
	for changed := m.GetChanged(); len(changed) > 0; {
		gap, points, ok := takePoints(&changed, 0)
		if !ok || gap >= uint64(len(known)) {
			return nil, errMalformed
		}
		known = known[gap:]
		e := known[0]
		e.Points = points
		c.Entries = append(c.Entries, e)
	}
	sites := m.GetAddedSites()
	for i, flow := range m.GetAdded() {
		number, points, ok := takePoints(&sites, 1)
		site, named := f.sites.at(number)
		if !ok || !named {
			return nil, errMalformed
		}
		e := overlap.Entry{Flow: overlap.Fingerprint(flow), Site: site, Points: points}
		if i < len(m.GetMarks()) {
			e.Mark = overlap.Mark(m.GetMarks()[i])
		}
		c.Entries = append(c.Entries, e)
	}
	slices.SortFunc(c.Entries, overlap.Entry.Compare)
	f.sample = f.sample.Apply(c)
	return c, nil
}

func (e *edge) encodeOverlap(m *peerv1.Report, r *aggregate.Report) {
	m.Flows = e.flows.encode(r.Flows)
	if !slices.Equal(r.Overlapping, e.overlapping) {
		m.Overlapping, e.overlapping = &peerv1.Sites{Sites: api.Strings[string](r.Overlapping)}, r.Overlapping
	}
}

// overlap reads a report's sample and overlapping sites.
func (d *Decoder) overlap(m *peerv1.Report, last *edge, r *aggregate.Report) (err error) {
	d.keys -= last.flows.size()
	r.Flows, err = last.flows.decode(m.GetFlows())
	d.keys += last.flows.size()
	switch {
	case err != nil:
		return err
	case len(last.flows.sample.Entries) > overlap.MaxEntries || d.keys > MaxKeys:
		return fmt.Errorf("over %d sampled flows on one edge, or %d on one stream", overlap.MaxEntries, MaxKeys)
	case proto.Size(m.GetOverlapping()) > maxSharingBytes:
		return fmt.Errorf("overlapping sites of over %d bytes", maxSharingBytes)
	case m.GetOverlapping() != nil:
		last.overlapping = api.Strings[dht.Site](m.GetOverlapping().GetSites())
	}
	r.Overlapping = last.overlapping
	return nil
}

func (e *edge) lastVerdict(place int) aggregate.Verdict {
	if place < len(e.verdicts) {
		return *e.verdicts[place]
	}
	return aggregate.Verdict{}
}

func (e *edge) encodeVerdicts(verdicts []*aggregate.Verdict) (encoded []*peerv1.Verdict) {
	for i, v := range verdicts {
		m, last := &peerv1.Verdict{}, e.lastVerdict(i)
		if !v.SameSharing(&last) {
			m.Sharing = &peerv1.Verdict_Sharing{
				Vertex: string(v.Vertex), Sites: api.Strings[string](v.Sites), Unjudged: api.Strings[string](v.Unjudged),
			}
			for _, pair := range v.Pairs {
				m.Sharing.Pairs = append(m.Sharing.Pairs, string(pair[0]), string(pair[1]))
			}
		}
		if v.Amount != last.Amount {
			m.Amount = &peerv1.Verdict_Amount{Copies: v.Copies, Bytes: v.Bytes, Seconds: uint32(v.Seconds), Coverage: v.Coverage}
		}
		encoded = append(encoded, m)
	}
	if len(verdicts) > 0 {
		e.verdicts = verdicts
	}
	return encoded
}

func (e *edge) decodeVerdicts(encoded []*peerv1.Verdict) (verdicts []*aggregate.Verdict, err error) {
	for i, m := range encoded {
		v := e.lastVerdict(i)
		if s := m.GetSharing(); s != nil {
			if len(s.GetPairs())%2 != 0 || proto.Size(s) > maxSharingBytes {
				return nil, errMalformed
			}
			v.Vertex, v.Sites, v.Pairs = dht.Vertex(s.GetVertex()), api.Strings[dht.Site](s.GetSites()), nil
			v.Unjudged = api.Strings[dht.Vertex](s.GetUnjudged())
			for pair := range slices.Chunk(api.Strings[dht.Vertex](s.GetPairs()), 2) {
				v.Pairs = append(v.Pairs, aggregate.Pair(pair))
			}
		}
		if a := m.GetAmount(); a != nil {
			v.Amount = aggregate.Amount{
				Copies: a.GetCopies(), Bytes: a.GetBytes(), Seconds: int(a.GetSeconds()), Coverage: a.GetCoverage(),
			}
		}
		verdicts = append(verdicts, &v)
	}
	if len(verdicts) > 0 {
		e.verdicts = verdicts
	}
	return verdicts, nil
}
