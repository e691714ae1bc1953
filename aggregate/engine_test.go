package aggregate_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

var (
	sum      = specOf("sum", aggregate.Sum, precision.Tolerance{Relative: 0.1})
	sixSites = []dht.Site{"east/a", "east/b", "east/c", "west/a", "west/b", "west/c"}
)

func steady(t *testing.T, specs ...aggregate.Spec) *cluster {
	c := newCluster(t, 1, specs, sixSites...)
	c.traffic = func(dht.Site, aggregate.Tick) []event { return []event{{"k", 1000}} }
	return c
}

// otherThan is a site that is not the root's host.
func otherThan(host dht.Site) dht.Site {
	return sixSites[(slices.Index(sixSites, host)+1)%len(sixSites)]
}

func (c *cluster) rootHost() dht.Site {
	host, _ := c.nodes[c.sites[0]].engine.View().Host("sum", dht.Root)
	return host
}

func (c *cluster) updatesIn(d time.Duration) int {
	c.sent = nil
	c.run(d)
	updates := 0
	for _, s := range c.sent {
		updates += s.Frame.Updates()
	}
	return updates
}

func (c *cluster) wantMissing(zone dht.Vertex, missing ...dht.Site) {
	c.t.Helper()
	a := c.answer("sum", zone)
	if age := c.now.Sub(a.Tick.Time()); !slices.Equal(a.Missing, missing) || age > 3*time.Second {
		c.t.Errorf("an answer %v old lacks %v, want %v", age, a.Missing, missing)
	}
}

func TestChildrenStaySilentWithinTheirRanges(t *testing.T) {
	c := steady(t, sum)
	amount := uint64(1000)
	c.traffic = func(dht.Site, aggregate.Tick) []event { return []event{{"k", amount}} }
	c.run(10 * time.Second)
	amount = 1010
	if n := c.updatesIn(10 * time.Second); n != 0 {
		t.Errorf("a rise of 1%% cost %d updates, want none", n)
	}
	amount = 1500
	if n := c.updatesIn(10 * time.Second); n == 0 {
		t.Error("a rise of 50% cost no update")
	}
}

func TestFailoverNeedsNoGossip(t *testing.T) {
	for name, fault := range map[string]func(*cluster, dht.Site){
		"killed": (*cluster).kill,
		"frozen": func(c *cluster, site dht.Site) { c.nodes[site].frozen = true },
	} {
		t.Run(name, func(t *testing.T) {
			c := steady(t, sum)
			root := c.rootHost()
			c.ask(otherThan(root), "sum", dht.Root)
			c.run(6 * time.Second)
			c.wantMissing(dht.Root)
			fault(c, root)
			c.run(8 * time.Second)
			c.wantMissing(dht.Root, root)
			c.heal()
			c.run(7 * time.Second)
			c.wantMissing(dht.Root)
			if host := c.answer("sum", dht.Root).Host; host != root {
				t.Errorf("%s hosts the root, want %s again", host, root)
			}
		})
	}
}

func TestSiteThatIsNotHeardGivesUpItsHostsWhateverTheySend(t *testing.T) {
	ofEvents := func() *cluster {
		newMemo := func(*aggregate.Gathered) aggregate.Batch { return aggregate.Batch{Memo: []byte{1}} }
		return steady(t).carryEvents(newMemo)
	}
	ofKeys := func() *cluster {
		return steady(t, specOf("top", aggregate.Keyed, precision.Tolerance{Share: 0.001, Relative: 0.02}))
	}
	for _, start := range []func() *cluster{ofEvents, ofKeys} {
		for _, muted := range sixSites {
			c := start()
			c.traffic = func(site dht.Site, tick aggregate.Tick) (traffic []event) {
				for i := range 200 {
					traffic = append(traffic, event{fmt.Sprint(site, tick, "/", i), 10})
				}
				return append(traffic, event{fmt.Sprint(tick / 2), 1000}) // a new heavy key, and so a new grant
			}
			c.run(10 * time.Second)
			c.blocked = func(from, _ dht.Site) bool { return from == muted }
			c.sent = nil
			c.run(time.Second)
			tried := c.sent
			c.run(2 * time.Second)
			for _, s := range tried {
				if s.from == muted && !s.Stream.Inbound && !c.nodes[muted].engine.View().Down.Has(s.Stream.Peer) {
					t.Errorf("%s stays with %s", muted, s.Stream.Peer)
				}
			}
		}
	}
}

func TestCutOffZoneAnswersForItself(t *testing.T) {
	c := steady(t, sum)
	c.blocked = func(from, to dht.Site) bool { return from[0] != to[0] }
	for _, zone := range []dht.Vertex{"east", "west", dht.Root} {
		c.ask("east/a", "sum", zone)
	}
	c.run(20 * time.Second)
	c.wantMissing("east")
	c.wantMissing(dht.Root, sixSites[3:]...)
	c.wantMissing("west", sixSites[3:]...)
	if a := c.answer("sum", "west"); a.Host != "" || a.Values[0].Known {
		t.Errorf("a zone that nobody reaches has host %q and %+v, want neither", a.Host, a.Values[0])
	}
}

func TestHostOnAnotherSpecLosesOnlyItself(t *testing.T) {
	c := steady(t, sum)
	odd := c.rootHost()
	longer, looser := sum, sum
	longer.Window *= 2
	looser.Tolerance.Relative *= 2
	c.ask(otherThan(odd), "sum", dht.Root)
	c.run(6 * time.Second)
	for _, specs := range [][]aggregate.Spec{{longer}, nil} {
		c.respec(odd, specs)
		c.run(4 * time.Second)
		c.wantMissing(dht.Root, odd)
		c.respec(odd, []aggregate.Spec{looser})
		c.run(4 * time.Second)
		c.wantMissing(dht.Root)
	}
	c.run(2 * time.Second)
	c.respec(odd, []aggregate.Spec{sum})
	c.run(time.Second)
	if a := c.answer("sum", dht.Root); a.Warming > 0 || a.Host != odd || len(a.Missing) > 0 {
		t.Errorf("a change of tolerance alone gave %+v", a)
	}
}

func TestReadingsAddUpExactly(t *testing.T) {
	top := specOf("top", aggregate.Keyed, precision.Tolerance{Relative: 0.1})
	c := steady(t, top)
	c.traffic = func(site dht.Site, _ aggregate.Tick) []event {
		return []event{{"heavy", 1000}, {"light", 1}, {string(site), 2}}
	}
	c.run(5500 * time.Millisecond)
	var readings []aggregate.Report
	for _, site := range sixSites[1:] {
		readings = append(readings, c.nodes[site].windows[0].Read(site, []string{"light"}))
	}
	for want, only := range map[aggregate.KeyRange][]string{
		{Key: "heavy", Range: precision.Exactly(20_000)}: nil, {Key: "light", Range: precision.Exactly(20)}: {"light"},
	} {
		a, err := aggregate.Combine(top, dht.Root, epoch+5, c.sites, readings, only)
		if err != nil || c.oracle.judge(&top, a) != nil || !slices.Equal(a.Top, []aggregate.KeyRange{want}) || a.Sites != 5 {
			t.Errorf("got %+v, %v; want %v", a, err, want)
		}
	}
}

func TestHeavyHitterInNoSitesTopTenComesIntoFocus(t *testing.T) {
	top := specOf("top", aggregate.Keyed, precision.Tolerance{Share: 0.001, Relative: 0.02})
	c := steady(t, top)
	c.traffic = func(site dht.Site, _ aggregate.Tick) []event {
		events := []event{{"everywhere", 700 + c.rng.Uint64N(100)}}
		for i := range 11 {
			events = append(events, event{fmt.Sprint(site, i), 1000 + c.rng.Uint64N(100)})
		}
		return events
	}
	c.ask("west/c", "top", dht.Root)
	c.run(10 * time.Second)
	if a := c.answer("top", dht.Root); len(a.Top) != 1 || a.Top[0].Key != "everywhere" || !a.WithinTolerance {
		t.Errorf("top is %v, within tolerance %t; want one narrow key", a.Top, a.WithinTolerance)
	}
}

func TestSiteForgetsIntoItsRanges(t *testing.T) {
	top := specOf("top", aggregate.Keyed, precision.Tolerance{Share: 0.0001, Relative: 0.02})
	top.Threshold, top.Window = 0.001, 2*time.Second
	c := newCluster(t, 1, []aggregate.Spec{top}, "a")
	c.traffic = func(_ dht.Site, tick aggregate.Tick) []event {
		var events []event
		for i := range 70_000 {
			if events = append(events, event{fmt.Sprint(tick, "/", i), 40 + c.rng.Uint64N(20)}); i%100 == 0 {
				events = append(events, event{fmt.Sprint("heavy", i/100%7), 100})
			}
		}
		return events
	}
	c.ask("a", "top", dht.Root)
	c.run(4500 * time.Millisecond)
	if a := c.answer("top", dht.Root); len(a.Top) != 7 || !a.WithinTolerance {
		t.Errorf("top is %v, within tolerance %t; want seven narrow keys", a.Top, a.WithinTolerance)
	}
}

func TestIdleStreamsClose(t *testing.T) {
	c := steady(t, sum)
	c.ask("east/a", "sum", "west/c")
	c.run(3 * time.Second)
	before := len(c.pipes)
	c.nodes["east/a"].engine.StopAsking(aggregate.Topic{Metric: "sum", Zone: "west/c"})
	c.run(30 * time.Second)
	if len(c.pipes) != before-1 {
		t.Errorf("%d streams are open, want %d", len(c.pipes), before-1)
	}
}

func TestBadReportClosesOnlyItsStream(t *testing.T) {
	c := steady(t, sum)
	c.run(2 * time.Second)
	i := slices.IndexFunc(c.sent, func(s sent) bool { return len(s.Frame.Reports) == 1 && s.Frame.Reports[0].Child == s.from.Vertex() })
	from, to, good := c.sent[i].from, c.sent[i].Stream.Peer, c.sent[i].Frame.Reports[0]
	type reports = []aggregate.Report
	for want, spoil := range map[string]func(aggregate.Report) reports{
		"no snapshot":    func(r aggregate.Report) reports { r.Snapshot = false; return reports{r} },
		"already open":   func(r aggregate.Report) reports { return reports{r, r} },
		"its parent":     func(r aggregate.Report) reports { r.Child, r.Parent = r.Parent, r.Child; return reports{r} },
		"its coverage":   func(r aggregate.Report) reports { r.Joined = dht.Set{"north/a"}; return reports{r} },
		"cannot hold":    func(r aggregate.Report) reports { r.Cells = []aggregate.CellRange{{Cell: 9}}; return reports{r} },
		"no tick of":     func(r aggregate.Report) reports { r.Tick = math.MaxInt64; return reports{r} },
		"follows tick":   func(r aggregate.Report) reports { return reports{r, {Edge: r.Edge, Tick: r.Tick}} },
		"wait for their": func(r aggregate.Report) reports { return append(reports{r}, ticksAfter(r, aggregate.MaxQueued)...) },
	} {
		c.start(to, c.specs)
		engine, stream := c.nodes[to].engine, aggregate.Stream{Peer: from, Inbound: true}
		engine.Receive(c.now, stream, aggregate.Frame{Reports: spoil(good)})
		closed := engine.Step(c.now).Close
		if len(closed) != 1 || closed[0].Stream != stream || !strings.Contains(fmt.Sprint(closed[0].Fault), want) {
			t.Errorf("closed %v, want one stream for %q", closed, want)
		}
		if children := engine.Children("sum"); len(children) > 0 {
			t.Errorf("%s: slots outlive their stream: %v", want, children)
		}
	}
}

func ticksAfter(r aggregate.Report, n aggregate.Tick) (reports []aggregate.Report) {
	for i := range n {
		reports = append(reports, aggregate.Report{Edge: r.Edge, Tick: r.Tick + 1 + i})
	}
	return reports
}

func TestRootThatCannotBeDialledStepsBack(t *testing.T) {
	c := steady(t, sum)
	root := c.rootHost()
	c.undialable = root
	c.ask(root, "sum", dht.Root)
	c.run(9 * time.Second)
	c.wantMissing(dht.Root)
	c.undialable = ""
	c.run(5 * time.Second)
	if c.wantMissing(dht.Root); c.answer("sum", dht.Root).Host != root {
		t.Errorf("%s does not host the root again", root)
	}
}

func TestWhatASiteCannotSeeStandsBesideTheAnswer(t *testing.T) {
	c := steady(t, sum)
	c.ask("east/a", "sum", dht.Root)
	c.ask("east/a", "sum", "east")
	for range 2 {
		c.run(time.Second)
		for _, site := range []dht.Site{"west/a", "west/b"} {
			c.nodes[site].windows[0].Note(aggregate.Caveats{Sampled: 1, Dropped: 5})
		}
	}
	c.nodes["west/a"].windows[0].Unknown(1)
	c.run(time.Second)
	if a := c.answer("sum", dht.Root); a.Sampled != 2 || a.Dropped != 20 || a.Warming != 6 || !a.Values[0].Known || a.Values[1].Known {
		t.Errorf("got %+v", a)
	}
	if a := c.answer("sum", "east"); a.Sampled != 0 || !a.Values[1].Known {
		t.Errorf("got %+v", a)
	}
}

func TestOneMissedTickKeepsTheFocus(t *testing.T) {
	top := specOf("top", aggregate.Keyed, precision.Tolerance{Share: 0.001, Relative: 0.02})
	c := steady(t, top)
	c.traffic = func(site dht.Site, tick aggregate.Tick) []event {
		events := []event{{string(site), 10_000}}
		for i := range 200 {
			events = append(events, event{fmt.Sprint(tick, "/", i), 10})
		}
		return events
	}
	c.run(10500 * time.Millisecond)
	rank := c.nodes["east/a"].engine.View().Rank("top", "east")
	c.nodes[rank[2]].frozen, c.sent = true, nil
	c.run(1500 * time.Millisecond)
	c.nodes[rank[2]].frozen = false
	c.run(3 * time.Second)
	for _, s := range c.sent {
		for _, g := range s.Frame.Grants {
			if len(g.Release) > 0 {
				t.Errorf("%s released %q", g.Parent, g.Release)
			}
		}
	}
}

func TestHostBehindASlowLinkIsKept(t *testing.T) {
	c := steady(t, sum)
	c.delay = func() time.Duration { return 1300 * time.Millisecond }
	c.run(30 * time.Second)
	c.sent = nil
	c.run(20 * time.Second)
	for _, s := range c.sent {
		if slices.ContainsFunc(s.Frame.Reports, func(r aggregate.Report) bool { return r.Snapshot }) {
			t.Fatalf("%s still moves between hosts", s.from)
		}
	}
}

func TestFastClockIsLeftOutBeforeGossipKnows(t *testing.T) {
	c := steady(t, sum)
	root := c.rootHost()
	fast := c.nodes[root].engine.View().Rank("sum", dht.Vertex(root[:4]))[2]
	c.nodes[fast].skew = 5 * time.Second
	c.ask(root, "sum", dht.Root)
	c.run(15 * time.Second)
	c.wantMissing(dht.Root, fast)
}

func TestRepeatedAskGetsOneAnswer(t *testing.T) {
	c := steady(t, sum)
	c.run(3 * time.Second)
	engine := c.nodes["east/a"].engine
	asks := slices.Repeat([]aggregate.Ask{{Topic: aggregate.Topic{Metric: "sum", Zone: "east/a"}, Spec: sum.Hash()}}, 100)
	engine.Receive(c.now, aggregate.Stream{Peer: "north", Inbound: true}, aggregate.Frame{Asks: asks})
	if sent := engine.Step(c.now).Send; len(sent) != 1 || len(sent[0].Frame.Answers) != 1 {
		t.Errorf("sent %v", sent)
	}
}

func TestFlappingGossipDoesNotBringBackASilentHost(t *testing.T) {
	c := steady(t, sum)
	root := c.rootHost()
	c.ask(otherThan(root), "sum", dht.Root)
	c.run(5 * time.Second)
	c.nodes[root].frozen = true
	c.run(8 * time.Second)
	for _, down := range []dht.Set{{root}, nil, {root}, nil} {
		for _, site := range sixSites {
			c.believe(site, c.sites, down)
		}
		c.run(3 * time.Second)
		c.wantMissing(dht.Root, root)
	}
}

func TestUnfitHostTurnsAwayThoseThatHaveNotHeard(t *testing.T) {
	c := steady(t, sum)
	root := c.rootHost()
	c.ask(otherThan(root), "sum", dht.Root)
	c.run(5 * time.Second)
	c.nodes[root].skew = -time.Hour
	c.believe(root, c.sites, dht.Set{root})
	c.run(6 * time.Second)
	c.wantMissing(dht.Root, root)
}
