package dht

import (
	"cmp"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// Rank lists the sites beneath v in the order in which they would host it for
// the metric. A site's score does not depend on the vertex, so the host of a
// vertex also hosts the way down to itself, and a death moves only the
// vertices that the dead site held.
func (s *Shape) Rank(metric string, v Vertex) []Site {
	if rank, ok := s.ranks[ranking{metric, v}]; ok || !s.Has(v) {
		return rank
	}
	rank := slices.Clone(s.Sites(v))
	scores := make(map[Site]uint64, len(rank))
	for _, site := range rank {
		scores[site] = xxhash.Sum64String(metric + "\x00" + string(site))
	}
	slices.SortStableFunc(rank, func(a, b Site) int { return cmp.Compare(scores[a], scores[b]) })
	s.ranks[ranking{metric, v}] = rank
	return rank
}

// A View is what one node believes about the cluster.
type View struct {
	*Shape
	Down     Set // the sites on the roster that take no part
	Declined Set // those that host a vertex only if no other beneath it can
}

// Host is the first live and willing site in v's rank. There is none if all are down.
func (v View) Host(metric string, vertex Vertex) (host Site, live bool) {
	for _, site := range v.Rank(metric, vertex) {
		switch {
		case v.Down.Has(site):
		case !v.Declined.Has(site):
			return site, true
		case !live:
			host, live = site, true
		}
	}
	return host, live
}
