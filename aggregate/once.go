package aggregate

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// countOnce sets the Shared of each cell and key of s, which is the sum of parts, by a verdict.
//
// Two bounds hold, and it takes the better. Parts that share nothing have counted no packet twice
// between them. And no count of bytes can have more copies in it than all the traffic has.
func (s *state) countOnce(l *layout, parts []*state, verdict *Verdict) {
	s.overlapping = verdict.Sites
	pairs := placesOf(verdict.Pairs, parts)
	if len(pairs) == 0 {
		return
	}
	graph, least := overlap.NewGraph(len(parts), pairs), make([]uint64, len(parts))
	measured := l.Window <= time.Duration(verdict.Seconds)*time.Second && verdict.Coverage == digestOf(s.coverage)
	shared := func(cell int, counted precision.Range) float64 {
		tally := precision.Tally{Counted: counted, Once: graph.Once(least)}
		if measured && l.countsBytes(cell) {
			rest := counted.Lo - min(verdict.copiesIn(s.cells[cell].Hi), counted.Lo)
			if rest > tally.Once {
				tally.Once, s.caveats.Estimated = rest, 1
			}
		}
		return tally.Doubt().Shared
	}

	var doubts []CellDoubt
	for cell, counted := range s.cells {
		if !l.additive() && cell == extremeCell {
			continue
		}
		for i, part := range parts {
			least[i] = part.doubtOf(cell).Once(part.cells[cell])
		}
		d := s.doubtOf(cell)
		d.Shared = shared(cell, counted)
		doubts = append(doubts, CellDoubt{cell, d})
	}
	s.setDoubts(doubts)

	rests := make([]keyList, len(parts))
	for i, part := range parts {
		rests[i] = part.keys
	}
	var keyDoubts []KeyDoubt
	for _, k := range s.keys {
		for i, part := range parts {
			counted, _ := rests[i].seek(k.key)
			least[i] = precision.Doubt{Shared: part.doubts.keys[k.text].Shared}.Once(counted)
		}
		d := s.keyDoubt(k)
		if next := shared(0, k.Range); next != d.Shared {
			keyDoubts = append(keyDoubts, KeyDoubt{Key: k.text, Spread: d.Spread, Shared: next})
		}
	}
	s.setKeyDoubts(keyDoubts)
}

func (l *layout) countsBytes(cell int) bool {
	return (l.Kind == Sum || l.Kind == Ratio || l.Kind == Keyed && l.Bands == nil) && l.unitOf(cell) == Bytes
}

// placesOf finds the parts that some pairs stand for.
func placesOf(pairs []Pair, parts []*state) (places []overlap.Pair) {
	found := map[dht.Vertex][]int{}
	find := func(v dht.Vertex) []int {
		if _, known := found[v]; !known {
			found[v] = partsOf(v, parts)
		}
		return found[v]
	}
	for _, pair := range pairs {
		for _, a := range find(pair[0]) {
			for _, b := range find(pair[1]) {
				if a != b {
					places = append(places, overlap.Pair{min(a, b), max(a, b)})
				}
			}
		}
	}
	slices.SortFunc(places, func(a, b overlap.Pair) int { return slices.Compare(a[:], b[:]) })
	return slices.Compact(places)
}

// partsOf allows for a verdict that was given under another roster.
func partsOf(v dht.Vertex, parts []*state) []int {
	var same, related []int
	for i, part := range parts {
		if part.child == v {
			same = append(same, i)
		} else if v.Above(part.child) || part.child.Above(v) {
			related = append(related, i)
		}
	}
	if len(same) > 0 {
		return same
	}
	return related
}

// judgeReadings is countOnce for readings, which bring their own samples.
func (s *state) judgeReadings(l *layout, zone dht.Vertex, parts []*state) {
	if !l.Traffic || len(parts) < 2 {
		return
	}
	pairs, sites := s.match(parts)
	s.countOnce(l, parts, &Verdict{Vertex: zone, Pairs: pairs, Sites: firstSites(sites), Amount: amountOf(s)})
}
