package gossip

import (
	"context"
	"maps"
	"net/netip"
	"slices"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/identity"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// A Reason says why a site takes no part in the trees.
type Reason string

// The reasons that gossip can give.
const (
	Down        Reason = "down"
	Left        Reason = "left"
	ClockSkew   Reason = "clock skew"
	OtherSpec   Reason = "other spec"
	OldRelease  Reason = "old release"
	Unreachable Reason = "unreachable"
	Revoked     Reason = "revoked"
)

// Membership is the cluster as one node sees it. It is never changed.
type Membership struct {
	Roster dht.Roster
	// Absent holds the sites on the roster that take no part, and why.
	Absent map[dht.Site]Reason
	// Declined holds those that would rather not host vertices.
	Declined dht.Set
	// MayNotAsk holds the invited sites that may put no question of their own to others.
	MayNotAsk dht.Set
	// Addresses holds where each site last served gRPC, if the node ever knew.
	Addresses map[dht.Site]netip.AddrPort
	// Relays holds, for each running site that dials out, the one that carries it. Its address is that one's.
	Relays map[dht.Site]dht.Site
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
	return m.Roster.Sites().Has(site) && !slices.Contains([]Reason{Down, Left, Revoked}, m.Absent[site])
}

// followRoster signals each change to the kinds of entry that snapshot reads.
func (m *members) followRoster(ctx context.Context) error {
	for {
		changed := m.config.Ledger.Changed(ledger.Site, ledger.Left, ledger.Retired, ledger.Expelled, ledger.Attached)
		signal(m.changed)
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (m *members) snapshot() Membership {
	own, running := m.own(), m.running()
	running[own.site] = own
	s := Membership{
		Roster: rosterOf(own.site, m.sites()), Absent: map[dht.Site]Reason{},
		Relays: map[dht.Site]dht.Site{}, Started: map[dht.Site]int64{},
	}
	book := m.config.Ledger
	for name := range book.List(ledger.Expelled) {
		if site := dht.Site(name); identity.Revoked(book, site) && s.Roster.Sites().Has(site) {
			s.Absent[site] = Revoked
			delete(running, site)
		}
	}
	for _, site := range s.Roster.Sites() {
		enrolled, _ := book.Signer(ledger.Site, string(site))
		if enrolled.Kind == secret.Member && !enrolled.Roles.Has(secret.Ask) {
			s.MayNotAsk = append(s.MayNotAsk, site)
		}
	}
	left, noneLost := book.List(ledger.Left), len(m.missed()) == 0

	m.mu.Lock()
	defer m.mu.Unlock()
	for _, site := range s.Roster.Sites() {
		_, hasLeft := left[string(site)]
		switch peer, live := running[site]; {
		case s.Absent[site] == Revoked:
		case !live && m.old[site]:
			s.Absent[site] = OldRelease
		case !live && hasLeft:
			s.Absent[site] = Left
		case !live:
			s.Absent[site] = Down
		case peer.GetUnreachable():
			s.Absent[site] = Unreachable
		case peer.GetClockSkewed():
			s.Absent[site] = ClockSkew
		case peer.GetSpecs() != own.GetSpecs():
			s.Absent[site] = OtherSpec
		case peer.GetDeclinesHosting():
			s.Declined = append(s.Declined, site)
		}
	}
	for site, peer := range running {
		m.listen[site], s.Started[site] = peer.listen, peer.GetStarted()
		m.vetted[site] = m.vetted[site] || noneLost
		delete(m.old, site)
		if peer.relay != "" {
			s.Relays[site] = peer.relay
		}
	}
	maps.DeleteFunc(m.vetted, func(site dht.Site, _ bool) bool { return running[site].Member == nil })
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
