package overlap

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// A Graph knows which of some parts share traffic, and bounds any count of theirs from that
// alone: parts of which no two share have counted no packet twice, so their sum has passed.
type Graph struct {
	// Each group is the parts that sharing joins, as some sets in which no two share.
	// Every part is in one set or more.
	groups [][][]int
}

// NewGraph takes the number of parts, and the pairs of them that share.
func NewGraph(parts int, pairs []Pair) Graph {
	neighbours := make([][]int, parts)
	for _, p := range pairs {
		neighbours[p[0]] = append(neighbours[p[0]], p[1])
		neighbours[p[1]] = append(neighbours[p[1]], p[0])
	}
	var g Graph
	reached := make([]bool, parts)
	for first := range parts {
		if reached[first] {
			continue
		}
		reached[first] = true
		members := []int{first}
		for i := 0; i < len(members); i++ {
			for _, next := range neighbours[members[i]] {
				if !reached[next] {
					reached[next] = true
					members = append(members, next)
				}
			}
		}
		g.groups = append(g.groups, apart(members, neighbours))
	}
	return g
}

// apart covers the members by sets in which no two share. It prefers those that share with few,
// so the edges behind a core make one set.
func apart(members []int, neighbours [][]int) (sets [][]int) {
	slices.SortStableFunc(members, func(a, b int) int { return cmp.Compare(len(neighbours[a]), len(neighbours[b])) })
	covered := map[int]bool{}
	for _, seed := range members {
		if covered[seed] {
			continue
		}
		var set []int
		barred := make([]bool, len(neighbours))
		for _, part := range append([]int{seed}, members...) {
			if barred[part] {
				continue
			}
			set = append(set, part)
			covered[part], barred[part] = true, true
			for _, other := range neighbours[part] {
				barred[other] = true
			}
		}
		sets = append(sets, set)
	}
	return sets
}

// Once is the least that the parts have seen together, given the least that each has.
func (g Graph) Once(least []uint64) (once uint64) {
	for _, sets := range g.groups {
		var best uint64
		for _, set := range sets {
			var sum uint64
			for _, part := range set {
				sum = precision.Sum(sum, least[part])
			}
			best = max(best, sum)
		}
		once = precision.Sum(once, best)
	}
	return once
}
