package node

import (
	"context"
	"time"

	"github.com/treeline-net/treeline/node/cluster/gossip"
)

// membershipPause lets a burst of gossip make one new tree, not one for each site.
const membershipPause = 50 * time.Millisecond

func (n *Node) followMembership(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-n.gossip.Changed():
			if err := n.refreshMembership(ctx); err != nil {
				return err
			}
			time.Sleep(membershipPause)
		}
	}
}

func (n *Node) refreshMembership(ctx context.Context) error {
	return n.overlay.do(ctx, func() { n.setMembership(n.gossip.Membership()) })
}

func (n *Node) setMembership(m gossip.Membership) {
	before := n.membership
	n.membership = m
	n.overlay.setMembership(m)
	for _, site := range m.Roster.Sites() {
		reason, absent := m.Absent[site]
		switch known := before.Roster.Sites().Has(site); {
		case known && reason == before.Absent[site], !known && !m.Running(site):
		case absent:
			n.config.Log.Warn("site is missing", "site", site, "reason", reason)
		case known || site != n.config.Site:
			n.config.Log.Info("site is live", "site", site, "address", m.Addresses[site])
		}
	}
}
