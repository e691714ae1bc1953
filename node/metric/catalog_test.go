package metric_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/maxmind/mmdbwriter"
	"github.com/maxmind/mmdbwriter/mmdbtype"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

type shelf struct {
	*metric.Catalog
	t      testing.TB
	book   *ledger.Ledger
	rules  *catalog.Catalog
	folder string
}

func newShelf(t testing.TB) *shelf {
	book, err := ledger.Open(nil)
	if err != nil {
		t.Fatal(err)
	}
	s := &shelf{t: t, book: book, folder: t.TempDir()}
	s.rules = catalog.New(book, slog.New(slog.DiscardHandler))
	s.Catalog = metric.NewCatalog(builtin.Specs(time.Minute), book, s.rules, s.folder, slog.New(slog.DiscardHandler))
	return s
}

func (s *shelf) save(name, text string) {
	if err := os.WriteFile(filepath.Join(s.folder, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// apply gives the first spec's outcome, or the error.
func (s *shelf) apply(text string) string {
	s.t.Helper()
	applied, err := s.Apply(secret.Credential{}, read(s.t, text))
	if s.Refresh(); err != nil {
		return err.Error()
	}
	return applied[0].GetOutcome()
}

func (s *shelf) want(text, outcome string) {
	s.t.Helper()
	if got := s.apply(text); !strings.Contains(got, outcome) {
		s.t.Fatalf("%.80s: got %q, want %q", text, got, outcome)
	}
}

func mmdb(t testing.TB, records map[string]mmdbtype.Map) string {
	tree, err := mmdbwriter.New(mmdbwriter.Options{IncludeReservedNetworks: true, DisableIPv4Aliasing: true})
	for prefix, record := range records {
		if _, network, _ := net.ParseCIDR(prefix); err == nil {
			err = tree.Insert(network, record)
		}
	}
	var file bytes.Buffer
	if err == nil {
		_, err = tree.WriteTo(&file)
	}
	if err != nil {
		t.Fatal(err)
	}
	return file.String()
}

func TestApplying(t *testing.T) {
	s := newShelf(t)
	s.want("{name: a, value: bytes}", "created")
	before := s.Current()
	if s.want("{name: A, value: BYTES}", "unchanged"); s.Current() != before {
		t.Error("the same spec made another set")
	}
	s.want("{name: a, value: bytes, tolerance: 5%}", "tuned")
	s.want("{name: a, value: packets}", "changed")
	s.want("{name: traffic, value: bytes}", "built in")
	s.want("{name: top_src, value: packets, key: src}", "built in")
	s.want("{name: top_src, value: bytes, key: src_prefix}", "changed")
	s.want("[{name: b, value: bytes}, {name: B, value: packets}]", "two specs")
	s.want("[{name: b, value: bytes}, {name: c, value: bytes, key: src_group, key_file: none}]", "has no key file")
	if s.Current().Find("b") != nil || s.Current().Find("top_src").BuiltIn {
		t.Errorf("got %v", s.Current().Specs())
	}
	var many strings.Builder
	for i := len(s.Current().Metrics); i < aggregate.MaxMetrics; i++ {
		fmt.Fprintf(&many, "- {name: m%d, value: bytes}\n", i)
	}
	s.want(many.String(), "created")
	s.want("{name: b, value: bytes}", "may have 300 metrics")
	s.want("{name: a, value: bytes}", "changed")
}

func TestASpecOfAnotherFormatIsLeftAlone(t *testing.T) {
	s := newShelf(t)
	if err := s.book.Put(ledger.Metric, "top_src", `{"format":4,"spec":{"name":"top_src","values":["bytes"],"key":"src"}}`); err != nil {
		t.Fatal(err)
	}
	if s.Refresh(); s.Current().Find("top_src") != nil || !strings.Contains(s.Current().Unusable["top_src"], "upgrade") {
		t.Errorf("got %+v", s.Current())
	}
}

func TestKeyFiles(t *testing.T) {
	const spec, groups = "{name: a, value: bytes, key: src_group, key_file: g}", "192.0.2.0/24 acme\n192.0.2.7 big corp\n"
	s := newShelf(t)
	s.save("g", groups)
	s.want(spec, "created")
	for text, want := range map[string]string{
		"\ufeffPrefix,Name\r\n\r\n# ours\r\n\"192.0.2.7/32\",\"Big Corp\",\r\n192.0.2.0/24;\tACME": "unchanged",
		groups + "192.0.2.0/24 other":             `g:3: 192.0.2.0/24 is already in the group "acme"`,
		"192.0.2/24 acme":                         "g:1: \"192.0.2/24\" is no address",
		"192.0.2.0/24":                            "g:1: write a prefix and one name",
		"192.0.2.0/24,acme,tokyo":                 "g:1: write a prefix and one name",
		"\xff\xfe1\x009\x002\x00":                 "UTF-8",
		"192.0.2.0/24,\x93\x8c\x8b\x9e":           "g:1: this is not UTF-8", // Shift JIS, in which any two names would be one
		"R\xe9seau,Nom\n# caf\xe9\n" + groups:     "unchanged",
		strings.ReplaceAll(groups, "\n", "\r"):    "unchanged",
		strings.ReplaceAll(groups, " ", "\u00a0"): "unchanged",
		"# nothing":                               "names no group",
	} {
		s.save("g", text)
		s.want(spec, want)
	}
	if s.Current().Find("a").Unable {
		t.Error("the node gave up the file that it had read")
	}
	s.want("{name: b, value: bytes, key: src_as, key_file: g}", "not a whole MMDB file")
	s.save("as", mmdb(t, map[string]mmdbtype.Map{"192.0.2.0/24": {"asn": mmdbtype.String("AS1")}}))
	s.want("{name: b, value: bytes, key: src_country, key_file: as}", "holds no countries")

	other := newShelf(t)
	other.book.Merge(other.book.Cluster(), s.book.All())
	for _, step := range []struct{ file, problem string }{{"", "has no key file"}, {"192.0.2.0/24 acme", "is not the one"}, {groups, ""}} {
		if step.file != "" {
			other.save("g", step.file)
		}
		other.Refresh()
		if m := other.Current().Find("a"); m.Hash() != s.Current().Find("a").Hash() || m.Unable != (step.problem != "") || !strings.Contains(m.Problem, step.problem) {
			t.Errorf("with %q: got %+v", step.file, m)
		}
	}
}

func TestKeysAsPeopleTypeThem(t *testing.T) {
	s := newShelf(t)
	s.want("[{name: wide, value: bytes, key: client, mask: 20}, {name: tags, value: bytes, key: vlan}, {name: waits, value: rtt, key: server, edges: 5}]", "created")
	for asked, want := range map[string]string{
		"top_dst 2001:DB8::7":         "2001:db8::7",
		"top_dst 192.0.2.0/24":        "give one like 192.0.2.7 or 2001:db8::7",
		"top_dst_prefix 192.0.2.7":    "192.0.2.0/24",
		"wide 192.0.2.7":              "192.0.0.0/20",
		"wide 192.0.2.0/24":           "give one like 192.0.0.0/20 or 2001:db8::/48",
		"top_ports TCP/443":           "tcp/443",
		"top_ports tcp":               "give one like tcp/443, or tcp/0 for the packets with no port",
		"top_ports udp/0":             " udp",
		"top_ports icmp":              " icmp",
		"top_ports 443":               "give one like tcp/443",
		"top_flows tcp 192.0.2.7:1":   `198.51.100.9:443"`,
		"tags 007":                    " 7",
		"tags 4096":                   "give one like 100 or untagged",
		"waits 192.0.2.7":             "192.0.2.7: up to 5 ms 192.0.2.7: over 5 ms",
		"congested_sites JP/Nagaoka/": "jp/nagaoka",
		"traffic 192.0.2.7":           "like top_dst",
	} {
		name, text, _ := strings.Cut(asked, " ")
		m, got := s.Current().Find(name), ""
		keys, err := m.ParseKey(text)
		for _, key := range keys {
			got += " " + m.Key.Format(key)
		}
		if err != nil {
			got = err.Error()
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("%s: got %q, want %q", asked, got, want)
		}
	}
}

// Package catalog lies beneath package builtin, and so spells the name itself.
func TestTheDefaultRulesShareTheHostsOfTraffic(t *testing.T) {
	if got := newShelf(t).rules.Current().Find(catalog.DefaultName).HostedWith; got != builtin.Traffic {
		t.Errorf("they are hosted with %q", got)
	}
}
