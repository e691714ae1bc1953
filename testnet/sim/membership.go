package sim

import (
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
)

// Every clockInterval a node compares its clock with those of up to clockPeers others.
const clockInterval, clockPeers = 10 * time.Second, 9

func membershipCost(s *scenario.Scenario) gossip.Cost {
	sites, dialOut := s.Roster().Sites(), len(s.DialOut())
	nameLength := 0.0
	for _, site := range sites {
		nameLength += float64(len(site)) / float64(len(sites))
	}
	return gossip.Secured.CostOf(len(sites)-dialOut, dialOut, nameLength)
}

// gossip has each node learn the state of some machines, after a lag of its own.
func (c *cluster) gossip(about []*machine) {
	sites := make(dht.Set, len(about))
	for i, m := range about {
		sites[i] = m.site
	}
	for _, m := range c.machines {
		lag := time.Duration(c.faultRand.Float64() * float64(c.scenario.MembershipLag))
		c.clock.At(c.clock.Now()+lag, func() {
			if n := m.node; n != nil {
				n.believe(n.down.Minus(sites).Union(c.downFor(m, about)))
			}
		})
	}
}

// downFor lists those of some machines that are dead, stand aside, or are out of m's reach.
func (c *cluster) downFor(m *machine, among []*machine) dht.Set {
	var down dht.Set
	for _, other := range among {
		if other.node == nil || other.aside || !m.reaches(other) {
			down = append(down, other.site)
		}
	}
	return down
}

// watchClock checks a machine's clock at a given time, and from then on.
func (c *cluster) watchClock(m *machine, at time.Duration) {
	c.clock.At(at, func() {
		c.checkClock(m)
		c.watchClock(m, at+clockInterval)
	})
}

// checkClock makes a node stand aside while its clock is certainly wrong.
func (c *cluster) checkClock(m *machine) {
	if m.node == nil {
		return
	}
	var samples []clock.Sample
	for range clockPeers {
		if peer := c.machines[c.faultRand.IntN(len(c.machines))]; peer != m && peer.node != nil && m.reaches(peer) {
			now, delay := m.node.now(), max(m.port.Delay, peer.port.Delay)
			samples = append(samples, clock.Sample{Before: now.Add(-delay), Peer: peer.node.now(), After: now.Add(delay)})
		}
	}
	if len(samples) == 0 {
		return
	}
	if _, skewed := clock.Judge(samples); skewed != m.aside {
		m.aside = skewed
		c.gossip([]*machine{m})
	}
}

// setClock moves a machine's clock. After a large step its node starts again
// with empty windows, as a live one does.
func (c *cluster) setClock(m *machine, skew time.Duration) {
	step := skew - m.skew
	m.skew = skew
	n := m.node
	if n == nil {
		return
	}
	if step.Abs() > clock.MaxSkew/2 {
		n.engine.Restart()
		n.emptyWindows()
	}
	// It looks next, so that it sees the other clocks that are set at this moment.
	c.clock.At(c.clock.Now(), func() {
		c.checkClock(m)
		if n.alive() {
			n.step()
		}
	})
}
