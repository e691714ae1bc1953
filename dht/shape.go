package dht

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/cespare/xxhash/v2"
)

// MaxFanIn is the most children that a vertex has.
const MaxFanIn = 1 << maxGroupBits

const (
	maxGroupBits = 4
	hashBits     = 64
)

// A Shape is the tree that a roster gives. It is the same for every metric.
// It never changes, so goroutines may share it.
type Shape struct {
	places map[Vertex]*place
}

type place struct {
	parent   Vertex
	children []Vertex
	sites    Set
	height   int
}

// NewShape lays out the roster's tree.
func NewShape(roster Roster) *Shape {
	shape := &Shape{places: map[Vertex]*place{}}
	members := map[Vertex][]Vertex{Root: nil}
	for _, site := range roster.Sites() {
		shape.places[site.Vertex()] = &place{sites: Set{site}}
		for v, known := site.Vertex(), false; !known; v = v.enclosing() {
			_, known = members[v.enclosing()]
			members[v.enclosing()] = append(members[v.enclosing()], v)
		}
	}
	deepestFirst := func(a, b Vertex) int { return cmp.Compare(b.Depth(), a.Depth()) }
	for _, zone := range slices.SortedFunc(maps.Keys(members), deepestFirst) {
		shape.join(zone, members[zone], 0)
	}
	return shape
}

// join makes v the parent of members, through groups if they are too many.
// The members agree in the first used bits of their hashes.
func (s *Shape) join(v Vertex, members []Vertex, used int) {
	if len(members) > MaxFanIn && used < hashBits {
		members = s.group(v.Zone(), members, used)
	}
	slices.Sort(members)
	p := &place{children: members}
	for _, member := range members {
		child := s.places[member]
		child.parent = v
		p.sites = append(p.sites, child.sites...)
		p.height = max(p.height, child.height+1)
	}
	slices.Sort(p.sites)
	s.places[v] = p
}

// group divides members by the fewest further bits that make every group fit.
func (s *Shape) group(zone Vertex, members []Vertex, used int) []Vertex {
	var groups map[uint64][]Vertex
	bits := used
	for largest := len(members); largest > MaxFanIn && bits < min(used+maxGroupBits, hashBits); {
		bits++
		groups, largest = map[uint64][]Vertex{}, 0
		for _, member := range members {
			prefix := xxhash.Sum64String(string(member)) >> (hashBits - bits)
			groups[prefix] = append(groups[prefix], member)
			largest = max(largest, len(groups[prefix]))
		}
	}
	var children []Vertex
	for prefix, group := range groups {
		child := group[0]
		if len(group) > 1 {
			child = Vertex(fmt.Sprintf("%s%s%0*b", zone, groupMark, bits, prefix))
			s.join(child, group, bits)
		}
		children = append(children, child)
	}
	return children
}

// Has reports whether v is a place in this tree.
func (s *Shape) Has(v Vertex) bool { return s.places[v] != nil }

// Parent is where v reports; the root has none. A vertex that only other
// rosters have reports to the nearest zone above it.
func (s *Shape) Parent(v Vertex) (Vertex, bool) {
	if v == Root {
		return "", false
	}
	if p := s.places[v]; p != nil {
		return p.parent, true
	}
	for v = v.enclosing(); len(s.Children(v)) == 0 && v != Root; {
		v = v.enclosing()
	}
	return v, true
}

// Children lists the vertices that report to v, in order.
func (s *Shape) Children(v Vertex) []Vertex { return s.place(v).children }

// Sites lists the sites beneath v.
func (s *Shape) Sites(v Vertex) Set { return s.place(v).sites }

// Height is the longest way from v down to a site.
func (s *Shape) Height(v Vertex) int { return s.place(v).height }

// Zones lists every zone in order, the root first.
func (s *Shape) Zones() []Vertex {
	var zones []Vertex
	for v, p := range s.places {
		if len(p.children) > 0 && !v.IsGroup() {
			zones = append(zones, v)
		}
	}
	slices.Sort(zones)
	return zones
}

func (s *Shape) place(v Vertex) place {
	if p := s.places[v]; p != nil {
		return *p
	}
	return place{}
}
