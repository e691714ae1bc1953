package metric

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/gaissmai/bart"

	"github.com/treeline-net/treeline/node/config/prefixfile"
	"github.com/treeline-net/treeline/node/metric/field"
)

// groups gives each prefix its name. A name is kept once, however many lines have it.
type groups struct {
	prefixes bart.Table[uint32] // the place of each one's name
	names    []string
}

// ReadGroups reads a file of groups that no metric names.
func ReadGroups(path string) (field.Files, error) {
	info, err := os.Stat(path)
	if err != nil {
		return field.Files{}, err
	}
	t, err := readTable(path, info, field.Group)
	if err != nil {
		return field.Files{}, err
	}
	return t.gives, nil
}

// parseGroups reads lines of a prefix and its group's name, one at a time.
func parseGroups(name string, source io.Reader) (*table, error) {
	g, places := new(groups), map[string]uint32{}
	err := prefixfile.Read(name, source, "", func(line prefixfile.Line) error {
		group := field.GroupName(line.Name)
		if !validLabel(group) {
			return fmt.Errorf(`write a prefix and one name, like "192.0.2.0/24 acme"; `+
				`a name has 1 to %d bytes of printable text`, maxLabel)
		}
		return g.add(line.Prefix, group, places)
	})
	if err != nil {
		return nil, err
	}
	if len(g.names) == 0 {
		return nil, fmt.Errorf(`%s names no group; write lines like "192.0.2.0/24 acme"`, name)
	}
	longest := slices.MaxFunc(g.names, func(a, b string) int { return len(a) - len(b) })
	gives := field.Files{Group: g.label, LongestGroup: len(longest), GroupNames: g.names, FinestGroups: g.finest()}
	return &table{g.digest(), gives}, nil
}

// finest gives the longest prefix of IPv4, and of IPv6.
func (g *groups) finest() (longest [2]netip.Prefix) {
	for prefix := range g.prefixes.AllSorted() {
		version := either(prefix.Addr().Is4(), 0, 1)
		if prefix.Bits() > longest[version].Bits() {
			longest[version] = prefix
		}
	}
	return longest
}

func (g *groups) add(prefix netip.Prefix, name string, places map[string]uint32) error {
	if place, listed := g.prefixes.Get(prefix); listed && g.names[place] != name {
		return fmt.Errorf("%s is already in the group %q; remove one of the two lines", prefix, g.names[place])
	}
	place, known := places[name]
	if !known {
		name, place = strings.Clone(name), uint32(len(g.names)) // without the rest of its line
		g.names, places[name] = append(g.names, name), place
	}
	g.prefixes.Insert(prefix, place)
	return nil
}

// digest is of the meaning, so copies that were saved or sorted differently still agree.
// Specs store it, so its form is fixed.
func (g *groups) digest() string {
	digest := sha256.New()
	var line []byte
	for prefix, place := range g.prefixes.AllSorted() {
		line = append(prefix.AppendTo(line[:0]), ' ')
		line = append(append(line, g.names[place]...), '\n')
		digest.Write(line)
	}
	return fmt.Sprintf("%x", digest.Sum(nil))
}

func (g *groups) label(address netip.Addr) string {
	if place, found := g.prefixes.Lookup(address.Unmap()); found {
		return g.names[place]
	}
	return field.Unlisted
}
