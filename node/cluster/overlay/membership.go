package overlay

import (
	"context"
	"time"

	"github.com/treeline-net/treeline/node/cluster/gossip"
)

// membershipPause lets a burst of gossip make one new tree, not one for each site.
const membershipPause = 50 * time.Millisecond

// SetMembership gives the trees a cluster that no gossip tells of, as a replay's.
func (o *Overlay) SetMembership(ctx context.Context, m gossip.Membership) error {
	return o.do(ctx, func() { o.setMembership(m) })
}

// FollowGossip keeps the trees in step with gossip, until ctx is done.
func (o *Overlay) FollowGossip(ctx context.Context, g *gossip.Gossip) error {
	for {
		if err := o.RefreshMembership(ctx, g); err != nil {
			return err
		}
		time.Sleep(membershipPause)
		select {
		case <-ctx.Done():
			return nil
		case <-g.Changed():
		}
	}
}

// RefreshMembership returns once the trees have what gossip knows now.
func (o *Overlay) RefreshMembership(ctx context.Context, g *gossip.Gossip) error {
	return o.do(ctx, func() {
		m := g.Membership() // read here, so that an older one cannot overtake it
		o.logChanges(m)
		o.setMembership(m)
	})
}

func (o *Overlay) setMembership(m gossip.Membership) {
	o.links.Addresses = m.Addresses
	view := m.View()
	o.engine.SetView(view)
	o.publish(func(s *Snapshot) { s.Membership, s.Agreed = m, view })
}

func (o *Overlay) logChanges(m gossip.Membership) {
	before := o.Snapshot()
	for _, site := range m.Roster.Sites() {
		reason, absent := m.Absent[site]
		known := before.Roster.Sites().Has(site)
		switch {
		case known && reason == before.Absent[site], !known && !m.Running(site):
		case absent:
			o.log.Warn("site is missing", "site", site, "reason", reason)
		default:
			o.log.Info("site is live", "site", site, "address", m.Addresses[site])
		}
	}
}
