package metric_test

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

const byGroups = "{name: a, value: bytes, key: src_group, key_file: g}"

func TestGroupsAsSpreadsheetsSaveThem(t *testing.T) {
	const groups = "192.0.2.0/24,acme\n2001:db8::/32,caf\u00e9\n"
	s := newShelf(t)
	s.save("g", groups)
	s.want(byGroups, "created")
	for text, want := range map[string]string{
		"sep=,\nPrefix,Name\n" + groups: "unchanged",
		"Customers of 2026,\nExported: 31.12.2026 18:00,\n,\nIPv4/IPv6 prefix,Name\n" + groups: "unchanged",
		strings.ReplaceAll(groups, "\u00e9", "e\u0301"):                                        "unchanged",
		strings.ReplaceAll(groups, ",", ",,"):                                                  "unchanged",
		strings.ReplaceAll(groups, "acme", `" Acme ",""`):                                      "unchanged",

		"Name,Prefix\nacme,192.0.2.0/24":                "g:2: \"acme\" is no address or prefix; write it like 192.0.2.7 or 2001:db8::/32, in the first column",
		"Prefix,Name\nl92.0.2.0/24,big\n" + groups:      "g:2: \"l92.0.2.0/24\" is no address",
		"AS64500,big\n" + groups:                        "g:1: \"as64500\" is no address",
		strings.Repeat("example.net,big\n", 5) + groups: "g:5: \"example.net\" is no address",
		groups + "total,2":                              "g:3: \"total\" is no address",
		`"192.0.2.0/24","acme","tokyo"`:                 "g:1: write a prefix and one name, with no third column",
		"192.0.2.0/24\tacme\ttokyo":                     "g:1: write a prefix and one name, with no third column",
		"192.0.2.0/24,Acme, Inc.":                       "in double quotes",
		"192.0.2.0/24,\"Acme, \"\"A\"\"\nInc.\"":        "g:1: write a prefix and one name",
	} {
		s.save("g", text)
		s.want(byGroups, want)
	}
}

func TestAGroupIsFoundByTheNameInItsCell(t *testing.T) {
	for cell, want := range map[string]string{
		`"Acme, Inc."`: "acme, inc.", `"The ""A"" team; #1"`: `the "a" team; #1`, "Cafe\u0301": "caf\u00e9",
	} {
		s := newShelf(t)
		s.save("g", "0.0.0.0/0,"+cell)
		s.want(byGroups, "created")
		m := s.Current().Find("a")
		if got := string(m.KeyOf(nil, &flowkey.Path{Src: netip.MustParseAddrPort("192.0.2.7:1")})); got != want {
			t.Errorf("%s counts as %q, want %q", cell, got, want)
		}
		if keys, err := m.ParseKey(norm.NFD.String(want)); err != nil || keys[0] != want {
			t.Errorf("%q is looked up as %q: %v", want, keys, err)
		}
	}
}

func TestAMissingKeyFolderIsNamed(t *testing.T) {
	s := newShelf(t)
	s.want(byGroups, "; copy it there")
	if err := os.Remove(s.folder); err != nil {
		t.Fatal(err)
	}
	s.want(byGroups, "make its folder")
	s.save("", "192.0.2.0/24 acme") // as cp leaves it
	s.want(byGroups, "is a file, and must be a folder")
}

// Stored specs hold the digest, so it must stay that of the sorted lines.
func TestTheDigestOfGroupsIsThatOfTheirSortedLines(t *testing.T) {
	rng, seen := rand.New(rand.NewPCG(1, 1)), map[netip.Prefix]bool{}
	for range 5000 {
		var octets [16]byte
		for i := range 4 {
			octets[i] = byte(rng.IntN(4) << rng.IntN(7))
		}
		address, _ := netip.AddrFromSlice(octets[:4+12*rng.IntN(2)])
		seen[netip.PrefixFrom(address, rng.IntN(33)).Masked()] = true
	}
	var lines []string
	for _, prefix := range slices.SortedFunc(maps.Keys(seen), netip.Prefix.Compare) {
		lines = append(lines, fmt.Sprintf("%s g%d\n", prefix, rng.IntN(50)))
	}
	want := fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Join(lines, ""))))
	slices.Reverse(lines)
	s := newShelf(t)
	for i, end := range []string{"\n", "\r\n", "\r"} {
		s.save("g", strings.ReplaceAll(strings.Join(lines, ""), "\n", end))
		s.want(byGroups, []string{"created", "unchanged", "unchanged"}[i])
		if got := s.Current().Find("a").Written.GetKeyDigest(); got != want {
			t.Errorf("with %q, got %s, want %s", end, got, want)
		}
	}
}

func TestIPv4WrittenAsIPv6IsIPv4(t *testing.T) {
	s := newShelf(t)
	s.save("g", "::ffff:10.0.0.0/104 inside")
	s.want(`{name: a, value: bytes, key: src_group, key_file: g, predicate: 'src in "::ffff:10.0.0.0/104"'}`, "created")
	m := s.Current().Find("a")
	for source, want := range map[string]bool{"10.1.2.3:1": true, "11.0.0.1:1": false, "[2001:db8::1]:1": false} {
		path := &flowkey.Path{Src: netip.MustParseAddrPort(source)}
		picked := m.Where.Judge(path) == field.Yes
		if key := string(m.KeyOf(nil, path)); picked != want || (key == "inside") != want {
			t.Errorf("%s: picked is %v, and its group %s", source, picked, key)
		}
	}
	s.save("g", "::ffff:0:0/96 bogons")
	s.want(byGroups, "every IPv4 address")
	s.save("g", "::ffff:10.0.0.1/104 inside")
	s.want(byGroups, "10.0.0.1/8 has bits beyond its length")
}
