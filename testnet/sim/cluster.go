package sim

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/precision"
	"github.com/treeline-net/treeline/testnet/sim/cost"
	"github.com/treeline-net/treeline/testnet/sim/network"
	"github.com/treeline-net/treeline/testnet/sim/probe"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// A cluster is a production engine for each site, the network between them, and
// the faults that befall them.
type cluster struct {
	*cost.Meter
	scenario *scenario.Scenario
	seed     uint64
	specs    []aggregate.Spec
	rules    *placement.Deployment // if its job is to run some
	budgets  precision.Policy
	history  *workload.History
	shape    *dht.Shape
	dialOut  dht.Set    // they decline to host
	machines []*machine // in the roster's order
	named    map[dht.Site]*machine

	clock network.Clock
	// Faults have their own numbers, so that every policy meets the same ones.
	linkRand, faultRand *rand.Rand
	stalled             []*lane // by a partition
	refused             int     // streams, on which a node took a frame for a bad one
	job                 job
	audit               *audit // the job, if that is to keep metrics
	err                 error
}

// A job is what the nodes of a cluster compute, and what judges their answers.
type job interface {
	// expect is told of each tick as it comes.
	expect(second int)
	// feed gives a node the input of the second that it is closing.
	feed(*node)
	// updates counts what a frame carries.
	updates(*aggregate.Frame) int
	take(*aggregate.Answer)
}

// A machine is what a site keeps through a crash.
type machine struct {
	index  int
	site   dht.Site
	port   network.Port
	probe  probe.Config // if the workload makes packets
	skew   time.Duration
	aside  bool  // it has found its clock wrong, and takes no part
	cuts   []int // the partitions that have cut it off; it reaches the machines with the same
	closed int   // the last second that it has closed or slept through
	node   *node // nil while it is down

	contexts []string // that hold at its site
}

func (m *machine) reaches(other *machine) bool { return slices.Equal(m.cuts, other.cuts) }

// newCluster returns one that keeps the scenario's metrics.
func newCluster(
	s *scenario.Scenario, budgets precision.Policy, history *workload.History, changes []scenario.Change, seed uint64,
) *cluster {
	c := layOut(s, seed)
	c.specs = s.Specs()
	c.budgets = budgets
	c.history = history
	for i, config := range s.Probes(seed) {
		c.machines[i].probe = config
	}
	c.audit = newAudit(c)
	c.launch(c.audit, changes)
	return c
}

// layOut returns a cluster whose nodes are yet to be launched.
func layOut(s *scenario.Scenario, seed uint64) *cluster {
	sites := s.Roster().Sites()
	c := &cluster{
		Meter: cost.NewMeter(len(sites)), scenario: s, seed: seed,
		shape: dht.NewShape(s.Roster()), dialOut: s.DialOut(), named: map[dht.Site]*machine{},
		linkRand: rand.New(rand.NewPCG(seed, 2)), faultRand: rand.New(rand.NewPCG(seed, 3)),
	}
	for i, site := range sites {
		m := &machine{index: i, site: site, port: network.Port{Link: s.Links.Figures()}}
		c.machines = append(c.machines, m)
		c.named[site] = m
	}
	return c
}

func (c *cluster) launch(j job, changes []scenario.Change) {
	c.job = j
	for _, m := range c.machines {
		c.start(m, nil)
		c.watchClock(m, time.Duration(c.faultRand.Int64N(int64(clockInterval))))
	}
	for _, change := range changes {
		c.clock.At(change.At, func() { c.apply(change) })
	}
}

// Advance runs from a tick to just before the next.
func (c *cluster) Advance(second int) error {
	tick := time.Duration(second) * time.Second
	c.clock.RunUntil(tick)
	c.Running = second > c.scenario.Window.Seconds()
	c.job.expect(second)
	c.clock.RunUntil(tick + time.Second)
	if second == c.scenario.Duration.Seconds() {
		c.Running = false
		c.clock.RunUntil(tick + lastWait)
	}
	return c.err
}

func (c *cluster) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *cluster) apply(change scenario.Change) {
	var changed []*machine
	for _, i := range change.Sites {
		m := c.machines[i]
		changed = append(changed, m)
		switch change.Do {
		case scenario.Crash:
			m.node = nil // without a word to its peers, as when the power fails
		case scenario.Restart:
			// It gets the membership whole from the node that it joins.
			c.start(m, slices.DeleteFunc(c.downFor(m, c.machines), func(site dht.Site) bool { return site == m.site }))
			c.checkClock(m)
		case scenario.Partition:
			m.cuts = append(m.cuts, change.Fault)
		case scenario.Heal:
			m.cuts = slices.DeleteFunc(m.cuts, func(fault int) bool { return fault == change.Fault })
		case scenario.SetLink:
			m.port.Link = change.Link
		case scenario.Skew:
			c.setClock(m, change.Skew)
		}
	}
	switch change.Do {
	case scenario.Crash, scenario.Restart:
		c.gossip(changed)
	case scenario.Partition, scenario.Heal:
		c.gossip(c.machines)
		stalled := c.stalled
		c.stalled = nil
		for _, l := range stalled {
			l.stalled = false
			if !l.from.node.alive() {
				l.queue = nil // nobody is left to send it again
			}
			l.deliver()
		}
	}
}
