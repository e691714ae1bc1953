package placement_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/placement"
)

const (
	epoch aggregate.Tick = 1_000_000_000
	beat                 = 50 * time.Millisecond
)

func end(tick aggregate.Tick) event.Time { return event.At(tick.Time()) }

func tickOf(at event.Time) aggregate.Tick {
	return aggregate.Tick((at + event.Second - 1) / event.Second)
}

func deploy(t testing.TB, source string, policy placement.Policy) *placement.Deployment {
	t.Helper()
	d, err := placement.Deploy("test", source, policy, rules.Options{})
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	return d
}

// A cluster joins real engines by streams of encoded frames, in virtual time.
type cluster struct {
	*placement.Deployment
	t        *testing.T
	rng      *rand.Rand
	shape    *dht.Shape
	sites    dht.Set
	nodes    map[dht.Site]*member // the live ones
	pipes    []*pipe
	now      time.Time
	input    map[aggregate.Tick][]event.Event
	watchers []*watcher

	delay   func() time.Duration
	blocked func(from, to dht.Site) bool
	deaf    dht.Site // it loses its input, and knows that
}

// A member is one run of a node.
type member struct {
	name     dht.Site
	engine   *aggregate.Engine
	host     *placement.Host
	site     *placement.Site
	closed   aggregate.Tick
	streams  map[aggregate.Stream]*pipe
	watchers map[dht.Vertex]*watcher
	wake     time.Time
	stirred  bool
}

// A watcher is all that one run of a node was told about one zone.
type watcher struct {
	zone dht.Vertex
	told []told
}

type told struct {
	*aggregate.Answer
	placement.Shown
}

func (t told) sure() bool { return t.Sites == t.Expected && t.Warming == 0 && t.LeftOut == 0 }

func (w *watcher) events() (all []event.Event) {
	for _, t := range w.told {
		all = append(all, t.Shown.Events...)
	}
	return all
}

func newCluster(t *testing.T, seed uint64, d *placement.Deployment, sites ...dht.Site) *cluster {
	roster, err := dht.NewRoster(sites...)
	if err != nil {
		t.Fatal(err)
	}
	c := &cluster{
		Deployment: d, t: t, rng: rand.New(rand.NewPCG(seed, 1)), shape: dht.NewShape(roster), sites: roster.Sites(),
		nodes: map[dht.Site]*member{}, now: epoch.Time(), input: map[aggregate.Tick][]event.Event{},
	}
	c.mendLinks()
	for _, site := range c.sites {
		c.start(site)
	}
	for _, site := range c.sites {
		c.gossip(site)
	}
	return c
}

func (c *cluster) mendLinks() {
	c.delay = func() time.Duration { return time.Duration(c.rng.Int64N(int64(2 * beat))) }
	c.blocked = func(_, _ dht.Site) bool { return false }
}

func (c *cluster) start(site dht.Site) {
	host := c.NewHost(nil)
	engine, err := aggregate.NewEngine(aggregate.Config{Site: site})
	if err == nil {
		err = engine.SetEventTrees(c.now, host)
	}
	if err != nil {
		c.t.Fatal(err)
	}
	since := aggregate.Tick(c.now.Unix())
	c.nodes[site] = &member{
		name: site, engine: engine, host: host, site: c.NewSite(site), closed: since,
		streams: map[aggregate.Stream]*pipe{}, watchers: map[dht.Vertex]*watcher{},
	}
	c.gossip(site)
}

// gossip tells one node who is down.
func (c *cluster) gossip(site dht.Site) {
	if m := c.nodes[site]; m != nil {
		down := slices.DeleteFunc(slices.Clone(c.sites), func(other dht.Site) bool { return c.nodes[other] != nil })
		m.engine.SetView(dht.View{Shape: c.shape, Down: down})
		m.stirred = true
	}
}

func (c *cluster) watch(from dht.Site, zone dht.Vertex) *watcher {
	m := c.nodes[from]
	if m.watchers[zone] == nil {
		m.watchers[zone] = &watcher{zone: zone}
		c.watchers, m.stirred = append(c.watchers, m.watchers[zone]), true
		m.engine.Ask(c.Tree().At(zone))
	}
	return m.watchers[zone]
}

func (c *cluster) host(v dht.Vertex) dht.Site { return c.shape.Rank(c.Tree().Label(), v)[0] }

// expect lets events arise at their times.
func (c *cluster) expect(events ...event.Event) {
	for _, ev := range events {
		ev.Type = c.Program.Types[ev.Type.ID]
		c.input[tickOf(ev.Time)] = append(c.input[tickOf(ev.Time)], ev)
	}
}

func (c *cluster) run(d time.Duration) {
	for until := c.now.Add(d); c.now.Before(until); {
		c.now = c.now.Add(beat)
		for _, p := range slices.Clone(c.pipes) {
			c.deliver(p, 0)
			c.deliver(p, 1)
		}
		c.pipes = slices.DeleteFunc(c.pipes, func(p *pipe) bool { return !c.holds(p, 0) && !c.holds(p, 1) })
		for _, site := range c.sites {
			if m := c.nodes[site]; m != nil {
				c.closeTick(m)
				c.step(m)
			}
		}
	}
}

func (c *cluster) closeTick(m *member) {
	if c.now.Before((m.closed + 1).Time().Add(aggregate.Grace)) {
		return
	}
	m.closed, m.stirred = m.closed+1, true
	m.site.Open(m.closed, m.name != c.deaf)
	for _, ev := range c.input[m.closed] {
		if ev.Place() == string(m.name) && m.name != c.deaf && m.site.Wants(ev.Type.ID, ev.Time) {
			m.site.Push(&ev)
		}
	}
	made, _ := m.site.Close()
	m.engine.CloseEvents(c.now, made)
}

func (c *cluster) step(m *member) {
	if !m.stirred && (m.wake.IsZero() || c.now.Before(m.wake)) {
		return
	}
	out := m.engine.Step(c.now)
	for out.Gathered != nil {
		out = m.engine.Resume(m.host.Process(out.Gathered))
	}
	m.wake, m.stirred = out.Wake, false
	for _, closure := range out.Close {
		if closure.Fault != nil {
			c.t.Fatalf("%s blames %s: %v", m.name, closure.Stream.Peer, closure.Fault)
		}
		c.sever(m.streams[closure.Stream])
		delete(m.streams, closure.Stream)
	}
	for _, envelope := range out.Send {
		c.send(m, envelope)
	}
	for _, answer := range out.Answers {
		shown, err := c.Read(answer)
		if err != nil {
			c.t.Fatal(err)
		}
		w := m.watchers[answer.Zone]
		w.told = append(w.told, told{answer, shown})
	}
}
