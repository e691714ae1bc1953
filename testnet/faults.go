package testnet

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// The largest faults. Far smaller ones already leave a site out of every answer.
const (
	MaxDelay = time.Minute
	MaxSkew  = 10 * 365 * 24 * time.Hour
)

// Kill ends the nodes of some sites or zones with no warning, as a crash does.
// Their traffic goes on unseen. Like every fault, it is in force on return.
func (c *Cluster) Kill(ctx context.Context, names ...string) error {
	return c.change(ctx, names, func(m *member, _ dht.Set) error {
		c.kill(m)
		return nil
	})
}

func (c *Cluster) kill(m *member) {
	if m.State != Killed {
		m.run.end()
		m.release = reserve(m.Listen, m.Gossip, m.HTTP)
		m.State, c.vacated[m.Listen], c.vacated[m.Gossip] = Killed, true, true
		m.tap.unplugged.Store(true)
	}
}

// Freeze stops nodes where they are, with their sockets open.
func (c *Cluster) Freeze(ctx context.Context, names ...string) error {
	return c.change(ctx, names, func(m *member, _ dht.Set) error { return m.become(Frozen) })
}

// Thaw lets frozen nodes go on. They catch up on their traffic.
func (c *Cluster) Thaw(ctx context.Context, names ...string) error {
	return c.change(ctx, names, func(m *member, _ dht.Set) error { return m.become(Running) })
}

// become passes over a killed node, so that a zone may hold one.
func (m *member) become(state State) error {
	if m.State == Killed || m.State == state {
		return nil
	}
	err := m.run.setFrozen(state == Frozen)
	if err == nil {
		m.State = state
	}
	return err
}

// A Place says where a node comes back.
type Place bool

// The places of a restart.
const (
	SameAddress Place = false
	NewAddress  Place = true
)

// Restart starts nodes afresh, killing those that still run, and waits until they
// have tried to join. They are under the same cuts, delays and skews as before.
func (c *Cluster) Restart(ctx context.Context, at Place, names ...string) error {
	return c.change(ctx, names, func(m *member, _ dht.Set) error {
		c.kill(m)
		m.tap.unplugged.Store(false)
		s := setup{Listen: m.Listen, Gossip: m.Gossip, HTTP: m.HTTP, Start: time.Now().Truncate(time.Second)}
		if at == NewAddress {
			s.Listen, s.Gossip, s.HTTP = anyPort, anyPort, anyPort
		}
		// It has no store to tell it where the others are.
		for _, other := range c.members {
			if other.State != Killed {
				s.Join = append(s.Join, other.Gossip)
			}
		}
		err := c.start(ctx, m, s)
		if err != nil {
			m.tap.unplugged.Store(true)
		}
		return err
	})
}

// Delay holds up all that nodes send to other nodes, and all that they get from
// them. Between two delayed nodes the delays add up.
func (c *Cluster) Delay(ctx context.Context, by time.Duration, names ...string) error {
	if by < 0 || by > MaxDelay {
		return fmt.Errorf("bad delay %v; give from 0s to %v", by, MaxDelay)
	}
	return c.change(ctx, names, func(m *member, _ dht.Set) error {
		m.Delay = by
		return nil
	})
}

// Skew sets the clocks of nodes ahead of the machine's, or behind it if negative.
func (c *Cluster) Skew(ctx context.Context, by time.Duration, names ...string) error {
	if by.Abs() > MaxSkew {
		return fmt.Errorf("bad skew %v; give at most %.0fh, either way", by, MaxSkew.Hours())
	}
	return c.change(ctx, names, func(m *member, _ dht.Set) error {
		m.Skew = by
		return nil
	})
}

// A Cut says what a partition takes from its side.
type Cut string

// The cuts.
const (
	BothWays Cut = "both"
	Outbound Cut = "out"  // nothing that the side sends reaches the rest
	Inbound  Cut = "in"   // nothing that the rest send reaches the side
	Dialling Cut = "dial" // the side's nodes gossip and dial, but no node can dial them
)

// Partition cuts some sites or zones, as one side, from the rest. It adds to the
// cuts that there are. Clients still reach every node.
func (c *Cluster) Partition(ctx context.Context, cut Cut, names ...string) error {
	if !slices.Contains([]Cut{BothWays, Outbound, Inbound, Dialling}, cut) {
		return fmt.Errorf("unknown cut %q; the cuts are %s, %s, %s and %s", cut, BothWays, Outbound, Inbound, Dialling)
	}
	return c.change(ctx, names, func(m *member, side dht.Set) error {
		if cut == Dialling {
			m.Undialable = true
			return nil
		}
		if len(side) == len(c.members) {
			return errOneSide
		}
		for _, other := range c.members {
			if !side.Has(other.Site) && cut != Inbound {
				m.CutFrom = m.CutFrom.Union(dht.Set{other.Site})
			}
			if !side.Has(other.Site) && cut != Outbound {
				other.CutFrom = other.CutFrom.Union(dht.Set{m.Site})
			}
		}
		return nil
	})
}

// Heal ends every cut, delay and skew. Killed and frozen nodes stay so.
func (c *Cluster) Heal(ctx context.Context) error {
	return c.change(ctx, []string{string(dht.Root)}, func(m *member, _ dht.Set) error {
		m.Delay, m.Skew, m.CutFrom, m.Undialable = 0, 0, nil, false
		return nil
	})
}

// Usage measures the process of a site whose node is running.
func (c *Cluster) Usage(ctx context.Context, site dht.Site) (Usage, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	i := slices.IndexFunc(c.members, func(m *member) bool { return m.Site == site && m.State == Running })
	if i < 0 {
		return Usage{}, fmt.Errorf("no node of site %s is running", site)
	}
	r, err := c.members[i].run.call(ctx, &order{Measure: true})
	return r.Usage, err
}
