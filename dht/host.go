package dht

import (
	"cmp"
	"iter"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Rank lists the sites beneath v in the order in which they would host it for
// the metric. A site's score does not depend on the vertex, so the host of a
// vertex also hosts the way down to itself, and a death moves only the
// vertices that the dead site held.
func (s *Shape) Rank(metric string, v Vertex) []Site {
	var candidates []candidate
	for _, site := range s.Sites(v) {
		candidates = append(candidates, candidate{score: score(metric, site), site: site})
	}
	slices.SortFunc(candidates, candidate.compare)
	var rank []Site
	for _, c := range candidates {
		rank = append(rank, c.site)
	}
	return rank
}

// A View is what one node believes about the cluster.
type View struct {
	*Shape
	// Down holds the sites on the roster that this node will give no work. That is
	// all that "down" means to whoever walks a rank: the owner of the view decides
	// what puts a site here, be it gossip's word or a silence that it noticed itself.
	Down Set
	// Declined holds the sites that get work only if no other beneath the vertex can.
	Declined Set
	// HostedWith names, for a metric, another whose rank it takes for its own.
	HostedWith map[string]string
}

// Candidates walks the rank of a vertex: first the sites that are up and willing,
// then those that are up and have declined. The first is the vertex's host, and
// each of the others is where its work goes when all before it have failed.
//
// Each step scores the sites beneath the vertex anew. That allocates nothing and
// needs no cache, and callers take only the first few.
func (v View) Candidates(metric string, vertex Vertex) iter.Seq[Site] {
	metric = cmp.Or(v.HostedWith[metric], metric)
	return func(yield func(Site) bool) {
		next, found := v.after(candidate{}, metric, vertex)
		for found && yield(next.site) {
			next, found = v.after(next, metric, vertex)
		}
	}
}

// Host is the first of a vertex's candidates. There is none if all its sites are down.
func (v View) Host(metric string, vertex Vertex) (host Site, live bool) {
	for site := range v.Candidates(metric, vertex) {
		return site, true
	}
	return "", false
}

// Live reports whether a vertex has a host, which is so for every metric or for none.
func (v View) Live(vertex Vertex) bool {
	return slices.ContainsFunc(v.Sites(vertex), func(site Site) bool { return !v.Down.Has(site) })
}

// after finds the candidate that follows last.
func (v View) after(last candidate, metric string, vertex Vertex) (next candidate, found bool) {
	for _, site := range v.Sites(vertex) {
		c := candidate{declined: v.Declined.Has(site), score: score(metric, site), site: site}
		sooner := !found || c.compare(next) < 0
		if sooner && c.compare(last) > 0 && !v.Down.Has(site) {
			next, found = c, true
		}
	}
	return next, found
}

// A candidate is a site with what decides its turn. The zero candidate precedes all others.
type candidate struct {
	declined bool
	score    uint64
	site     Site
}

func (c candidate) compare(other candidate) int {
	switch {
	case c.declined && !other.declined:
		return 1
	case other.declined && !c.declined:
		return -1
	case c.score != other.score:
		return cmp.Compare(c.score, other.score)
	}
	return cmp.Compare(c.site, other.site)
}

// score is part of the protocol: nodes that score differently disagree on hosts.
func score(metric string, site Site) uint64 {
	text := make([]byte, 0, 128) // on the stack, unless the names are very long
	text = append(text, metric...)
	text = append(text, 0)
	text = append(text, site...)
	return xxhash.Sum64(text)
}
