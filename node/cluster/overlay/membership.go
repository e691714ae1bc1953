package overlay

import (
	"context"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/sleep"
)

// membershipPause lets a burst of gossip make one new tree, not one for each site. The
// more sites there are, the longer such a burst is, and the more a new tree costs.
func membershipPause(sites int) time.Duration {
	return min(max(time.Duration(sites)*10*time.Millisecond, 50*time.Millisecond), time.Second)
}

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
		sleep.For(ctx, membershipPause(len(o.Snapshot().Roster.Sites())))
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
	o.publish(func(s *Snapshot) {
		if len(m.Roster.Sites().Minus(s.Roster.Sites())) > 0 {
			s.grown = time.Now()
		}
		s.Membership, s.Agreed = m, view
	})
}

// newcomerWait is how long gossip may take to tell of a site that the ledger has just listed.
const newcomerWait = 2 * time.Second

// AwaitNewcomers returns the snapshot once it takes no site for down that has only just joined.
// It is for a caller that gets one answer, and no better one a tick later.
func (o *Overlay) AwaitNewcomers(ctx context.Context) *Snapshot {
	return o.await(ctx, o.Snapshot().grown.Add(newcomerWait), (*Snapshot).hasUnheard)
}

// AwaitSites gives gossip a moment to tell of some sites that another node already knows to be live.
func (o *Overlay) AwaitSites(ctx context.Context, sites []dht.Site) {
	o.await(ctx, time.Now().Add(newcomerWait), func(s *Snapshot) bool {
		return slices.ContainsFunc(sites, func(site dht.Site) bool { return !s.Addresses[site].IsValid() })
	})
}

// await returns the first snapshot that lacks nothing, or else the one at the deadline.
func (o *Overlay) await(ctx context.Context, deadline time.Time, lacks func(*Snapshot) bool) *Snapshot {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for {
		known := o.Snapshot()
		if ctx.Err() != nil || !lacks(known) {
			return known
		}
		select {
		case <-known.replaced:
		case <-ctx.Done():
		}
	}
}

func (s *Snapshot) hasUnheard() bool {
	for site, reason := range s.Absent {
		if reason == gossip.Down && !s.Addresses[site].IsValid() {
			return true
		}
	}
	return false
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
