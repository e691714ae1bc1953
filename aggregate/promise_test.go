package aggregate_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

var seeds = flag.Uint64("seeds", 12, "how many random clusters hold the promise")

// specOf returns a metric that takes events as fill gives them.
func specOf(name string, kind aggregate.Kind, tolerance precision.Tolerance) aggregate.Spec {
	spec := aggregate.Spec{Name: name, Kind: kind, Window: 4 * time.Second, Every: time.Second, Tolerance: tolerance, Values: []string{"amount"}}
	switch kind {
	case aggregate.Sum, aggregate.Ratio:
		spec.Values = append(spec.Values, "count")
	case aggregate.Keyed:
		spec.Key, spec.Threshold = aggregate.BySite, 0.05
	}
	return spec
}

func banded(tolerance precision.Tolerance) aggregate.Spec {
	spec := specOf("banded", aggregate.Keyed, tolerance)
	spec.Key, spec.Values = aggregate.ByLabel, []string{"samples"}
	for _, edge := range []float64{15, 50, 200, 1000, math.Inf(1)} {
		spec.Bands = append(spec.Bands, aggregate.Band{Name: fmt.Sprint("to ", edge), Edge: edge})
	}
	return spec
}

func randomCluster(t *testing.T, seed uint64) *cluster {
	rng := rand.New(rand.NewPCG(seed, 1))
	var specs []aggregate.Spec
	for kind := aggregate.Sum; kind <= aggregate.Keyed; kind++ {
		tolerances := []precision.Tolerance{{}, {Relative: 0.1}, {Share: 0.01, Relative: 0.02}, {Absolute: 500, Relative: 0.01}}
		spec := specOf(fmt.Sprint("kind", kind), kind, tolerances[rng.IntN(len(tolerances))])
		spec.Every *= time.Duration(1 + rng.IntN(2))
		specs = append(specs, spec)
	}
	specs = append(specs, banded(precision.Tolerance{Relative: 0.1}))
	for i := range specs {
		specs[i] = withContexts(specs[i], rng)
	}
	zones := [][]string{{"a/", "b/x/", "b/y/", ""}, {"a/"}}[seed%4/3] // one zone alone needs groups
	var sites []dht.Site
	for i := range 3 + rng.IntN(9) + 15*int(seed%4/3) {
		sites = append(sites, dht.Site(fmt.Sprint(zones[rng.IntN(len(zones))], "s", i)))
	}
	c := newCluster(t, seed, specs, sites...)
	c.traffic = func(site dht.Site, tick aggregate.Tick) []event {
		// Tides move the totals, and some sites fall wholly silent.
		busy := max(0, 0.5+math.Sin(float64(tick)/7+float64(slices.Index(c.sites, site))))
		events := make([]event, int(busy*float64(c.rng.IntN(30))))
		for i := range events {
			events[i] = event{fmt.Sprint("k", int(1/(c.rng.Float64()+0.01))+int(tick/9)%5), uint64(10 / (c.rng.Float64() + 0.002))}
		}
		return events
	}
	// Congestion comes and goes at single sites, and a flood at all of a zone's.
	c.contexts = func(site dht.Site, tick aggregate.Tick) (names []string) {
		holds := func(place int, span aggregate.Tick) bool {
			return rand.New(rand.NewPCG(seed, uint64(tick/span)<<16|uint64(place))).IntN(2) == 0
		}
		if place := slices.Index(c.sites, site); holds(place, aggregate.Tick(1+place%5)) {
			names = append(names, "congested")
		}
		if holds(int(site[0]), 3) {
			names = append(names, "flooded")
		}
		return names
	}
	return c
}

// withContexts leaves some specs plain, and gives the rest finer contexts or runs them only in some.
func withContexts(spec aggregate.Spec, rng *rand.Rand) aggregate.Spec {
	for _, name := range []string{"congested", "flooded"} {
		if t := spec.Tolerance; rng.IntN(2) == 0 {
			finer := precision.Tolerance{Absolute: t.Absolute * rng.Float64(), Share: t.Share * rng.Float64(), Relative: t.Relative / 5}
			spec.Contexts = append(spec.Contexts, aggregate.Context{Name: name, Tolerance: finer, Threshold: spec.Threshold / float64(1+rng.IntN(2))})
		}
		if rng.IntN(5) == 0 {
			spec.OnlyIn = append(spec.OnlyIn, name)
		}
	}
	return spec
}

func (c *cluster) someSites(share float64) dht.Set {
	return slices.DeleteFunc(slices.Clone(c.sites), func(dht.Site) bool { return c.rng.Float64() >= share })
}

// disturb does one random thing to the cluster.
func (c *cluster) disturb(zones []dht.Vertex) {
	site := c.sites[c.rng.IntN(len(c.sites))]
	switch m := c.nodes[site]; c.rng.IntN(18) {
	case 0:
		c.kill(site)
	case 1, 2:
		m.skew = time.Duration(c.rng.NormFloat64() * float64(300*time.Millisecond))
		c.start(site, c.specs)
	case 3:
		m.frozen = !m.frozen && m.engine != nil
	case 4, 5:
		if len(c.pipes) > 0 {
			c.sever(c.pipes[c.rng.IntN(len(c.pipes))])
		}
	case 6, 7:
		c.believe(site, c.someSites(0.8), c.someSites(0.3))
	case 8:
		c.believe(site, c.sites, nil)
	case 9:
		deaf, mute := c.someSites(0.3), c.someSites(0.3)
		c.blocked = func(from, to dht.Site) bool { return mute.Has(from) && deaf.Has(to) }
	case 10:
		c.undialable = site
	case 11:
		if m.engine != nil {
			m.engine.Restart()
			m.stirred = true
		}
	case 12:
		other := slices.Clone(c.specs[c.rng.IntN(2):])
		other[c.rng.IntN(len(other))].Window *= 2
		c.respec(site, other)
	case 13:
		c.respec(site, c.specs)
	default:
		c.ask(site, c.specs[c.rng.IntN(len(c.specs))].Name, zones[c.rng.IntN(len(zones))])
	}
}

func (c *cluster) zones() []dht.Vertex {
	return c.nodes[c.sites[0]].engine.View().Zones()
}

func (c *cluster) storm(d time.Duration) {
	zones := append(c.zones(), c.sites[0].Vertex())
	for _, spec := range c.specs {
		for _, site := range c.someSites(0.5) {
			c.ask(site, spec.Name, dht.Root)
		}
	}
	c.delay = func() time.Duration { return time.Duration(c.rng.ExpFloat64() * float64(120*time.Millisecond)) }
	for range d / (200 * time.Millisecond) {
		c.disturb(zones)
		c.run(200 * time.Millisecond)
	}
}

func (c *cluster) heal() {
	c.undialable = ""
	c.delay, c.blocked = func() time.Duration { return 0 }, func(_, _ dht.Site) bool { return false }
	for _, site := range c.sites {
		m := c.nodes[site]
		if m.frozen, m.skew = false, 0; m.engine == nil {
			c.start(site, c.specs)
		}
		c.believe(site, c.sites, nil)
		c.respec(site, c.specs)
	}
}

// The cluster judges every answer on the way. Afterwards they must be whole again.
func TestPromiseHoldsThroughFaults(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			c := randomCluster(t, seed)
			c.storm(30 * time.Second)
			if c.judged == 0 {
				t.Error("no answer was judged")
			}
			c.heal()
			for _, spec := range c.specs {
				for _, zone := range c.zones() {
					c.ask(c.sites[0], spec.Name, zone)
				}
			}
			c.run(10 * time.Second)
			for _, spec := range c.specs {
				for _, zone := range c.zones() {
					a := c.answer(spec.Name, zone)
					if age := c.now.Sub(a.Tick.Time()); len(a.Missing) > 0 || a.Warming > 0 && spec.OnlyIn == nil || age > spec.Every+time.Second {
						t.Errorf("%s in %s is %v old, lacks %v, and has %d warming", spec.Name, zone, age, a.Missing, a.Warming)
					}
				}
			}
		})
	}
}

func TestCalmClustersMeetTheTolerance(t *testing.T) {
	for seed := range uint64(4) {
		c := randomCluster(t, seed)
		for _, spec := range c.specs {
			for _, zone := range c.zones() {
				c.ask(c.sites[0], spec.Name, zone)
			}
		}
		c.run(5 * time.Second)
		within, all := map[string]int{}, map[string]int{}
		for range 30 {
			c.run(time.Second)
			for topic, a := range c.answers {
				if all[topic.Metric]++; a.WithinTolerance || a.Expected == 0 {
					within[topic.Metric]++
				}
			}
		}
		for _, spec := range c.specs {
			want := 1.0
			if spec.Kind == aggregate.Keyed {
				want = 0.98 // a floor can pass the threshold as sites wake and fall dormant
			}
			if got := float64(within[spec.Name]) / float64(all[spec.Name]); got < want {
				t.Errorf("seed %d: %.2f of the answers for %+v are within tolerance, want %v", seed, got, spec, want)
			}
		}
	}
}

// The engines are live ones, with deadlines. In the second run the wall clock is in
// another year, and moves on by an hour whenever rules run.
func TestSameCallsGiveSameFrames(t *testing.T) {
	run := func(t *testing.T, rulesTake time.Duration) []sent {
		pauses := 0
		c := randomCluster(t, 3).carryEvents(func(g *aggregate.Gathered) aggregate.Batch {
			pauses++
			time.Sleep(rulesTake)
			return aggregate.Batch{Up: fmt.Append(nil, g.Below, g.Missing), Memo: fmt.Append(nil, g.Tick)}
		})
		c.storm(8 * time.Second)
		if len(c.sent) < 100 || pauses < 5 {
			t.Errorf("%d frames and %d pauses are too few to tell", len(c.sent), pauses)
		}
		return c.sent
	}
	first := run(t, 0)
	synctest.Test(t, func(t *testing.T) { //nolint:forbidigo // it has one goroutine
		if second := run(t, time.Hour); !reflect.DeepEqual(first, second) {
			t.Errorf("two runs of one seed sent %d and %d frames, which differ", len(first), len(second))
		}
	})
}
