package aggregate_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// A path carries some flows past all its sites in each second after from, through until.
type path struct {
	sites       []dht.Site
	flows       int
	from, until aggregate.Tick // 0 for ever
}

type passage struct {
	event
	flow  overlap.Fingerprint
	sites []dht.Site
}

// A network is a cluster whose traffic passes several sites, and which holds each answer to it.
type network struct {
	*cluster
	paths    []path
	passages map[aggregate.Tick][]passage
	samplers map[*aggregate.Window]*overlap.Sampler
	// excused ticks are those in which new overlap has not reached the other metrics yet.
	excused func(*aggregate.Answer) bool
}

func trafficSpecs() []aggregate.Spec {
	total := specOf("total", aggregate.Sum, precision.Tolerance{Relative: 0.02})
	total.Window, total.CarriesFlows = time.Minute, true
	keyed := specOf("keyed", aggregate.Keyed, precision.Tolerance{Share: 0.002, Relative: 0.02})
	keyed.Window = time.Minute
	long := specOf("long", aggregate.Sum, precision.Tolerance{Relative: 0.02})
	long.Window, long.Every = 7*time.Minute, 30*time.Second
	specs := []aggregate.Spec{total, keyed, long, specOf("short", aggregate.Sum, precision.Tolerance{Relative: 0.02})}
	for i := range specs {
		specs[i].Traffic, specs[i].Units = true, []aggregate.Unit{aggregate.Bytes}
	}
	return append(specs, specOf("recorded", aggregate.Sum, precision.Tolerance{}))
}

func newNetwork(t *testing.T, seed uint64, specs []aggregate.Spec, paths ...path) *network {
	var sites []dht.Site
	for _, p := range paths {
		sites = append(sites, p.sites...)
	}
	n := &network{
		cluster: newCluster(t, seed, specs, sites...), paths: paths,
		passages: map[aggregate.Tick][]passage{}, samplers: map[*aggregate.Window]*overlap.Sampler{},
	}
	n.traffic = func(site dht.Site, tick aggregate.Tick) (events []event) {
		for _, p := range n.passed(tick) {
			if slices.Contains(p.sites, site) {
				events = append(events, p.event)
			}
		}
		return events
	}
	var sample overlap.Sample
	n.doubt = func(w *aggregate.Window, site dht.Site, tick aggregate.Tick, _ []event) {
		if w.Spec().CarriesFlows {
			sample = n.sample(w, site, tick)
		}
		w.SetFlows(tick, sample)
	}
	n.inspect = n.hold
	return n
}

func (n *network) sample(w *aggregate.Window, site dht.Site, tick aggregate.Tick) overlap.Sample {
	if n.samplers[w] == nil {
		n.samplers[w] = overlap.NewSampler(site, time.Minute)
	}
	for _, p := range n.passed(tick) {
		if slices.Contains(p.sites, site) {
			n.samplers[w].Add(p.flow, p.amount)
		}
	}
	return n.samplers[w].Close(int64(tick))
}

func (n *network) passed(tick aggregate.Tick) []passage {
	if passages, known := n.passages[tick]; known || tick <= epoch {
		return passages
	}
	rng := rand.New(rand.NewPCG(n.rng.Uint64(), 0))
	var passages []passage
	for i, p := range n.paths {
		if tick <= epoch+p.from || p.until != 0 && tick > epoch+p.until {
			continue
		}
		for range p.flows {
			e := event{fmt.Sprint("k", i+rng.IntN(3)), 10_000 + rng.Uint64N(20_000)}
			passages = append(passages, passage{e, overlap.Fingerprint(rng.Uint64()), p.sites})
		}
	}
	n.passages[tick] = passages
	return passages
}

// once counts the bytes, the flows and each key's bytes that passed an answer's sites.
func (n *network) once(a *aggregate.Answer) map[string]float64 {
	counts := map[string]float64{}
	for ago := range aggregate.Tick(a.Window / time.Second) {
		for _, p := range n.passed(a.Tick - ago) {
			if slices.ContainsFunc(p.sites, a.Coverage.Has) {
				counts["amount"] += float64(p.amount)
				counts[p.key] += float64(p.amount)
				counts["count"]++
			}
		}
	}
	return counts
}

// hold checks lo. The cluster's oracle has checked that hi is at least the sum of the counts.
func (n *network) hold(a *aggregate.Answer) {
	if a.Metric == "recorded" || n.excused != nil && n.excused(a) {
		return
	}
	truth, values := n.once(a), slices.Clone(a.Values)
	for _, k := range a.Top {
		values = append(values, aggregate.Value{Name: k.Key, Lo: float64(k.Lo)})
	}
	for _, v := range values {
		if v.Lo > truth[v.Name] {
			n.t.Fatalf("%s in %s at %d: %v is over the %v that passed %v", a.Metric, a.Zone, a.Tick-epoch, v, truth[v.Name], a.Coverage)
		}
	}
}

func (n *network) askAll(site dht.Site, zones ...dht.Vertex) {
	for _, spec := range n.specs {
		for _, zone := range zones {
			n.ask(site, spec.Name, zone)
		}
	}
}

// expect wants the first value's lo to be at least a share of the truth, and the sites named.
func (n *network) expect(metric string, zone dht.Vertex, share float64, sites ...dht.Site) {
	n.t.Helper()
	a := n.answer(metric, zone)
	lo := a.Values[0].Lo / n.once(a)["amount"]
	if lo < share || !slices.Equal(a.Overlapping, dht.NewSet(sites...)) || slices.Contains(a.Causes, aggregate.ByOverlap) != (sites != nil) {
		n.t.Errorf("%s in %s has %.2f of the truth for lo, the causes %v, and names %v", metric, zone, lo, a.Causes, a.Overlapping)
	}
}

func on(flows int, sites ...dht.Site) path { return path{sites: sites, flows: flows} }

var backbone = []path{
	on(4, "jp/east/edge"), on(6, "jp/east/edge", "jp/west/core"), on(4, "jp/west/edge"), on(6, "jp/west/edge", "jp/west/core"),
	on(5, "us/a"), on(5, "us/b"), on(8, "eu/a"), on(3, "eu/a", "eu/b", "eu/c"), on(2, "eu/a", "eu/small"),
}

func TestZonesHoldTheTrafficCountedOnce(t *testing.T) {
	n := newNetwork(t, 1, trafficSpecs(), backbone...)
	n.askAll("us/a", dht.Root, "jp", "jp/west", "jp/east", "us", "eu")
	n.run(62 * time.Second)
	for _, metric := range []string{"total", "keyed"} {
		n.expect(metric, "jp", 0.8, "jp/east/edge", "jp/west/core", "jp/west/edge")
		n.expect(metric, "jp/west", 0.8, "jp/west/core", "jp/west/edge")
		n.expect(metric, "eu", 0.95, "eu/a", "eu/b", "eu/c", "eu/small")
		n.expect(metric, "jp/east", 0.98)
		n.expect(metric, "us", 0.98)
	}
	if a := n.answer("total", "jp"); a.Confidence != precision.Confidence || !a.WithinTolerance {
		t.Errorf("a bound by the sample has the confidence %v, and is within tolerance: %t", a.Confidence, a.WithinTolerance)
	}
	if a := n.answer("recorded", "jp"); a.Values[0].Lo != a.Values[0].Hi || a.Overlapping != nil || !n.answer("total", "us").Certain() {
		t.Errorf("what is no traffic, or is not shared, is in doubt: %+v", a)
	}
}

func TestOverlapIsHeldThroughFaults(t *testing.T) {
	for seed := range max(*seeds/10, 1) {
		n := newNetwork(t, seed, trafficSpecs()[:2], backbone[:6]...)
		n.delay = func() time.Duration { return time.Duration(n.rng.IntN(200)) * time.Millisecond }
		n.askAll("us/a", dht.Root, "jp", "jp/west")
		n.run(5 * time.Second)
		for _, site := range []dht.Site{"jp/west/core", "jp/east/edge", "jp/west/edge"} {
			n.sever(n.pipes[n.rng.IntN(len(n.pipes))])
			n.run(2 * time.Second)
			n.nodes[site].frozen = true
			n.run(5 * time.Second)
			if a := n.answer("keyed", "jp"); !a.Overlapping.Disjoint(a.Missing) || len(a.Overlapping) == 1 {
				t.Errorf("with %v missing, %v are said to overlap", a.Missing, a.Overlapping)
			}
			n.nodes[site].frozen = false
			n.run(3 * time.Second)
		}
		n.run(10 * time.Second)
		n.expect("keyed", "jp", 0.8, "jp/east/edge", "jp/west/core", "jp/west/edge")
	}
}

func TestSuddenOverlapIsNoticedInATickAndForgottenInMinutes(t *testing.T) {
	const begins, ends = 20, 30
	specs := trafficSpecs()
	n := newNetwork(t, 1, slices.Delete(specs, 1, 2)[:3], on(1, "a"), on(1, "b"), path{[]dht.Site{"a", "b"}, 5, begins, ends})
	n.excused = func(a *aggregate.Answer) bool { return a.Metric != "total" && a.Tick == epoch+begins+1 }
	n.askAll("a", dht.Root)
	n.run(begins * time.Second)
	n.expect("total", dht.Root, 0.98)
	n.run((ends-begins)*time.Second + aggregate.Remembered)
	n.expect("total", dht.Root, 0.9, "a", "b")
	n.run(65 * time.Second)
	n.expect("total", dht.Root, 0.98)
	n.expect("long", dht.Root, 0.45, "a", "b")

	n.sent = nil
	n.run(7 * time.Minute)
	n.expect("long", dht.Root, 0.98)
	for _, s := range n.sent {
		if slices.ContainsFunc(s.Frame.Grants, func(g aggregate.Grant) bool { return g.Verdicts != nil }) {
			t.Fatalf("%s sends a verdict in calm", s.from)
		}
	}
}

func TestNewRulesOfOwnershipEndOverlapWithinASpan(t *testing.T) {
	const changes = 10
	n := newNetwork(t, 1, trafficSpecs()[:2], on(1, "a"), on(1, "b"), path{[]dht.Site{"a", "b"}, 2, 0, changes})
	sample := n.doubt
	n.doubt = func(w *aggregate.Window, site dht.Site, tick aggregate.Tick, events []event) {
		sample(w, site, tick, events)
		if tick > epoch+changes {
			w.SetStamp(7)
		}
	}
	n.askAll("a", dht.Root)
	n.run(changes*time.Second + time.Minute + 3*time.Second)
	n.expect("keyed", dht.Root, 0.98)
}

func TestOverlapIsNoticedAcrossTheGroupsOfALargeZone(t *testing.T) {
	paths := []path{on(4, "z/s0", "z/s1", "z/s2", "z/s3")}
	for i := range 20 {
		paths = append(paths, on(1, dht.Site(fmt.Sprint("z/s", i))))
	}
	n := newNetwork(t, 1, trafficSpecs()[:2], paths...)
	n.askAll("z/s9", "z")
	n.run(8 * time.Second)
	n.expect("keyed", "z", 0.75, paths[0].sites...)
}

func TestANodeWithNoVerdictGivesNoFalseLo(t *testing.T) {
	n := newNetwork(t, 1, trafficSpecs()[:2], on(5, "a", "b"))
	for _, m := range n.nodes {
		m.windows = m.windows[1:] // so the tree that carries the flows never reports
	}
	n.askAll("a", dht.Root)
	n.run(4 * time.Second)
	if a := n.answer("keyed", dht.Root); a.Sites != 2 || a.Values[0].Lo == 0 {
		t.Errorf("got %+v", a)
	}
}

func TestReadingsCombineToTheTrafficCountedOnce(t *testing.T) {
	paths := slices.Concat(backbone[:6], []path{{[]dht.Site{"us/a", "us/b"}, 20, 0, 10}})
	n := newNetwork(t, 1, trafficSpecs()[:3], paths...)
	for _, m := range n.nodes {
		m.engine.SetView(dht.View{Shape: m.engine.View().Shape, Down: n.sites.Minus(dht.Set{m.site})})
	}
	n.run(80*time.Second + aggregate.Grace)
	for i, spec := range n.specs {
		for zone, sites := range map[dht.Vertex]dht.Set{"jp": n.sites[:3], "us": n.sites[3:]} {
			var readings []aggregate.Report
			for _, site := range sites {
				readings = append(readings, n.nodes[site].windows[i].Read(site, nil))
			}
			a, err := aggregate.Combine(spec, zone, epoch+80, sites, readings, nil)
			if err != nil {
				t.Fatal(err)
			}
			n.hold(a)
			n.answers[a.Topic] = a
		}
	}
	n.expect("keyed", "jp", 1, n.sites[:3]...)
	n.expect("keyed", "us", 1)
	n.expect("long", "us", 0.5, n.sites[3:]...)
}
