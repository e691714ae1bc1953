// Package dht decides where things are: the names of sites and zones, the shape
// of the aggregation tree, and which site hosts each vertex of each metric.
//
// The shape follows from the roster alone and the hosts from live membership,
// so every node works them out by itself and a lookup takes no hops. Nodes may
// disagree on both for a while; package aggregate stays true when they do.
//
// Everything here is a plain value. Nothing reads a clock or does I/O.
package dht

import (
	"errors"
	"fmt"
	"strings"
)

// Limits on a name.
const (
	MaxNameLength = 200
	MaxNameDepth  = 8
)

// A Site is one capture point and its node, named by a path: jp/chubu/nagaoka.
type Site string

// A Vertex is a place in a tree: a site, a zone, or a group of a large zone's
// children. A group is written as its zone, '#', and the leading bits of the
// hashes of its members' names: jp/kanto#01.
type Vertex string

// Root is the zone that holds every site.
const Root Vertex = "/"

const groupMark = "#"

// ParseSite checks a site's name as a person typed it. Letter case, and slashes
// or spaces around the name, make no difference.
func ParseSite(text string) (Site, error) {
	name := tidy(text)
	if err := checkName(name); err != nil {
		return "", fmt.Errorf("bad site name %q: %w; name it like jp/chubu/nagaoka", text, err)
	}
	return Site(name), nil
}

// ParseZone is ParseSite for a zone. An empty name is the root. Only a roster
// can tell whether the result is a zone or a site.
func ParseZone(text string) (Vertex, error) {
	name := tidy(text)
	if name == "" {
		return Root, nil
	}
	if err := checkName(name); err != nil {
		return "", fmt.Errorf("bad zone name %q: %w; name it like jp/chubu, or / for all sites", text, err)
	}
	return Vertex(name), nil
}

func tidy(text string) string { return strings.ToLower(strings.Trim(text, "/ \t\r\n")) }

func checkName(name string) error {
	switch {
	case name == "":
		return errors.New("it is empty")
	case len(name) > MaxNameLength:
		return fmt.Errorf("it is longer than %d characters", MaxNameLength)
	case strings.Count(name, "/") >= MaxNameDepth:
		return fmt.Errorf("it has more than %d parts", MaxNameDepth)
	}
	for part := range strings.SplitSeq(name, "/") {
		if part == "" {
			return errors.New("it has an empty part")
		}
		for i, r := range part {
			switch {
			case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
			case !strings.ContainsRune("-_.", r):
				return fmt.Errorf("%q is not an ASCII letter, a digit, '-', '_' or '.'", r)
			case i == 0:
				return fmt.Errorf("a part starts with %q", r)
			}
		}
	}
	return nil
}

// Valid reports whether s is a name that ParseSite could have returned.
func (s Site) Valid() bool { return checkName(string(s)) == nil }

// Vertex is the site's own place in every tree.
func (s Site) Vertex() Vertex { return Vertex(s) }

// Zone is the one that the site is directly in.
func (s Site) Zone() Vertex { return s.Vertex().enclosing() }

// Valid reports whether v could be a place in some tree.
func (v Vertex) Valid() bool {
	zone, bits, group := strings.Cut(string(v), groupMark)
	if group && (bits == "" || len(bits) > hashBits || strings.Trim(bits, "01") != "") {
		return false
	}
	return Vertex(zone) == Root || checkName(zone) == nil
}

// IsGroup reports whether v is a group of a zone's children.
func (v Vertex) IsGroup() bool { return strings.Contains(string(v), groupMark) }

// Zone is the zone that a group divides. Any other vertex is its own zone.
func (v Vertex) Zone() Vertex {
	zone, _, _ := strings.Cut(string(v), groupMark)
	return Vertex(zone)
}

// Depth counts the parts of v's name. The root's is 0.
func (v Vertex) Depth() int {
	if v.Zone() == Root {
		return 0
	}
	return strings.Count(string(v), "/") + 1
}

// MayHold reports whether the site lies beneath v under some roster.
func (v Vertex) MayHold(site Site) bool {
	zone := v.Zone()
	rest, ok := strings.CutPrefix(string(site), string(zone))
	return zone == Root || ok && (rest == "" || rest[0] == '/')
}

// Above reports whether v is an ancestor of other under some roster. Being above
// is a strict order, so reports that obey it can never travel in a circle.
func (v Vertex) Above(other Vertex) bool {
	if v.Zone() == other.Zone() {
		return v != other && strings.HasPrefix(string(other), string(v))
	}
	return v.MayHold(Site(other.Zone()))
}

// Common is the deepest site or zone that is, or holds, both of two such.
func Common(a, b Vertex) Vertex {
	for !a.MayHold(Site(b)) {
		a = a.enclosing()
	}
	return a
}

// enclosing is the nearest zone above v, which must not be the root.
func (v Vertex) enclosing() Vertex {
	if v.IsGroup() {
		return v.Zone()
	}
	if i := strings.LastIndexByte(string(v), '/'); i > 0 {
		return v[:i]
	}
	return Root
}
