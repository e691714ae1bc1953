package dht

import "slices"

// A Set holds sites in order, each once. No method changes one, so sets can be
// shared freely. The zero Set is empty.
type Set []Site

// NewSet returns the set of the given sites.
func NewSet(sites ...Site) Set {
	return slices.Compact(slices.Sorted(slices.Values(sites)))
}

// Valid reports whether s is in order and holds only valid names.
func (s Set) Valid() bool {
	for i, site := range s {
		if !site.Valid() || i > 0 && s[i-1] >= site {
			return false
		}
	}
	return true
}

// Has reports whether site is in s.
func (s Set) Has(site Site) bool {
	_, found := slices.BinarySearch(s, site)
	return found
}

// Disjoint reports whether no site is in both sets.
func (s Set) Disjoint(other Set) bool { return !slices.ContainsFunc(other, s.Has) }

// Union returns the sites that are in either set.
func (s Set) Union(other Set) Set {
	if len(other) == 0 {
		return s
	}
	union := make(Set, 0, len(s)+len(other))
	for _, site := range other {
		before, found := slices.BinarySearch(s, site)
		union, s = append(union, s[:before]...), s[before:]
		if !found {
			union = append(union, site)
		}
	}
	return append(union, s...)
}

// Minus returns the sites of s that are not in other.
func (s Set) Minus(other Set) Set {
	if len(other) == 0 {
		return s
	}
	var rest Set
	for _, site := range s {
		for len(other) > 0 && other[0] < site {
			other = other[1:]
		}
		if len(other) == 0 || other[0] != site {
			rest = append(rest, site)
		}
	}
	return rest
}
