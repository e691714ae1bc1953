package aggregate

import (
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// A verdict reaches the other trees a tick late, or later during a failover. By then they may
// have sites that it knew nothing of: one that is back from an outage, or all those that had yet
// to reach a new host. So a verdict names them, and whoever adds one up takes it to share traffic.

// judgedFor is how long a site counts as judged once it has left the sum. One that
// misses a few ticks so comes back with no dip in the ranges.
const judgedFor = time.Minute

// noteLeavers dates those of some judged sites that v's sum lacks.
func (v *vertex) noteLeavers(judged dht.Set) {
	if v.lastHad == nil {
		v.lastHad = map[dht.Site]Tick{}
	}
	for _, site := range judged.Minus(v.sum.coverage) {
		v.lastHad[site] = v.settled
	}
	maps.DeleteFunc(v.lastHad, func(_ dht.Site, last Tick) bool { return last < v.settled-ticks(judgedFor) })
}

// unjudged lists whole children first, since only MaxMissing have room.
func (v *vertex) unjudged(shape *dht.Shape) []dht.Vertex {
	if slices.Equal(shape.Sites(v.id), v.sum.coverage) {
		return nil
	}
	var children, sites []dht.Vertex
	for _, child := range shape.Children(v.id) {
		var lacking []dht.Vertex
		for _, site := range shape.Sites(child).Minus(v.sum.coverage) {
			if _, lately := v.lastHad[site]; !lately {
				lacking = append(lacking, site.Vertex())
			}
		}
		if len(lacking) == len(shape.Sites(child)) {
			children = append(children, child)
		} else {
			sites = append(sites, lacking...)
		}
	}
	all := slices.Concat(children, sites)
	return all[:min(len(all), MaxMissing)]
}

// lacking returns the sites that the verdict has not judged.
func (v *Verdict) lacking(shape *dht.Shape) (sites dht.Set) {
	for _, unjudged := range v.Unjudged {
		sites = sites.Union(shape.Sites(unjudged))
	}
	return sites
}

// on returns the verdict as it applies to some parts: each that has an unjudged site shares with all others.
func (v *Verdict) on(parts []*state, shape *dht.Shape) *Verdict {
	lacking := v.lacking(shape)
	if len(lacking) == 0 {
		return v
	}
	wider := *v
	wider.Pairs = slices.Clone(v.Pairs)
	for _, part := range parts {
		if !part.coverage.Disjoint(lacking) {
			wider.Pairs = append(wider.Pairs, Pair{part.child, v.Vertex})
		}
	}
	return &wider
}
