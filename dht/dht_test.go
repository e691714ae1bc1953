package dht_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/dht"
)

func Example() {
	roster, _ := dht.NewRoster("jp/chubu/nagaoka", "jp/chubu/niigata", "jp/kanto/tokyo")
	view := dht.View{Shape: dht.NewShape(roster), Down: dht.Set{"jp/chubu/niigata"}}
	fmt.Println(view.Children("jp"))
	fmt.Println(view.Host("traffic", "jp/chubu"))
	// Output:
	// [jp/chubu jp/kanto]
	// jp/chubu/nagaoka true
}

func TestNamesAsPeopleTypeThem(t *testing.T) {
	for _, text := range []string{"jp/a-1", "JP/A-1", "/jp/a-1/", " jp/a-1\r\n"} {
		if site, err := dht.ParseSite(text); site != "jp/a-1" {
			t.Errorf("%q: got %q, %v", text, site, err)
		}
	}
	for text, want := range map[string]string{
		"/": "empty", "a//b": "empty part", "a b": "' '", "a#0": "'#'", "a/../b": "starts with '.'", "長岡": "ASCII",
		strings.Repeat("a", 201): "longer", strings.Repeat("a/", 9): "parts",
	} {
		if _, err := dht.ParseSite(text); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q: got %v, want an error with %q", text, err, want)
		}
	}
	if zone, err := dht.ParseZone(""); zone != dht.Root {
		t.Errorf("no zone is %q, %v", zone, err)
	}
}

func TestNoNameIsBothSiteAndZone(t *testing.T) {
	roster, _ := dht.NewRoster("jp/a", "jp-b", "jp.c")
	for site, fits := range map[dht.Site]bool{"jp": false, "jp/a/x": false, "jp/a": true, "jp/ab": true, "j": true, "Jp/b": false} {
		if _, err := roster.With(site); (err == nil) != fits {
			t.Errorf("%s: got %v", site, err)
		}
	}
}

func shapeOf(t *testing.T, sites, zones int) *dht.Shape {
	var names []dht.Site
	for i := range sites {
		names = append(names, dht.Site(strings.TrimPrefix(fmt.Sprintf("z%d/s%d", i%zones, i), "z0/")))
	}
	roster, err := dht.NewRoster(names...)
	if err != nil {
		t.Fatal(err)
	}
	return dht.NewShape(roster)
}

func TestShapesAreNarrowAndShallow(t *testing.T) {
	for _, c := range []struct{ sites, zones, height int }{{1, 1, 1}, {16, 1, 1}, {17, 1, 2}, {36, 6, 2}, {600, 40, 3}, {10_000, 1, 4}} {
		shape := shapeOf(t, c.sites, c.zones)
		var walk func(dht.Vertex) dht.Set
		walk = func(v dht.Vertex) (sites dht.Set) {
			children := shape.Children(v)
			if len(children) == 0 {
				return dht.Set{dht.Site(v)}
			}
			for _, child := range children {
				if parent, _ := shape.Parent(child); parent != v || !child.Valid() || !v.Above(child) || child.Above(v) {
					t.Fatalf("%s is a child of %s, and its parent is %s", child, v, parent)
				}
				sites = append(sites, walk(child)...)
			}
			if slices.Sort(sites); len(children) > dht.MaxFanIn || !slices.Equal(sites, shape.Sites(v)) {
				t.Fatalf("%s has %d children, or the wrong sites", v, len(children))
			}
			return sites
		}
		if sites := walk(dht.Root); len(sites) != c.sites || shape.Height(dht.Root) != c.height {
			t.Errorf("%+v: %d sites, height %d", c, len(sites), shape.Height(dht.Root))
		}
	}
}

func TestVertexOfAnotherRosterReportsToItsZone(t *testing.T) {
	shape := shapeOf(t, 6, 3)
	for v, want := range map[dht.Vertex]dht.Vertex{"z1#01": "z1", "z1/x/y": "z1", "z9#1": dht.Root, "/#0": dht.Root} {
		if parent, _ := shape.Parent(v); parent != want {
			t.Errorf("%s reports to %s, want %s", v, parent, want)
		}
	}
}

func TestRootsSpreadAndADeathMovesOnlyItsOwn(t *testing.T) {
	before := dht.View{Shape: shapeOf(t, 40, 4)}
	roots := map[dht.Site]bool{}
	for i := range 40 {
		metric := fmt.Sprint("metric", i)
		root, _ := before.Host(metric, dht.Root)
		roots[root] = true
		after := dht.View{Shape: before.Shape, Down: dht.Set{root}}
		for _, zone := range before.Zones() {
			was, _ := before.Host(metric, zone)
			if is, _ := after.Host(metric, zone); !zone.MayHold(is) || (is != was) != (was == root) {
				t.Fatalf("%s moved from %s to %s when %s died", zone, was, is, root)
			}
		}
	}
	if len(roots) < 20 {
		t.Errorf("40 metrics have only %d roots", len(roots))
	}
}

func TestSetsAgainstFilters(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	all := dht.NewSet("a", "b", "c", "d", "e", "f")
	keep := func(f func(dht.Site) bool) dht.Set {
		return slices.DeleteFunc(slices.Clone(all), func(s dht.Site) bool { return !f(s) })
	}
	for range 1000 {
		coin := func(dht.Site) bool { return rng.IntN(2) == 0 }
		a, b := keep(coin), keep(coin)
		if !slices.Equal(a.Union(b), keep(func(s dht.Site) bool { return a.Has(s) || b.Has(s) })) ||
			!slices.Equal(a.Minus(b), keep(func(s dht.Site) bool { return a.Has(s) && !b.Has(s) })) ||
			a.Disjoint(b) != (len(keep(func(s dht.Site) bool { return a.Has(s) && b.Has(s) })) == 0) {
			t.Fatalf("%v and %v", a, b)
		}
	}
}

func TestDecliningSiteHostsOnlyIfItMust(t *testing.T) {
	view := dht.View{Shape: shapeOf(t, 3, 1)}
	rank := view.Rank("m", dht.Root)
	view.Declined = dht.Set{rank[0]}
	for want, down := range map[dht.Site]dht.Set{rank[1]: nil, rank[0]: dht.NewSet(rank[1:]...)} {
		view.Down = down
		if host, _ := view.Host("m", dht.Root); host != want {
			t.Errorf("with %v down, %s hosts, want %s", down, host, want)
		}
	}
}

func TestCandidatesAreTheRankWithoutTheDownAndWithTheDeclinedLast(t *testing.T) {
	rng, shape := rand.New(rand.NewPCG(1, 0)), shapeOf(t, 40, 4)
	some := func() dht.Set {
		share := rng.Float64() * 1.1
		return slices.DeleteFunc(slices.Clone(shape.Sites(dht.Root)), func(dht.Site) bool { return rng.Float64() > share })
	}
	for i := range 200 {
		metric, view := fmt.Sprint("metric", i), dht.View{Shape: shape, Down: some(), Declined: some()}
		for _, zone := range shape.Zones() {
			var willing, declined []dht.Site
			for _, site := range shape.Rank(metric, zone) {
				switch {
				case view.Down.Has(site):
				case view.Declined.Has(site):
					declined = append(declined, site)
				default:
					willing = append(willing, site)
				}
			}
			want, got := slices.Concat(willing, declined), slices.Collect(view.Candidates(metric, zone))
			if !slices.Equal(got, want) || view.Live(zone) != (len(want) > 0) {
				t.Fatalf("%s in %s: got %v, want %v", metric, zone, got, want)
			}
		}
	}
}

// Nodes of every release must agree on hosts.
func TestRankIsByTheHashOfMetricAndSite(t *testing.T) {
	for _, metric := range []string{"traffic", strings.Repeat("long", 50)} {
		byHash := func(a, b dht.Site) int {
			return cmp.Compare(xxhash.Sum64String(metric+"\x00"+string(a)), xxhash.Sum64String(metric+"\x00"+string(b)))
		}
		if rank := shapeOf(t, 40, 4).Rank(metric, dht.Root); len(rank) != 40 || !slices.IsSortedFunc(rank, byHash) {
			t.Errorf("%s: got %v", metric, rank)
		}
	}
}

func TestGoroutinesShareAViewAndFindHostsWithoutAllocating(t *testing.T) {
	view := dht.View{Shape: shapeOf(t, 40, 4)}
	var readers sync.WaitGroup
	for reader := range 4 {
		readers.Go(func() {
			for i := range 100 {
				metric := fmt.Sprint(reader, i)
				if host, _ := view.Host(metric, dht.Root); host != view.Rank(metric, dht.Root)[0] {
					t.Errorf("%s is not first in the rank", host)
				}
			}
		})
	}
	readers.Wait()
	if allocations := testing.AllocsPerRun(10, func() { view.Host("traffic", dht.Root) }); allocations > 0 {
		t.Errorf("finding a host allocates %v times", allocations)
	}
}
