package metric_test

import (
	"net/netip"
	"os"
	"strings"
	"testing"

	"golang.org/x/text/unicode/norm"

	"github.com/treeline-net/treeline/aggregate"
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
		if got := string(m.KeyOf(nil, &aggregate.Path{Src: netip.MustParseAddrPort("192.0.2.7:1")})); got != want {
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
