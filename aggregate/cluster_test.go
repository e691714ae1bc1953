package aggregate_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
)

const (
	epoch = 1_000_000_000 // a whole minute
	beat  = 50 * time.Millisecond
)

// An event is one piece of input. Every kind of metric takes what it can of it.
type event struct {
	key    string
	amount uint64
}

// cell gives what the event adds to a keyed metric.
func (e event) cell(spec *aggregate.Spec) (key string, amount uint64) {
	for _, band := range spec.Bands {
		if float64(e.amount) <= band.Edge {
			return e.key + aggregate.BandSeparator + band.Name, 1
		}
	}
	return e.key, e.amount
}

// A cluster joins engines by streams in virtual time, and holds every answer
// that any of them gives to the exact value.
type cluster struct {
	t          *testing.T
	rng        *rand.Rand
	specs      []aggregate.Spec
	events     []aggregate.EventHost // of the nodes that start from now on
	sites      dht.Set
	nodes      map[dht.Site]*member
	pipes      []*pipe
	now        time.Time
	oracle     oracle
	traffic    func(dht.Site, aggregate.Tick) []event
	contexts   func(dht.Site, aggregate.Tick) []string
	doubt      func(*aggregate.Window, dht.Site, aggregate.Tick, []event) // if not nil, follows each fill
	inspect    func(*aggregate.Answer)                                    // if not nil, sees each answer
	process    func(*aggregate.Gathered) aggregate.Batch
	delay      func() time.Duration
	blocked    func(from, to dht.Site) bool
	undialable dht.Site

	sent    []sent
	answers map[aggregate.Topic]*aggregate.Answer // the last one given
	judged  int
}

type sent struct {
	from dht.Site
	aggregate.Envelope
}

type member struct {
	site    dht.Site
	engine  *aggregate.Engine // nil while it is dead
	windows []*aggregate.Window
	seen    map[*aggregate.Window]map[aggregate.Tick][]event // by the tick that ends the second
	streams map[aggregate.Stream]*pipe
	skew    time.Duration
	frozen  bool
	closed  aggregate.Tick
	wake    time.Time
	stirred bool
}

// A pipe is a stream. End 0 opened it, and queue[i] holds what is on its way to end i.
type pipe struct {
	ends     [2]*member
	queue    [2][]parcel
	accepted bool
}

type parcel struct {
	due   time.Time
	frame *aggregate.Frame // nil tells of the stream's loss
}

// A forgetfulHost keeps nothing.
type forgetfulHost struct{}

func (forgetfulHost) Settled(*aggregate.Answer)                                    {}
func (forgetfulHost) Spec() aggregate.EventSpec                                    { return aggregate.EventSpec{Rules: "events"} }
func (forgetfulHost) Retire(dht.Vertex)                                            {}
func (forgetfulHost) Recent(_ dht.Vertex, _, _ aggregate.Tick) []*aggregate.Answer { return nil }

// carryEvents restarts every node with a tree of events too.
func (c *cluster) carryEvents(process func(*aggregate.Gathered) aggregate.Batch) *cluster {
	c.events, c.process = []aggregate.EventHost{forgetfulHost{}}, process
	for _, site := range c.sites {
		c.start(site, c.specs)
	}
	return c
}

func newCluster(t *testing.T, seed uint64, specs []aggregate.Spec, sites ...dht.Site) *cluster {
	c := &cluster{
		t: t, rng: rand.New(rand.NewPCG(seed, 0)), specs: specs, sites: dht.NewSet(sites...),
		nodes: map[dht.Site]*member{}, now: time.Unix(epoch, 0), oracle: oracle{},
		traffic:  func(dht.Site, aggregate.Tick) []event { return nil },
		contexts: func(dht.Site, aggregate.Tick) []string { return nil },
		delay:    func() time.Duration { return 0 },
		blocked:  func(_, _ dht.Site) bool { return false },
		answers:  map[aggregate.Topic]*aggregate.Answer{},
	}
	for _, site := range c.sites {
		c.nodes[site] = &member{site: site, closed: epoch}
		c.start(site, specs)
	}
	return c
}

func (c *cluster) start(site dht.Site, specs []aggregate.Spec) {
	c.kill(site)
	m := c.nodes[site]
	engine, err := aggregate.NewEngine(aggregate.Config{Site: site, Specs: specs})
	if err != nil {
		c.t.Fatal(err)
	}
	m.closed = max(m.closed, aggregate.Tick(c.clock(m).Unix()))
	m.engine, m.windows, m.seen, m.frozen = engine, nil, map[*aggregate.Window]map[aggregate.Tick][]event{}, false
	for _, spec := range specs {
		m.windows = append(m.windows, aggregate.NewWindow(spec, m.closed))
	}
	if err := engine.SetEventTrees(c.clock(m), c.events...); err != nil {
		c.t.Fatal(err)
	}
	c.believe(site, c.sites, nil)
}

// respec changes a running node's metrics. Those that count as before keep their windows.
func (c *cluster) respec(site dht.Site, specs []aggregate.Spec) {
	m := c.nodes[site]
	if m.engine == nil {
		return
	}
	if err := m.engine.SetSpecs(c.clock(m), specs); err != nil {
		c.t.Fatal(err)
	}
	before := m.windows
	m.windows, m.stirred = nil, true
	for _, spec := range specs {
		w := aggregate.NewWindow(spec, m.closed)
		if i := slices.IndexFunc(before, func(w *aggregate.Window) bool { return w.Spec().Hash() == spec.Hash() }); i >= 0 {
			w = before[i]
		}
		m.windows = append(m.windows, w)
	}
}

func (c *cluster) kill(site dht.Site) {
	m := c.nodes[site]
	for _, stream := range slices.SortedFunc(maps.Keys(m.streams), aggregate.Stream.Compare) {
		c.sever(m.streams[stream])
	}
	m.engine, m.streams = nil, map[aggregate.Stream]*pipe{}
}

// believe gives one node its own idea of the roster and of who is down.
func (c *cluster) believe(site dht.Site, sites, down dht.Set) {
	roster, err := dht.NewRoster(sites.Union(dht.Set{site})...)
	if err != nil {
		c.t.Fatal(err)
	}
	if m := c.nodes[site]; m.engine != nil {
		m.engine.SetView(dht.View{Shape: dht.NewShape(roster), Down: down})
		m.stirred = true
	}
}

func (c *cluster) ask(site dht.Site, metric string, zone dht.Vertex) {
	if m := c.nodes[site]; m.engine != nil {
		m.engine.Ask(aggregate.Topic{Metric: metric, Zone: zone})
		m.stirred = true
	}
}

func (c *cluster) answer(metric string, zone dht.Vertex) *aggregate.Answer {
	c.t.Helper()
	answer := c.answers[aggregate.Topic{Metric: metric, Zone: zone}]
	if answer == nil {
		c.t.Fatalf("no answer for %s in %s", metric, zone)
	}
	return answer
}

// sever breaks a stream. Each end loses what was in flight, and learns of it later.
func (c *cluster) sever(p *pipe) {
	for end := range p.queue {
		p.queue[end] = []parcel{{due: c.now.Add(c.delay())}}
	}
	p.accepted = true
}

func (c *cluster) clock(m *member) time.Time { return c.now.Add(m.skew) }

func (c *cluster) run(d time.Duration) {
	for end := c.now.Add(d); c.now.Before(end); {
		c.now = c.now.Add(beat)
		for _, p := range slices.Clone(c.pipes) {
			c.deliver(p, 0)
			c.deliver(p, 1)
		}
		c.pipes = slices.DeleteFunc(c.pipes, func(p *pipe) bool { return p.accepted && !p.heldBy(0) && !p.heldBy(1) })
		for _, site := range c.sites {
			if m := c.nodes[site]; m.engine != nil && !m.frozen {
				c.closeTicks(m)
				c.step(m)
			}
		}
	}
}

func (p *pipe) stream(end int) aggregate.Stream {
	return aggregate.Stream{Peer: p.ends[1-end].site, Inbound: end == 1}
}

func (p *pipe) heldBy(end int) bool { return p.ends[end].streams[p.stream(end)] == p }

func (c *cluster) deliver(p *pipe, end int) {
	m, stream := p.ends[end], p.stream(end)
	for len(p.queue[end]) > 0 && !p.queue[end][0].due.After(c.now) && !m.frozen && !c.blocked(stream.Peer, m.site) {
		frame := p.queue[end][0].frame
		p.queue[end] = p.queue[end][1:]
		if !p.accepted {
			if m.engine == nil || m.site == c.undialable {
				c.sever(p)
				return
			}
			if old := m.streams[stream]; old != nil {
				c.sever(old)
				m.engine.Lose(c.clock(m), stream)
			}
			p.accepted, m.streams[stream] = true, p
		}
		switch {
		case !p.heldBy(end):
		case frame == nil:
			delete(m.streams, stream)
			m.engine.Lose(c.clock(m), stream)
		default:
			m.engine.Receive(c.clock(m), stream, *frame)
		}
		m.stirred = true
	}
}

func (c *cluster) closeTicks(m *member) {
	for !c.clock(m).Before((m.closed + 1).Time().Add(aggregate.Grace)) {
		m.closed++
		events, contexts := c.traffic(m.site, m.closed), c.contexts(m.site, m.closed)
		m.stirred = true
		for _, host := range c.events {
			spec, batch := host.Spec(), aggregate.Batch{Up: []byte(m.site)}
			m.engine.CloseEvents(c.clock(m), aggregate.SiteBatch{Tree: spec.Tree(), Spec: spec.Hash(), Tick: m.closed, Batch: batch})
		}
		for _, w := range m.windows {
			if m.seen[w] == nil {
				m.seen[w] = map[aggregate.Tick][]event{}
			}
			if w.Running() {
				m.seen[w][m.closed] = events
				fill(w, events)
				if c.doubt != nil {
					c.doubt(w, m.site, m.closed, events)
				}
			}
			if w.SetContexts(m.closed, contexts); w.Spec().Due(m.closed) {
				w.Close(m.closed)
				c.oracle.record(m.site, w.Spec(), m.closed, m.seen[w], contexts)
				m.engine.Close(c.clock(m), w)
			}
		}
	}
}

func fill(w *aggregate.Window, events []event) {
	for _, e := range events {
		switch w.Spec().Kind {
		case aggregate.Sum, aggregate.Ratio:
			w.Add(0, e.amount)
			w.Add(1, 1)
		case aggregate.Keyed:
			cell, amount := e.cell(w.Spec())
			w.AddKey([]byte(cell), amount)
		default:
			w.Observe(e.amount)
		}
	}
}

// step calls the engine only when it has had news or asked to be woken.
func (c *cluster) step(m *member) {
	if !m.stirred && (m.wake.IsZero() || c.clock(m).Before(m.wake)) {
		return
	}
	out := m.engine.Step(c.clock(m))
	for out.Gathered != nil {
		out = m.engine.Resume(c.process(out.Gathered))
	}
	m.wake, m.stirred = out.Wake, false
	if !out.Wake.IsZero() && !out.Wake.After(c.clock(m)) {
		c.t.Fatalf("%s asks to be woken in the past", m.site)
	}
	for _, closure := range out.Close {
		if closure.Fault != nil {
			c.t.Fatalf("%s blames %s: %v", m.site, closure.Stream.Peer, closure.Fault)
		}
		c.sever(m.streams[closure.Stream])
		delete(m.streams, closure.Stream)
	}
	for _, envelope := range out.Send {
		c.sent = append(c.sent, sent{m.site, envelope})
		p, to := m.streams[envelope.Stream], 1
		if envelope.Stream.Inbound {
			to = 0
		} else if p == nil {
			p = &pipe{ends: [2]*member{m, c.nodes[envelope.Stream.Peer]}}
			m.streams[envelope.Stream], c.pipes = p, append(c.pipes, p)
		}
		p.queue[to] = append(p.queue[to], parcel{c.now.Add(c.delay()), &envelope.Frame})
	}
	for _, answer := range out.Answers {
		spec := c.specs[slices.IndexFunc(c.specs, func(s aggregate.Spec) bool { return s.Name == answer.Metric })]
		if err := c.oracle.judge(&spec, answer); err != nil {
			c.t.Fatalf("%s in %s at %d, from %s: %v", answer.Metric, answer.Zone, answer.Tick-epoch, answer.Host, err)
		}
		if c.inspect != nil {
			c.inspect(answer)
		}
		c.answers[answer.Topic] = answer
		c.judged++
	}
}
