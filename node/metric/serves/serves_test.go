package serves_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/metric/serves"
)

var roster = dht.NewSet("jp/a", "jp/b", "jp/core")

func read(text string) ([]serves.Claim, error) {
	claims, err := serves.Read("f", strings.NewReader(text))
	if err != nil {
		return nil, err
	}
	return claims, serves.Check(claims, nil)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const want = "jp/core [] jp/a [192.0.2.0/24 2001:db8::/32] jp/b [198.51.100.7/32] "
	for _, text := range []string{
		"nothing jp/core\n192.0.2.0/24 jp/a\n198.51.100.7 jp/b\n2001:db8::/32 jp/a",
		"\ufeffPrefix;Site\r\nNothing;JP/Core\r\n\r\n192.0.2.0/24;jp/a;\r\n::ffff:198.51.100.7;/jp/b\r\n2001:DB8::/32;jp/a\r\n",
		"# ours\n\"nothing\",\"jp/core\"\n\"192.0.2.0/24\",\"jp/a\"\n\t198.51.100.7/32\tjp/b \r2001:db8::/32, jp/a\n",
	} {
		claims, err := read(text)
		got := ""
		for _, c := range claims {
			got += fmt.Sprintln(c.Site, c.Prefixes)
		}
		if got = strings.ReplaceAll(got, "\n", " "); got != want || err != nil {
			t.Errorf("%q gives %s, %v", text, got, err)
		}
	}
}

func TestMistakesAreRefusedWithTheirLine(t *testing.T) {
	for text, want := range map[string]string{
		"10.0.0.0/8 jp/a\n\n10.1.0.0/16 jp/b":    "f:3: 10.1.0.0/16 overlaps 10.0.0.0/8 of jp/a (f:1); an address has one site",
		"10.1.0.0/16 jp/a\n10.0.0.0/8 jp/b":      "f:2: 10.0.0.0/8 overlaps 10.1.0.0/16 of jp/a (f:1)",
		"2001:db8::/32 jp/a\n2001:db8::/32 jp/a": "f:2: 2001:db8::/32 overlaps 2001:db8::/32 of jp/a (f:1); remove the one that adds nothing",
		"10.0.0.0/8 jp/a\n10.0.0.300/24 jp/b":    `f:2: "10.0.0.300/24" is no address or prefix`,
		"10.0.0.1/8 jp/a":                        "f:1: 10.0.0.1/8 has bits beyond its length",
		"10.0.0.0/8":                             "f:1: it names no site",
		"10.0.0.0/8 jp/a 11.0.0.0/8":             "f:1: bad site name",
		"jp/a 10.0.0.0/8":                        "in the first column",
		"jp/core nothing":                        "in the first column",
		"10.0.0.0/8 jp/a\nnothing jp/a":          "f:2: jp/a cannot serve both",
		"# none\n":                               "f names no site",
	} {
		if _, err := read(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

type node struct {
	*serves.Catalog
	t      *testing.T
	ledger *ledger.Ledger
	now    *time.Time
}

func newNode(t *testing.T, s *store.Store, now *time.Time) *node {
	l, err := ledger.Open(s)
	if err != nil {
		t.Fatal(err)
	}
	clock, quiet := func() time.Time { return *now }, slog.New(slog.DiscardHandler)
	l.SetOwner(ledger.Owner{Site: "jp/a", Now: clock, Log: quiet})
	return &node{serves.NewCatalog(l, clock, quiet), t, l, now}
}

func (n *node) apply(text string) (*treelinev1.ApplyServesResponse, error) {
	claims, err := serves.Read("f", strings.NewReader(text))
	if err != nil {
		n.t.Fatal(err)
	}
	var messages []*treelinev1.Claim
	for _, c := range claims {
		messages = append(messages, c.Message())
	}
	*n.now = n.now.Add(time.Millisecond)
	defer n.Refresh()
	return n.Apply(secret.Credential{}, messages, roster)
}

// mustApply returns the tick from which the change holds.
func (n *node) mustApply(text string) aggregate.Tick {
	response, err := n.apply(text)
	if err != nil {
		n.t.Fatal(err)
	}
	return aggregate.Tick(response.GetFrom().GetSeconds())
}

func (n *node) hear(entries ...ledger.Entry) {
	n.ledger.Merge(n.ledger.Cluster(), entries)
	n.Refresh()
}

func (n *node) owner(tick aggregate.Tick, address string) dht.Site {
	table := n.Current().At(tick)
	if owner, _, _ := table.Place(netip.MustParseAddr(address), netip.IPv6Loopback()); owner != serves.Nobody {
		return table.Sites[owner]
	}
	return ""
}

func TestAChangeHoldsFromItsTickAndSurvivesARestart(t *testing.T) {
	now, folder := time.Unix(1e9, 0), t.TempDir()
	s, err := store.Open(folder, "jp/a")
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	n := newNode(t, s, &now)
	first := n.mustApply("10.0.0.0/8 jp/a\nnothing jp/core")
	now = now.Add(time.Minute)
	second := n.mustApply("10.0.0.0/8 jp/b\nnothing jp/a")
	if n.owner(second-1, "10.1.1.1") != "jp/a" || n.owner(second, "::ffff:10.1.1.1") != "jp/b" || second != first+60 {
		t.Errorf("the changes at %d and %d do not hold from then", first, second)
	}
	if !newNode(t, s, &now).Current().At(second - 1).Lacking {
		t.Error("a node that starts before a change claims to know what it replaced")
	}

	now = now.Add(time.Minute)
	stamp := n.Current().At(second).Stamp
	n = newNode(t, s, &now)
	if table := n.Current().At(second); n.owner(second, "10.1.1.1") != "jp/b" || table.Lacking || table.Stamp != stamp {
		t.Errorf("after a restart the table is %+v", table.Sites)
	}
	if again, err := n.apply("10.0.0.0/8 jp/b"); err != nil || again.From != nil || again.GetSites()[0].GetOutcome() != "unchanged" {
		t.Errorf("applied again: %v, %v", again, err)
	}
	deleted, err := n.Delete(secret.Credential{}, "JP/b")
	n.Refresh()
	from := aggregate.Tick(deleted.GetFrom().GetSeconds())
	if err != nil || n.owner(from-1, "10.1.1.1") != "jp/b" || !n.Current().At(from).Empty() {
		t.Errorf("deleted: %v, %v", deleted, err)
	}
	if _, err := n.Delete(secret.Credential{}, "jp/b"); status.Code(err) != codes.NotFound {
		t.Errorf("deleted twice: %v", err)
	}
}

func TestARefusalChangesNothing(t *testing.T) {
	n := newNode(t, nil, new(time.Unix(1e9, 0)))
	n.mustApply("10.0.0.0/8 jp/a")
	before := n.ledger.Digest()
	for text, want := range map[string]string{
		"nothing jp/core\n10.2.0.0/16 jp/b": "jp/b: 10.2.0.0/16 overlaps 10.0.0.0/8 of jp/a; to move it",
		"11.0.0.0/8 jp/b\nnothing jp/cor":   `no site jp/cor on the roster, which a site joins when its node first starts; did you mean "jp/core"?`,
	} {
		if _, err := n.apply(text); status.Code(err) != codes.InvalidArgument || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
	if _, err := n.Apply(secret.Credential{}, []*treelinev1.Claim{{Site: "jp/a"}}, roster); err == nil || n.ledger.Digest() != before {
		t.Errorf("a claim that says nothing gives %v, or the ledger has changed", err)
	}
}

func TestChangesMadeAtOnceLeaveOneOwnerAndAreListed(t *testing.T) {
	now := time.Unix(1e9, 0)
	a, b := newNode(t, nil, &now), newNode(t, nil, &now)
	a.mustApply("10.0.0.0/8 jp/a\n11.0.0.0/8 jp/a")
	from := b.mustApply("10.0.0.0/8 jp/b\n11.1.0.0/16 jp/b")
	a.hear(b.ledger.All()...)
	b.hear(a.ledger.All()...)
	for _, n := range []*node{a, b} {
		if n.owner(from, "10.0.0.1") != "jp/a" || n.owner(from, "11.1.0.1") != "jp/b" || n.owner(from, "11.2.0.1") != "jp/a" {
			t.Error("the nodes do not give the prefixes their owners")
		}
		list := n.List(dht.Root, dht.Set{"jp/b"}).GetSites()
		if !strings.Contains(list[0].GetProblem(), "off the roster") || !strings.Contains(list[1].GetProblem(), "overlaps 10.0.0.0/8 of jp/a") {
			t.Errorf("the list is %v", list)
		}
	}
	if a.Current().At(from).Stamp != b.Current().At(from).Stamp {
		t.Error("the stamps differ")
	}
}

// many has the longest prefixes that there are, which begin with a group of their own.
func many(group, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "2001:%x:ffff:ffff:ffff:ffff:%x:%x/128 jp/a\n", 0xf000+group, 0xf000+i/4096, 0xf000+i%4096)
	}
	return text.String()
}

func TestOfTwoLargeClaimsOneWinsEveryPart(t *testing.T) {
	now := time.Unix(1e9, 0)
	a, b, c := newNode(t, nil, &now), newNode(t, nil, &now), newNode(t, nil, &now)
	a.mustApply(many(1, 4300))
	from := b.mustApply(many(2, 1500))
	entries := append(a.ledger.All(), b.ledger.All()...)
	rand.Shuffle(len(entries), func(i, j int) { entries[i], entries[j] = entries[j], entries[i] })
	for _, e := range entries {
		c.hear(e)
		if table := c.Current().At(from); !table.Lacking && !table.Empty() {
			if count := len(c.List(dht.Root, roster).GetSites()[0].GetServes().GetPrefixes()); count != 4300 && count != 1500 {
				t.Fatalf("a claim of %d prefixes is in use", count)
			}
		}
	}
	if c.owner(from, "2001:f002:ffff:ffff:ffff:ffff:f000:f5db") != "jp/a" || c.Current().At(from).Stamp != b.Current().At(from).Stamp {
		t.Error("the later claim does not stand")
	}
	c.mustApply("nothing jp/a")
	if stored := c.ledger.List(ledger.Serves); len(stored) != 1 {
		t.Errorf("%d parts are left", len(stored))
	}
}

func TestTooManyPrefixesAreRefused(t *testing.T) {
	standing := []serves.Claim{{Site: "jp/a"}}
	claims := []serves.Claim{{Site: "jp/b", Prefixes: make([]netip.Prefix, serves.MaxPrefixes+1)}}
	if err := serves.Check(claims, standing); !strings.Contains(fmt.Sprint(err), "may serve 150000 prefixes") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkPlace(b *testing.B) {
	claim := serves.Claim{Site: "jp/a"}
	for i := range 100_000 {
		claim.Prefixes = append(claim.Prefixes, netip.PrefixFrom(netip.AddrFrom4([4]byte{byte(10 + i>>16), byte(i >> 8), byte(i), 0}), 24))
	}
	table := serves.NewTable([]serves.Claim{claim})
	for i := 0; b.Loop(); i += 7919 {
		table.Place(claim.Prefixes[i%len(claim.Prefixes)].Addr(), netip.AddrFrom4([4]byte{198, byte(i >> 8), byte(i), 1}))
	}
}
