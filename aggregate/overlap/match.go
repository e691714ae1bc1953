package overlap

import (
	"cmp"
	"maps"
	"slices"

	"github.com/treeline-net/treeline/dht"
)

// The share of the larger one's bytes that two samples can have in common, and Match miss it
// more often than precision.Confidence allows. It depends on what they share.
const (
	UnnoticedOfLarge = 0.017 // TCP, or flows that are not small
	Unnoticed        = 0.028 // small flows too, of which both sites count the same bytes
	UnnoticedAtWorst = 0.085 // anything
)

// Datagrams between the same two ports often reach different sites, as those of NTP or of a
// reflected flood do. So one small flow at two sites does not show that a packet passed both.
const (
	smallFlow = 10_000 // bytes, under which a flow other than TCP is small
	// Small flows show it if so many are alike in size, or if they have so many points.
	enoughAlike, enoughPoints = 3, 18
)

// A Mark is a digest of a small flow's bytes. Other flows have 0.
type Mark uint8

func markOf(flow Fingerprint, bytes uint64) Mark {
	if flow&ofSession != 0 || bytes >= smallFlow {
		return 0
	}
	return Mark(1 + bytes%255)
}

// A Pair is the places of two samples in a list, the lesser first.
type Pair [2]int

// evidence is what two samples have in common.
type evidence struct {
	large, alike int
	points       uint64
	sites        map[dht.Site]bool

	// The flow at hand counts once, however many sites of each sample have seen it.
	flow       Fingerprint
	flowPoints uint32
	flowAlike  bool
}

func (e *evidence) add(a, b sighting) {
	if a.Flow != e.flow {
		e.flow, e.flowPoints, e.flowAlike = a.Flow, 0, false
	}
	switch {
	case a.Mark == 0 || b.Mark == 0:
		e.large++
	case a.Mark == b.Mark && !e.flowAlike:
		e.alike++
		e.flowAlike = true
	}
	if points := min(a.Points, b.Points); points > e.flowPoints {
		e.points += uint64(points - e.flowPoints)
		e.flowPoints = points
	}
	e.sites[a.Site], e.sites[b.Site] = true, true
}

func (e *evidence) convinces() bool {
	return e.large > 0 || e.alike >= enoughAlike || e.points >= enoughPoints
}

// A sighting is an entry, and the place of its sample.
type sighting struct {
	Entry
	sample int
}

// Match returns the pairs of samples that share traffic, in order, and the sites that saw their common flows.
func Match(samples []Sample) ([]Pair, dht.Set) {
	if len(samples) < 2 {
		return nil, nil
	}
	found, sites := map[Pair]*evidence{}, map[dht.Site]bool{}
	for run := range runs(repeated(samples), func(s sighting) Fingerprint { return s.Flow }) {
		for i, a := range run {
			for _, b := range run[i+1:] {
				if a.sample == b.sample {
					continue
				}
				pair := Pair{a.sample, b.sample}
				if found[pair] == nil {
					found[pair] = &evidence{sites: map[dht.Site]bool{}}
				}
				found[pair].add(a, b)
			}
		}
	}
	var pairs []Pair
	for pair, e := range found {
		if e.convinces() {
			pairs = append(pairs, pair)
			maps.Copy(sites, e.sites)
		}
	}
	slices.SortFunc(pairs, func(a, b Pair) int { return slices.Compare(a[:], b[:]) })
	return pairs, slices.Sorted(maps.Keys(sites))
}

// repeated returns the entries whose flows are in several samples, by flow and then by sample.
func repeated(samples []Sample) (sightings []sighting) {
	const several = -1
	size := 0
	for _, s := range samples {
		size += len(s.Entries)
	}
	holder := make(map[Fingerprint]int, size)
	for i, s := range samples {
		for _, e := range s.Entries {
			if before, seen := holder[e.Flow]; seen && before != i {
				holder[e.Flow] = several
			} else {
				holder[e.Flow] = i
			}
		}
	}
	for i, s := range samples {
		for _, e := range s.Entries {
			if holder[e.Flow] != several {
				continue
			}
			// It may have grown since it was marked.
			if uint64(e.Points-1) > smallFlow>>s.Level.shift(e.Flow) {
				e.Mark = 0
			}
			sightings = append(sightings, sighting{e, i})
		}
	}
	slices.SortStableFunc(sightings, func(a, b sighting) int { return cmp.Compare(a.Flow, b.Flow) })
	return sightings
}
