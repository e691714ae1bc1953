package aggregate_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// congest puts the sites of a zone in that context from the next tick on, and no others.
func (c *cluster) congest(zone dht.Vertex) {
	c.contexts = func(site dht.Site, _ aggregate.Tick) []string {
		if zone.MayHold(site) {
			return []string{"congested"}
		}
		return []string{"calm"}
	}
}

func TestAContextIsFineFromItsFirstTick(t *testing.T) {
	for _, kind := range []aggregate.Kind{aggregate.Sum, aggregate.Keyed} {
		spec := specOf("m", kind, precision.Tolerance{Relative: 0.1})
		spec.Contexts = []aggregate.Context{{Name: "congested", Tolerance: precision.Tolerance{Relative: 0.01}, Threshold: spec.Threshold / 5}}
		c := newCluster(t, 1, []aggregate.Spec{spec}, "jp/east/a", "jp/east/b", "jp/west/a", "jp/west/b", "us/a")
		c.traffic = func(site dht.Site, tick aggregate.Tick) []event {
			events := []event{{"k", map[bool]uint64{true: 100_000, false: 10_000}[site == "jp/east/a"]}}
			for i := range 50 { // so many passing keys that no site lists them all
				events = append(events, event{fmt.Sprint(tick, "/", i), 1})
			}
			return events
		}
		for _, zone := range []dht.Vertex{"jp/east", "jp", dht.Root} {
			c.ask("us/a", "m", zone)
		}
		want := func(zone dht.Vertex, congested int, least, most float64) {
			t.Helper()
			a := c.answer("m", zone)
			lo, hi := a.Values[0].Lo, a.Values[0].Hi
			if a.Keyed {
				lo, hi = float64(a.Top[0].Lo), float64(a.Top[0].Hi)
			}
			counted := len(a.Contexts) == 0 && congested == 0 || slices.Equal(a.Contexts, []aggregate.ContextSites{{"congested", congested}})
			if width := hi/lo - 1; width < least || width > most || !counted || !a.WithinTolerance {
				t.Errorf("%s is %.4f wide, want %v to %v with %d congested: %+v", zone, width, least, most, congested, a)
			}
		}
		c.run(10500 * time.Millisecond)
		want(dht.Root, 0, 0.08, 0.1)

		c.congest("jp/east/a") // it has 10 parts in 14 of the traffic
		c.run(time.Second)
		want("jp/east", 1, 0.005, 0.015)
		want(dht.Root, 1, 0.01, 0.045)

		c.congest("jp")
		c.run(time.Second)
		want("jp", 4, 0.005, 0.01)
		if a := c.answer("m", "jp"); float64(a.Floor) > spec.Contexts[0].Threshold*a.Values[0].Lo {
			t.Errorf("the floor of %+v is over the context's threshold", a)
		}

		c.congest("nowhere")
		c.run(time.Second)
		want("jp", 0, 0, 0.1)
	}
}

func TestDormantSitesAreNeitherCoveredNorMissing(t *testing.T) {
	spec := specOf("m", aggregate.Keyed, precision.Tolerance{Relative: 0.1})
	spec.OnlyIn = []string{"congested"}
	c := steady(t, spec)
	c.ask("west/a", "m", dht.Root)
	after := func(d time.Duration, want string) {
		t.Helper()
		c.run(d)
		a := c.answer("m", dht.Root)
		if got := fmt.Sprint(a.Sites, " of ", a.Expected, a.Missing, a.Dormant, " dormant ", a.Warming, " warming ", a.Values[0].Known); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
	after(5500*time.Millisecond, "0 of 0 [] 6 dormant 0 warming false")
	c.congest("east")
	after(time.Second, "0 of 0 [] 6 dormant 0 warming false")
	after(time.Second, "3 of 3 [] 3 dormant 3 warming true")
	after(2*time.Second, "3 of 3 [] 3 dormant 3 warming true")
	after(time.Second, "3 of 3 [] 3 dormant 0 warming true")
	c.congest("nowhere")
	after(time.Second, "0 of 0 [] 6 dormant 0 warming false")
	if n := c.updatesIn(10 * time.Second); n != 0 {
		t.Errorf("dormant sites sent %d updates", n)
	}
	c.kill("east/b")
	after(8*time.Second, "0 of 1 [east/b] 5 dormant 0 warming false")
}

func TestALoneSiteNarrowsANewHeavyKeyAtOnce(t *testing.T) {
	spec := specOf("m", aggregate.Keyed, precision.Tolerance{Relative: 0.01})
	spec.OnlyIn = []string{"congested"}
	c := steady(t, spec)
	c.congest("east/a")
	c.traffic = func(_ dht.Site, tick aggregate.Tick) []event {
		events := []event{{fmt.Sprint("heavy", tick), 100_000}}
		for i := range 50 {
			events = append(events, event{fmt.Sprint(tick, "/", i), 1})
		}
		return events
	}
	c.ask("west/a", "m", dht.Root)
	c.run(8500 * time.Millisecond)
	if a := c.answer("m", dht.Root); len(a.Top) != 4 || a.Floor < 1000 || !a.WithinTolerance {
		t.Errorf("got %+v", a)
	}
}

func TestOnlyWhatIsCountedIsInTheHash(t *testing.T) {
	spec := sum
	plain := spec.Hash()
	if spec.Contexts = []aggregate.Context{{Name: "congested"}}; spec.Hash() != plain {
		t.Error("a context's tolerance would empty the window")
	}
	if spec.OnlyIn = []string{"congested"}; spec.Hash() == plain {
		t.Error("sites that count always would be added to those that count in a context")
	}
}

func TestADormantSiteInDoubtIsWarming(t *testing.T) {
	spec := specOf("m", aggregate.Sum, precision.Tolerance{Relative: 0.1})
	spec.OnlyIn = []string{"congested"}
	for _, awake := range []dht.Vertex{"nowhere", "west"} {
		c := steady(t, spec)
		c.congest(awake)
		c.ask("west/a", "m", dht.Root)
		c.run(8500 * time.Millisecond)
		unsure := c.nodes["east/b"]
		unsure.windows[0].DoubtContexts(unsure.closed + 1)
		for second, want := range []uint64{1, 1, 1, 1, 0} {
			if c.run(time.Second); c.answer("m", dht.Root).Warming != want {
				t.Errorf("second %d: want %d warming in %+v", second, want, c.answer("m", dht.Root))
			}
		}
	}
}
