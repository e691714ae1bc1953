package gossip

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// A Reason says why a site takes no part in the trees.
type Reason string

// The reasons that gossip can give.
const (
	Down       Reason = "down"
	Left       Reason = "left"
	ClockSkew  Reason = "clock skew"
	OtherSpec  Reason = "other spec"
	OldRelease Reason = "old release"
)

// Membership is the cluster as one node sees it. It is never changed.
type Membership struct {
	Roster dht.Roster
	// Absent holds the sites on the roster that take no part, and why.
	Absent map[dht.Site]Reason
	// Declined holds those that would rather not host vertices.
	Declined dht.Set
	// Addresses holds where each site last served gRPC, if the node ever knew.
	Addresses map[dht.Site]netip.AddrPort
	// Started tells one run of each running site's node from the next.
	Started map[dht.Site]int64
}

// View is the membership as the engine needs it.
func (m Membership) View() dht.View {
	down := dht.NewSet(slices.Collect(maps.Keys(m.Absent))...)
	return dht.View{Shape: dht.NewShape(m.Roster), Down: down, Declined: m.Declined}
}

// Running reports whether gossip sees a node of the site.
func (m Membership) Running(site dht.Site) bool {
	return m.Roster.Sites().Has(site) && m.Absent[site] != Down && m.Absent[site] != Left
}

// followRoster signals each change to the kinds of entry that snapshot reads.
func (m *members) followRoster(ctx context.Context) error {
	for {
		changed := m.config.Ledger.Changed(ledger.Site, ledger.Left, ledger.Retired)
		signal(m.changed)
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *members) snapshot() Membership {
	own := m.own()
	s := Membership{Roster: rosterOf(own.site, m.sites()), Absent: map[dht.Site]Reason{}}
	// After a quick restart a site's earlier run lingers, so the latest counts.
	running := map[dht.Site]member{}
	for _, peer := range m.peers() {
		if peer.GetAdmitted() {
			running[peer.site] = peer
		}
	}
	running[own.site] = own
	for _, site := range s.Roster.Sites() {
		switch peer, live := running[site]; {
		case !live && m.config.Ledger.Has(ledger.Left, string(site)):
			s.Absent[site] = Left
		case !live:
			s.Absent[site] = Down
		case peer.isOld():
			s.Absent[site] = OldRelease
		case peer.GetClockSkewed():
			s.Absent[site] = ClockSkew
		case peer.GetSpecs() != own.GetSpecs():
			s.Absent[site] = OtherSpec
		case peer.GetDeclinesHosting():
			s.Declined = append(s.Declined, site)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	s.Started = map[dht.Site]int64{}
	for site, peer := range running {
		m.listen[site], s.Started[site] = peer.listen, peer.GetStarted()
	}
	maps.DeleteFunc(m.listen, func(site dht.Site, _ netip.AddrPort) bool { return !s.Roster.Sites().Has(site) })
	s.Addresses = maps.Clone(m.listen)
	return s
}

// rosterOf leaves out the names that clash with earlier ones. Only clusters that
// formed apart and then met can have any.
func rosterOf(self dht.Site, sites dht.Set) dht.Roster {
	roster, err := dht.NewRoster(sites.Union(dht.Set{self})...)
	if err == nil {
		return roster
	}
	for _, site := range append([]dht.Site{self}, sites...) {
		roster, _ = roster.With(site)
	}
	return roster
}
