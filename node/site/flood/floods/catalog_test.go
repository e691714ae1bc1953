package floods

import (
	"log/slog"
	"math"
	"net/netip"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/site/flood"
)

type rule = treelinev1.FloodRule

func TestRules(t *testing.T) {
	book, err := ledger.Open(nil)
	if err != nil {
		t.Fatal(err)
	}
	c := NewCatalog(book, slog.New(slog.DiscardHandler))
	_, err = c.Apply(secret.Credential{}, []*rule{
		{Prefix: " ALL ", BitsPerS: new(8e9)}, {Prefix: "10.0.0.0/8", PacketsPerS: new(20000.0)},
		{Prefix: "10.1.1.1", SynsPerS: new(500.0)}, {Prefix: "2001:DB8::/32", Exempt: true},
	})
	if err != nil {
		t.Fatal(err)
	}
	// Another node reads the same from the ledger, and a client from the list.
	other := NewCatalog(book, slog.New(slog.DiscardHandler))
	for _, s := range []*flood.Settings{c.Current().Settings, other.Current().Settings, SettingsOf(c.List())} {
		if got := s.Least(netip.MustParsePrefix("10.1.1.1/32")); got != (flood.Rates{20000, 1e9, 500}) {
			t.Errorf("got %v", got)
		}
		if !s.Exempts(netip.MustParseAddr("2001:db8::1")) || s.Exempts(netip.MustParseAddr("10.1.1.1")) {
			t.Error("the wrong address is exempt")
		}
	}

	if err := privacy.SetMask(secret.Credential{}, book, mask.Keeping(24, 48)); err != nil {
		t.Fatal(err)
	}
	if problem := c.List().GetRules()[2].GetProblem(); !strings.Contains(problem, "write 10.1.1.0/24") {
		t.Errorf("under a mask: %q", problem)
	}
	for want, bad := range map[string]*rule{
		"finer than the mask": {Prefix: "10.2.2.2", Exempt: true},
		"choose one":          {Prefix: "10.2.0.0/16", Exempt: true, SynsPerS: new(500.0)},
		"give a rate":         {Prefix: "10.2.0.0/16"},
		"from 100 packets":    {Prefix: "10.2.0.0/16", PacketsPerS: new(math.NaN())},
		"from 1 Mbit/s":       {Prefix: "10.2.0.0/16", BitsPerS: new(0.0)},
		"exempt 0.0.0.0/0":    {Prefix: "all", Exempt: true},
		"named twice":         {Prefix: "10.3.0.0/16", Exempt: true},
		"10.2.0.0/16":         {Prefix: "10.2.0.1/16", Exempt: true},
	} {
		_, err := c.Apply(secret.Credential{}, []*rule{{Prefix: "10.3.0.0/16", Exempt: true}, bad})
		if err == nil || !strings.Contains(err.Error(), want) || len(c.List().GetRules()) != 4 {
			t.Errorf("got %v, want %q and no change", err, want)
		}
	}

	if name, err := c.Delete(secret.Credential{}, "10.1.1.1/32"); name != "10.1.1.1" || err != nil {
		t.Errorf("deleted %q: %v", name, err)
	}
	if _, err := c.Delete(secret.Credential{}, "10.1.1.1"); err == nil {
		t.Error("it was deleted twice")
	}
}

func TestTheLedgerHasNoTargetFinerThanTheMask(t *testing.T) {
	book, err := ledger.Open(nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := privacy.SetMask(secret.Credential{}, book, mask.Keeping(24, 48)); err != nil {
		t.Fatal(err)
	}
	c := NewCatalog(book, slog.New(slog.DiscardHandler))
	err = c.SetFlooded([]netip.Prefix{netip.MustParsePrefix("10.1.1.1/32"), netip.MustParsePrefix("10.1.1.2/32")})
	if got := c.Flooded(); err != nil || len(got) != 1 || got[0].String() != "10.1.1.0/24" {
		t.Errorf("got %v, %v", got, err)
	}
}
