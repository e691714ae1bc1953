package placement_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
)

const declarations = "EVENT A(k int, note text); EVENT B(k int, note text); EVENT C(k int, note text);\n"

// input makes an event of one of those types.
func input(d *placement.Deployment, name string, at event.Time, site dht.Site, k int, note string) event.Event {
	return d.Program.Type(name).New(at, []event.Value{event.IntOf(int64(k)), event.TextOf(note), event.TextOf(string(site))})
}

func TestWhereRulesRun(t *testing.T) {
	pair := func(where, zone string) string {
		return fmt.Sprintf("DERIVE D(a.k) PATTERN A a AND B b WHERE %s WITHIN 5s ACROSS ZONE %s;", where, zone)
	}
	const (
		atX = `DERIVE X(a.k) PATTERN A a WHERE a.site = "jp/east/x" ACROSS ZONE "/";`
		atY = `DERIVE Y(a.k) PATTERN A a WHERE a.site = "jp/east/y" ACROSS ZONE "/";`
	)
	for _, test := range []struct{ source, central, distributed string }{
		{`DERIVE D(a.k) PATTERN A a WHERE a.site = "jp/x";`, `[""]`, `[""]`},
		{pair(`a.site = "jp/x" AND b.site = "jp/x"`, ""), `[""]`, `[""]`},
		{pair(`a.k = b.k`, `"jp"`), `["jp"]`, `["jp"]`},
		{pair(`a.site = "jp/east/x"`, `"/"`), `["/"]`, `["/"]`},
		{pair(`a.site = "jp/east/x" AND "jp/east/x" = b.site`, `"/"`), `["/"]`, `["jp/east/x"]`},
		{pair(`a.site = "jp/east/x" AND b.site = "jp/east/y"`, `"/"`), `["/"]`, `["jp/east"]`},
		{pair(`a.site IN "jp/east" AND b.site IN "jp/west"`, `"/"`), `["/"]`, `["jp"]`},
		{pair(`a.site IN "jp" AND a.site IN "jp/east" AND b.site IN ("jp/east/x", "jp/east/y")`, `"/"`), `["/"]`, `["jp/east"]`},
		{pair(`(a.site = "jp/east/x" OR a.k > 1) AND b.site = "jp/east/x"`, `"/"`), `["/"]`, `["/"]`},
		{pair(`a.site NOT IN "jp/east" AND b.site != "jp/east/x"`, `"jp"`), `["jp"]`, `["jp"]`},
		{pair(`a.note = "jp/x" AND b.note IN "jp"`, `"/"`), `["/"]`, `["/"]`},
		// It never leaves its zone, even for sources that it cannot have.
		{pair(`a.site IN "us" AND b.site IN "/"`, `"jp"`), `["jp"]`, `["jp"]`},
		{`DERIVE D(c.k) PATTERN (A a OR B b) AND C c WHERE a.site = "jp/east/x" AND b.site = "jp/west/y" AND c.site = "jp/east/x"
			WITHIN 5s ACROSS ZONE "/";`, `["/"]`, `["jp"]`},
		// What a NOT looks for is a source too.
		{`DERIVE D(a.k) PATTERN SEQ(A a, NOT B b) WHERE a.site = "jp/x" WITHIN 5s ACROSS ZONE "/";`, `["/"]`, `["/"]`},
		// A rule runs at or above those that it builds on.
		{atX + `DERIVE D(x.k) PATTERN X x ACROSS ZONE "/";`, `["/" "/"]`, `["jp/east/x" "jp/east/x"]`},
		{atX + atY + `DERIVE D(x.k) PATTERN X x AND Y y WITHIN 5s ACROSS ZONE "/";`, `["/" "/" "/"]`, `["jp/east/x" "jp/east/y" "jp/east"]`},
		{`DERIVE S(a.k) PATTERN A a; DERIVE D(s.k) PATTERN S s WHERE s.site IN "jp" ACROSS ZONE "/";`, `["" "/"]`, `["" "jp"]`},
		// Rules that have to do with contexts stay together.
		{`CONTEXTS calm, busy;` + atY + `DERIVE D(a.k) PATTERN A a WHERE a.site = "jp/east/x" CONTEXT busy ACROSS ZONE "/";
			INITIATE CONTEXT busy PATTERN B b WHERE b.site = "jp/west/z" ACROSS ZONE "/";`, `["/" "/" "/"]`, `["jp/east/y" "jp" "jp"]`},
	} {
		for policy, want := range map[placement.Policy]string{placement.Central{}: test.central, placement.Distributed{}: test.distributed} {
			if got := fmt.Sprintf("%q", deploy(t, declarations+test.source, policy).At); got != want {
				t.Errorf("%s puts these at %s, want %s:\n%s", policy.Name(), got, want, test.source)
			}
		}
	}
}

func TestWhatASiteSends(t *testing.T) {
	const source = declarations + `DERIVE D(a.k) PATTERN A a WHERE a.k < 3 ACROSS ZONE "jp";`
	for _, test := range []struct {
		policy placement.Policy
		site   dht.Site
		want   int
	}{
		{placement.Central{}, "jp/x", 10}, {placement.Distributed{}, "jp/x", 3}, {placement.Central{}, "us/x", 0},
	} {
		d := deploy(t, source, test.policy)
		site := warmSite(d, test.site)
		for k := range 10 {
			site.Push(new(input(d, "A", end(open), test.site, k, "unread")))
			site.Push(new(input(d, "B", end(open), test.site, k, "unread")))
		}
		// Each event is a head and its k, after the batch's head and the site's name.
		if out, _ := site.Close(); placement.Count(out.Up) != test.want || len(out.Up) != min(test.want, 1)*6+2*test.want {
			t.Errorf("under %s, %s sends %q; want %d events", test.policy.Name(), test.site, out.Up, test.want)
		}
	}
}

func TestAnotherPolicyOrSourceIsAnotherTree(t *testing.T) {
	var hashes []uint64
	for _, policy := range placement.Policies {
		for _, source := range []string{"DERIVE D(a.k) PATTERN A a;", "DERIVE D(b.k) PATTERN B b;"} {
			spec := deploy(t, declarations+source, policy).Spec()
			if slices.Contains(hashes, spec.Hash()) {
				t.Errorf("%s under %s has the hash of another", source, policy.Name())
			}
			hashes = append(hashes, spec.Hash())
		}
	}
}
