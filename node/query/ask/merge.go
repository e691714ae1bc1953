package ask

import (
	"maps"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/precision"
)

// MaxHashes is about the most that all the sketches of a part hold.
const MaxHashes = 1 << 20

// A part is what some sites answer in a round. The zero part is that of no site.
type part struct {
	cover cover
	// ranks bounds the hi that each listed key will have. A ranking has only these and the Floor.
	ranks map[string]precision.Range
	partial.Result
	siteCovers map[dht.Site]cover // of the sites in its keys, or of all that drew rows

	flows       overlap.Sample
	overlapping dht.Set
}

// joinSite makes a key that has the site in it.
func joinSite(site dht.Site, key string) string { return string(site) + " " + key }

func cutSite(joined string) (site dht.Site, key string) {
	name, key, _ := strings.Cut(joined, " ")
	return dht.Site(name), key
}

// merge adds up the parts of a vertex's children.
func merge(q *Question, r round, parts []*part) *part {
	parts = slices.DeleteFunc(parts, func(p *part) bool { return p.cover.sites == 0 })
	if len(parts) == 1 {
		return parts[0]
	}
	merged := &part{}
	for _, p := range parts {
		merged.cover.add(p.cover)
	}
	switch {
	case len(parts) == 0:
	case r.ranks:
		merged.addRanks(q, parts)
	case r.drawOver != nil:
		merged.addDraws(parts)
	default:
		merged.addTallies(q, parts)
	}
	return merged
}

// addRanks gives a key the floor of each part that does not list it.
func (p *part) addRanks(q *Question, parts []*part) {
	type listing struct {
		precision.Range
		floors uint64 // of the parts that list it
	}
	most := 0
	for _, child := range parts {
		most += len(child.ranks)
	}
	listings := make(map[string]listing, most)
	for _, child := range parts {
		p.Floor.Hi = precision.Sum(p.Floor.Hi, child.Floor.Hi)
		for key, rank := range child.ranks {
			l := listings[key]
			added := l.Add(rank)
			if q.Value.Kind == partial.DistinctKeys { // the sites may all count the same things
				added.Lo = max(l.Lo, rank.Lo)
			}
			listings[key] = listing{added, precision.Sum(l.floors, child.Floor.Hi)}
		}
	}
	p.ranks = make(map[string]precision.Range, len(listings))
	for key, l := range listings {
		others := p.Floor.Hi
		if others != precision.Unbounded {
			others -= l.floors
		}
		p.ranks[key] = l.Widen(0, others)
	}
	if len(p.ranks) > scan.MaxKeys {
		for _, key := range largest(p.ranks, len(p.ranks), mostOf)[scan.MaxKeys:] {
			p.Floor.Hi = max(p.Floor.Hi, p.ranks[key].Hi)
			delete(p.ranks, key)
		}
	}
}

// addTallies takes a part to have nothing of a key that it does not list. That is so if
// the keys were named, or have their site in them.
func (p *part) addTallies(q *Question, parts []*part) {
	totals, byKey := make([]*partial.Series, len(parts)), map[string][]*partial.Series{}
	p.siteCovers = map[dht.Site]cover{}
	for i, child := range parts {
		totals[i] = &child.Total
		for key, series := range child.Keys {
			if byKey[key] == nil {
				byKey[key] = make([]*partial.Series, len(parts))
			}
			byKey[key][i] = series
		}
		p.Floor = greater(p.Floor, child.Floor)
		p.Weight = max(p.Weight, child.Weight)
		p.Wide |= child.Wide
		maps.Copy(p.siteCovers, child.siteCovers)
	}

	shared, steps := p.match(q, parts), len(p.cover.steps)
	add := func(terms []*partial.Series) *partial.Series {
		series := sum(terms, steps)
		if shared != nil {
			p.Wide |= shared.countOnce(series, terms)
		}
		return series
	}
	p.Total, p.Keys = *add(totals), make(map[string]*partial.Series, len(byKey))
	for key, terms := range byKey {
		p.Keys[key] = add(terms)
	}
	if q.bySite() {
		p.keepLargest(q.Limit)
	}
}

// sum adds up some series, of which any may be nil.
func sum(terms []*partial.Series, steps int) *partial.Series {
	series := &partial.Series{Steps: make([]partial.Tally, steps)}
	for _, term := range terms {
		for step := partial.Whole; term != nil && step < steps; step++ {
			tallyAt(series, step).Merge(tallyAt(term, step))
		}
	}
	return series
}

func tallyAt(series *partial.Series, step int) *partial.Tally {
	if step == partial.Whole {
		return &series.Whole
	}
	return &series.Steps[step]
}

// size is what a key is ranked by.
func size(series *partial.Series) uint64 {
	if series.Whole.Distinct != nil {
		return series.Whole.Distinct.Range().Hi
	}
	return series.Whole.Counts[0].Hi
}

// keepLargest drops all other keys, and raises the floor over them.
func (p *part) keepLargest(n int) {
	listed := map[dht.Site]bool{}
	for rank, key := range largest(p.Keys, len(p.Keys), size) {
		if rank < n {
			site, _ := cutSite(key)
			listed[site] = true
			continue
		}
		count := p.Keys[key].Whole.Counts[0]
		count.Hi = size(p.Keys[key])
		p.Floor = greater(p.Floor, count)
		delete(p.Keys, key)
	}
	maps.DeleteFunc(p.siteCovers, func(site dht.Site, _ cover) bool { return !listed[site] })
}

// sharing is what the samples of flows say of some parts that have seen the same ones.
type sharing struct {
	graph  overlap.Graph
	copies uint64 // the most of any count that is counted again
}

// match compares the samples of the parts, and merges them. It returns nil if they share nothing.
func (p *part) match(q *Question, parts []*part) *sharing {
	samples := make([]overlap.Sample, len(parts))
	for i, child := range parts {
		samples[i] = child.flows
		p.overlapping = p.overlapping.Union(child.overlapping)
	}
	all := overlap.Merge(samples...)
	pairs, sites := overlap.Match(samples)
	p.flows, p.overlapping = all.Fit(), p.overlapping.Union(sites)
	p.overlapping = p.overlapping[:min(len(p.overlapping), aggregate.MaxMissing)]
	if len(pairs) == 0 {
		return nil
	}
	s := &sharing{overlap.NewGraph(len(parts), pairs), precision.Unbounded}
	if q.Value.Name == "bytes" && all.Seconds > 0 && p.Weight == 0 {
		s.copies = all.Copies()
	}
	return s
}

// countOnce lowers the lower ends of a sum, by the better of two bounds: parts that share nothing have
// counted no packet twice between them, and no count has more copies in it than all the traffic has.
func (s *sharing) countOnce(series *partial.Series, terms []*partial.Series) (wide partial.Wide) {
	least := make([]uint64, len(terms))
	for step := partial.Whole; step < len(series.Steps); step++ {
		for c := range series.Whole.Counts {
			count := &tallyAt(series, step).Counts[c]
			if count.Lo == 0 {
				continue
			}
			for i, term := range terms {
				least[i] = 0
				if term != nil {
					least[i] = tallyAt(term, step).Counts[c].Lo
				}
			}
			once := s.graph.Once(least)
			if rest := count.Lo - min(s.copies, count.Lo); rest > once {
				once, wide = rest, wide|partial.Estimated
			}
			if once < count.Lo {
				count.Lo, wide = once, wide|partial.ByOverlap
			}
		}
	}
	return wide
}
