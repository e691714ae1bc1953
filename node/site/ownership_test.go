package site_test

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/api/wire"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/serves"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flow"
)

const (
	ownedWindow = 5
	ownedStart  = aggregate.Tick(1_700_000_000)
)

// Network n is 10.n.0.0/16. These sites see its traffic, and the first serves it at the start.
// Nobody serves the last, which is the Internet.
var (
	networks = [][]dht.Site{{"jp/east/a"}, {"jp/east/b", "us/d"}, {"jp/west/c"}, {"us/d"}, nil}
	carriers = dht.NewSet("jp/east/a", "jp/east/b", "jp/west/c", "jp/west/core", "us/d")
	places   = []dht.Vertex{dht.Root, "jp", "jp/east", "jp/west", "us", "jp/east/b", "jp/west/core"}
)

// A carrier is real sites, ledgers and engines, joined by the wire's encoding in virtual time.
// It holds each answer to the packets that passed its sites.
type carrier struct {
	t     *testing.T
	rng   *rand.Rand
	now   time.Time
	nodes map[dht.Site]*carrierNode
	wires map[[2]aggregate.Stream]*codec

	passed  map[aggregate.Tick][]passage // by the tick that ends the second
	answers map[aggregate.Topic]*aggregate.Answer
	judged  int
}

type carrierNode struct {
	site    *site.Site
	engine  *aggregate.Engine
	ledger  *ledger.Ledger
	catalog *serves.Catalog
	roster  dht.Set
	blind   bool // it is missing from every answer
	deaf    bool // it hears no gossip
}

type codec struct {
	wire.Encoder
	wire.Decoder
}

type passage struct {
	flow.Delta
	sites dht.Set
}

func newCarrier(t *testing.T, seed uint64, owns map[dht.Site]string) *carrier {
	c := &carrier{
		t: t, rng: rand.New(rand.NewPCG(seed, 0)), now: (ownedStart - 60).Time(), nodes: map[dht.Site]*carrierNode{},
		wires: map[[2]aggregate.Stream]*codec{}, passed: map[aggregate.Tick][]passage{},
		answers: map[aggregate.Topic]*aggregate.Answer{},
	}
	specs := slices.DeleteFunc(builtin.Specs(ownedWindow*time.Second), func(s aggregate.Spec) bool {
		return !slices.Contains([]string{"traffic", "top_dst", "rtt", "direction"}, s.Name)
	})
	roster, _ := dht.NewRoster(carriers...)
	clock, quiet := func() time.Time { return c.now }, slog.New(slog.DiscardHandler)
	for _, name := range carriers {
		n := &carrierNode{roster: carriers, ledger: must(ledger.Open(nil))}
		n.ledger.SetOwner(ledger.Owner{Site: string(name), Now: clock, Log: quiet})
		n.catalog = serves.NewCatalog(n.ledger, clock, quiet)
		n.engine = must(aggregate.NewEngine(aggregate.Config{Site: name, Specs: specs}))
		n.engine.SetView(dht.View{Shape: dht.NewShape(roster)})
		c.nodes[name] = n
	}
	if owns == nil {
		c.apply("jp/east/a", "jp/east/a 0", "jp/east/b 1", "jp/west/c 2", "us/d 3", "jp/west/core")
	}
	c.now = ownedStart.Time()
	c.gossip()
	for name, n := range c.nodes {
		n.site = must(site.New(site.Config{
			Name: name, Window: ownedWindow * time.Second, Since: ownedStart, Metrics: metric.Plain(specs),
			Serves: n.catalog.Current(), Roster: carriers, Owns: must(field.CompilePredicate(owns[name], field.Files{})),
		}))
	}
	for _, spec := range specs {
		for _, zone := range places {
			c.nodes["jp/east/a"].engine.Ask(spec.Tree().At(zone))
		}
	}
	return c
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// apply takes claims like "us/d 1 3", which is a site and its networks.
func (c *carrier) apply(at dht.Site, claims ...string) {
	var messages []*treelinev1.Claim
	for _, claim := range claims {
		m, networks := &treelinev1.Claim{}, [2]int{}
		count, _ := fmt.Sscan(claim, &m.Site, &networks[0], &networks[1])
		for _, n := range networks[:count-1] {
			m.Prefixes = append(m.Prefixes, fmt.Sprintf("10.%d.0.0/16", n))
		}
		m.Nothing = count == 1
		messages = append(messages, m)
	}
	must(c.nodes[at].catalog.Apply(secret.Credential{}, messages, carriers))
}

func (c *carrier) gossip() {
	for _, to := range c.nodes {
		for _, from := range c.nodes {
			if !to.deaf && !from.deaf {
				to.ledger.Merge(to.ledger.Cluster(), from.ledger.All())
			}
		}
		to.catalog.Refresh()
	}
}

func (c *carrier) somePassage() passage {
	from, to := c.rng.IntN(len(networks)), c.rng.IntN(len(networks))
	end := func(network int) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, byte(network), 0, byte(1 / (c.rng.Float64() + 0.02))}), 443)
	}
	p := passage{sites: dht.NewSet(slices.Concat(networks[from], networks[to])...)}
	if len(p.sites) == 0 || c.rng.IntN(2) == 0 {
		p.sites = p.sites.Union(dht.Set{"jp/west/core"})
	}
	p.Delta = flow.Delta{
		Client: end(from), Server: end(to), Protocol: 6, HasRTT: true, RTT: time.Duration(1+c.rng.IntN(9)) * time.Millisecond,
		Up: flow.Counts{Bytes: 40 + c.rng.Uint64N(500), Packets: 1}, Down: flow.Counts{Bytes: 40 + c.rng.Uint64N(9000), Packets: 6},
	}
	return p
}

func (c *carrier) run(seconds int) {
	for range seconds {
		tick := aggregate.Tick(c.now.Unix()) + 1
		for range 25 {
			p := c.somePassage()
			c.passed[tick] = append(c.passed[tick], p)
			for _, name := range p.sites {
				c.nodes[name].site.AddRecord(&flow.Record{Delta: p.Delta})
			}
		}
		c.gossip()
		c.now = tick.Time().Add(aggregate.Grace)
		for _, n := range c.nodes {
			if n.blind {
				n.site.Lose(tick, "a test")
			}
			n.site.FollowServes(n.catalog.Current(), n.roster)
			for _, w := range n.site.Tick(tick).Windows {
				n.engine.Close(c.now, w)
			}
		}
		c.settle()
		c.now = c.now.Add(time.Second / 2) // acknowledgements fall due between the ticks
		c.settle()
	}
}

func (c *carrier) settle() {
	for busy := true; busy; {
		busy = c.step()
	}
}

func (c *carrier) step() (sent bool) {
	for _, name := range carriers {
		out := c.nodes[name].engine.Step(c.now)
		if len(out.Close) > 0 && out.Close[0].Fault != nil {
			c.t.Fatalf("%s closes %v", name, out.Close)
		}
		for _, e := range out.Send {
			arrival := aggregate.Stream{Peer: name, Inbound: !e.Stream.Inbound}
			ends := [2]aggregate.Stream{e.Stream, arrival}
			if c.wires[ends] == nil {
				c.wires[ends] = &codec{}
			}
			frame, _, err := c.wires[ends].Decode(must(c.wires[ends].Encode(e.Frame))[0])
			if err != nil {
				c.t.Fatal(err)
			}
			c.nodes[e.Stream.Peer].engine.Receive(c.now, arrival, frame)
			sent = true
		}
		for _, a := range out.Answers {
			c.answers[a.Topic] = a
			c.judge(a)
		}
	}
	return sent
}

// truth gives what passed an answer's sites, each packet once, by the name of a value or a key.
func (c *carrier) truth(a *aggregate.Answer) (values, keys map[string]float64) {
	values, keys = map[string]float64{"bytes": 0}, map[string]float64{}
	covered := func(s dht.Site) bool { return a.Zone.MayHold(s) && !a.Missing.Has(s) }
	for tick := a.Tick - ownedWindow + 1; tick <= a.Tick; tick++ {
		for _, p := range c.passed[tick] {
			if !slices.ContainsFunc(p.sites, covered) {
				continue
			}
			values["bytes"] += float64(p.Up.Bytes + p.Down.Bytes)
			values["packets"] += float64(p.Up.Packets + p.Down.Packets)
			values["samples"]++
			up, down := p.Server.Addr().String(), p.Client.Addr().String()
			if a.Metric == "direction" {
				up, down = directionOf(p.Client, p.Server), directionOf(p.Server, p.Client)
			}
			keys[up] += float64(p.Up.Bytes)
			keys[down] += float64(p.Down.Bytes)
		}
	}
	return values, keys
}

func directionOf(from, to netip.AddrPort) string {
	served := func(end netip.AddrPort) bool { return networks[end.Addr().As4()[1]] != nil }
	names := map[[2]bool]string{{true, true}: "internal", {true, false}: "out", {false, true}: "in", {false, false}: "transit"}
	return names[[2]bool{served(from), served(to)}]
}

func (c *carrier) judge(a *aggregate.Answer) {
	if a.Sites == 0 || a.Warming > 0 {
		return
	}
	c.judged++
	values, keys := c.truth(a)
	for _, v := range a.Values {
		if want, known := values[v.Name]; known && (want < v.Lo || want > v.Hi) {
			c.t.Fatalf("at %d, %s of %s in %s is [%v, %v], and %v passed", a.Tick-ownedStart, v.Name, a.Metric, a.Zone, v.Lo, v.Hi, want)
		}
	}
	for key, want := range keys {
		r := aggregate.KeyRange{}
		r.Hi = a.Floor
		if i := slices.IndexFunc(a.Top, func(k aggregate.KeyRange) bool { return k.Key == key }); i >= 0 {
			r = a.Top[i]
		}
		if a.Keyed && (want < float64(r.Lo) || want > float64(r.Hi)) {
			c.t.Fatalf("at %d, %s of %s in %s is %v, and %v passed", a.Tick-ownedStart, key, a.Metric, a.Zone, r.Range, want)
		}
	}
}

// want holds the last answer for traffic in a zone to its width, as a share, and to its missing sites.
func (c *carrier) want(zone dht.Vertex, narrow bool, missing ...dht.Site) {
	c.t.Helper()
	a := c.answers[aggregate.Topic{Metric: "traffic", Zone: zone}]
	bytes := a.Values[0]
	isNarrow, overlaps := bytes.Hi-bytes.Lo <= 0.021*bytes.Lo, slices.Contains(a.Causes, aggregate.ByOverlap)
	if isNarrow != narrow || !narrow && !overlaps || !a.WithinTolerance || a.Warming > 0 || !slices.Equal(a.Missing, missing) {
		c.t.Errorf("at %d, %s has %+v by %v, within tolerance: %t, with %d warming and %v missing",
			a.Tick-ownedStart, zone, bytes, a.Causes, a.WithinTolerance, a.Warming, a.Missing)
	}
}

func TestServedTrafficCountsOnceAndASiteShowsAllThatItSees(t *testing.T) {
	for seed := range uint64(3) {
		c := newCarrier(t, seed, nil)
		c.run(15)
		c.want(dht.Root, true)
		c.want("jp/west/core", true)
		c.want("us", true) // its one site sees a packet once
		c.want("jp/east", false)

		own := c.answers[aggregate.Topic{Metric: "top_dst", Zone: "jp/west/core"}]
		_, keys := c.truth(own)
		for key, bytes := range keys {
			listed := slices.ContainsFunc(own.Top, func(k aggregate.KeyRange) bool { return k.Key == key && k.Lo == k.Hi })
			if bytes > 0.002*own.Values[0].Hi && !listed {
				t.Errorf("the core site does not list %s exactly, which had %v bytes", key, bytes)
			}
		}
		if c.judged < 150 {
			t.Errorf("only %d answers were judged", c.judged)
		}
	}
}

func TestAChangeOfServesCountsNothingTwice(t *testing.T) {
	c := newCarrier(t, 1, nil)
	c.run(6)
	// The first is replaced at once, and never takes effect. The third comes while the second waits.
	c.apply("us/d", "jp/east/b", "us/d 3 8")
	c.now = c.now.Add(time.Millisecond)
	c.apply("us/d", "us/d 1 3")
	c.run(7)
	c.apply("jp/west/c", "jp/east/b 1", "us/d 3")
	for range 20 {
		c.run(1)
		c.want(dht.Root, true)
	}
}

func TestASiteThatHearsLateIsMissingUntilItsWindowIsRight(t *testing.T) {
	for _, late := range []dht.Site{"us/d", "jp/east/b"} {
		c := newCarrier(t, 2, nil)
		c.nodes[late].deaf = true
		c.apply("jp/east/a", "jp/east/b", "us/d 1 3")
		c.run(11)
		c.want(dht.Root, true)
		c.run(8)
		c.want(dht.Root, false, late)
		c.nodes[late].deaf = false
		c.run(ownedWindow)
		c.want(dht.Root, false, late)
		if s := c.nodes[late].site; s.Misplaced(s.LastTick()) == "" {
			t.Errorf("%s does not say why it is missing", late)
		}
		c.run(2)
		c.want(dht.Root, true)
	}
}

func TestClaimsMadeAtOnceGiveAPrefixOneOwner(t *testing.T) {
	c := newCarrier(t, 3, nil)
	c.apply("jp/east/a", "jp/east/b", "us/d 1 3")
	c.now = c.now.Add(time.Millisecond)
	c.apply("us/d", "jp/east/b 1 9") // it has not heard, so both sites now claim the network
	for range 4 {
		c.run(ownedWindow)
		c.want(dht.Root, true)
	}
}

func TestTrafficLeftToASiteThatIsNotThereShowsInTheRange(t *testing.T) {
	c := newCarrier(t, 4, nil)
	c.nodes["jp/west/c"].blind = true
	c.run(10)
	c.want(dht.Root, false, "jp/west/c")
	c.nodes["jp/west/c"].blind = false
	c.run(10)
	c.want(dht.Root, true)
}

func TestNothingIsLeftToASiteThatIsOffTheRoster(t *testing.T) {
	claims := []serves.Claim{{Site: "core"}, {Site: "gone", Prefixes: []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8")}}}
	schedule, spec := serves.Always(claims), builtin.Specs(ownedWindow * time.Second)[:1]
	var left []flow.Left
	s := must(site.New(site.Config{
		Name: "core", Metrics: metric.Plain(spec), Serves: schedule, Roster: dht.Set{"core", "gone"},
		OnDelta: func(d *flow.Delta) { left = append(left, d.UpLeft) },
	}))
	for tick := ownedStart; tick < ownedStart+2; tick++ {
		s.AddRecord(&flow.Record{Delta: flow.Delta{Client: netip.MustParseAddrPort("10.0.0.1:1"), Up: flow.Counts{Bytes: 1}}})
		s.FollowServes(schedule, dht.Set{"core"})
		s.Tick(tick)
	}
	if w := s.Window(spec[0].Hash()); !slices.Equal(left, []flow.Left{1, 0}) || w.Whole() {
		t.Errorf("the packets were left %v, and the window is whole: %t", left, w.Whole())
	}
}

func TestOwnsGoesThroughTheSameMechanism(t *testing.T) {
	const served = `["10.0.0.0/14"]`
	owns := map[dht.Site]string{"jp/west/core": "src not in " + served + " and dst not in " + served}
	for n, sites := range networks[:4] {
		owns[sites[0]] = fmt.Sprintf(`src in "10.%d.0.0/16" or dst in "10.%[1]d.0.0/16" and src not in %s`, n, served)
	}
	c := newCarrier(t, 5, owns)
	c.run(15)
	c.want(dht.Root, true)
	c.want("jp/east/b", true)
	c.want("jp/west", false)
}
