package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// A node is one life of a machine's process. It drives its engine as a live node does.
type node struct {
	*machine
	cluster *cluster
	engine  *aggregate.Engine
	windows []*aggregate.Window
	sampler *overlap.Sampler // of the flows in them, if a metric carries that
	fed     *fedSite         // in place of the windows, if the workload makes packets
	rules   *placement.Site  // if its job is to run some
	host    *placement.Host  // likewise
	since   int              // it has seen all the seconds after this one
	down    dht.Set          // as it believes
	streams map[aggregate.Stream]*end
	topics  [][]topic     // for each tree, from the bottom up
	askedBy dht.View      // the view by which it last chose among the topics
	alarm   time.Duration // the earliest that is set; 0 for none
}

// A topic is the node's site or a zone above it, for which it may come to answer.
type topic struct {
	aggregate.Topic
	asked bool
}

func (c *cluster) start(m *machine, down dht.Set) {
	engine, err := aggregate.NewEngine(aggregate.Config{Site: m.site, Specs: c.specs, Policy: c.budgets})
	if err != nil {
		c.fail(err)
		return
	}
	n := &node{machine: m, cluster: c, engine: engine, streams: map[aggregate.Stream]*end{}}
	if c.rules != nil {
		n.host = c.rules.NewHost(nil)
		c.fail(engine.SetEventTrees(n.now(), n.host))
	}
	n.emptyWindows()
	for _, tree := range c.scenario.Trees() {
		var topics []topic
		if c.scenario.HasPackets() { // only then can a site's own answer be in doubt
			topics = append(topics, topic{Topic: tree.At(m.site.Vertex())})
		}
		for v, ok := c.shape.Parent(m.site.Vertex()); ok; v, ok = c.shape.Parent(v) {
			if !v.IsGroup() {
				topics = append(topics, topic{Topic: tree.At(v)})
			}
		}
		n.topics = append(n.topics, topics)
	}
	m.node = n
	n.believe(down)
}

// emptyWindows starts the node's watch. It misses the second that is under way.
func (n *node) emptyWindows() {
	n.closed = max(n.closed, int((n.cluster.clock.Now()+n.skew+time.Second-1)/time.Second))
	n.since, n.windows, n.fed, n.rules = n.closed, nil, nil, nil
	if n.cluster.scenario.HasPackets() {
		return
	}
	for _, spec := range n.cluster.specs {
		n.windows = append(n.windows, aggregate.NewWindow(spec, workload.Tick(n.since)))
		if spec.CarriesFlows {
			n.sampler = overlap.NewSampler(n.site, spec.Window)
		}
	}
}

func (n *node) alive() bool { return n.node == n }

// now is the time on the node's own clock.
func (n *node) now() time.Time { return workload.Time(n.cluster.clock.Now() + n.skew) }

func (n *node) believe(down dht.Set) {
	n.down = down
	n.engine.SetView(dht.View{Shape: n.cluster.shape, Down: down, Declined: n.cluster.dialOut})
	n.step()
}

// step does all that is due, and sets an alarm for what will be next.
func (n *node) step() {
	c, now := n.cluster, n.now()
	var next time.Time
	for n.closed < c.scenario.Duration.Seconds() && next.IsZero() {
		if due := workload.Tick(n.closed + 1).Time().Add(aggregate.Grace); now.Before(due) {
			next = due
		} else {
			n.closeSecond(now)
		}
	}
	n.askAtHost()
	out := n.engine.Step(now)
	for out.Gathered != nil {
		out = n.engine.Resume(n.host.Process(out.Gathered))
	}
	for _, closure := range out.Close {
		if closure.Fault != nil {
			c.refused++
		}
		if e := n.streams[closure.Stream]; e != nil {
			e.close()
		}
	}
	for _, envelope := range out.Send {
		n.send(envelope)
	}
	for _, answer := range out.Answers {
		c.job.take(answer)
	}
	if next.IsZero() || !out.Wake.IsZero() && out.Wake.Before(next) {
		next = out.Wake
	}
	if !next.IsZero() {
		n.wakeAt(c.clock.Now() + next.Sub(now))
	}
}

func (n *node) wakeAt(at time.Duration) {
	if at <= n.cluster.clock.Now() {
		n.cluster.fail(fmt.Errorf("the engine of %s asks to be woken in the past", n.site))
		return
	}
	if n.alarm != 0 && n.alarm <= at {
		return
	}
	n.alarm = at
	n.cluster.clock.At(at, func() {
		if n.alive() && n.alarm == at {
			n.alarm = 0
			n.step()
		}
	})
}

func (n *node) closeSecond(now time.Time) {
	n.closed++
	n.cluster.job.feed(n)
	tick := workload.Tick(n.closed)
	for _, w := range n.windows {
		w.SetContexts(tick, n.contexts)
		if w.Spec().Due(tick) {
			w.Close(tick)
			if !n.aside {
				n.engine.Close(now, w)
			}
		}
	}
}

// askAtHost asks for the answers of just those zones that the node believes it
// hosts. So every answer that anybody could get is seen, at no cost.
func (n *node) askAtHost() {
	view, before := n.engine.View(), n.askedBy
	if view.Shape == before.Shape && slices.Equal(view.Down, before.Down) && slices.Equal(view.Declined, before.Declined) {
		return
	}
	n.askedBy = view
	for _, topics := range n.topics {
		// The host of a vertex hosts all the way down to itself. So few nodes rank a large zone's sites.
		hosts := true
		for i := range topics {
			t := &topics[i]
			if hosts {
				host, _ := view.Host(t.Tree().Label(), t.Zone)
				hosts = host == n.site
			}
			n.ask(t, hosts)
		}
	}
}

func (n *node) ask(t *topic, wanted bool) {
	switch {
	case wanted && !t.asked:
		n.engine.Ask(t.Topic)
	case !wanted && t.asked:
		n.engine.StopAsking(t.Topic)
	}
	t.asked = wanted
}
