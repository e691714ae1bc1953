package gossip

import (
	"context"
	"slices"
	"time"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Hearing of revocations. A revocation spreads as a rumour, and two things make up for a lost one.
//
//   - The answer to each probe has a digest of the revocations (probe.go).
//   - A site that turns up while others are lost may be the only one to have reached a node that was
//     cut off, and has every reason to keep quiet. So before the node deals with it, it asks the lost ones
//     for their revocations. If none answers it goes ahead, since each side of a partition must work.

const (
	// vetPatience is how long a site is kept waiting for those calls.
	vetPatience = 2 * time.Second
	// witnessLife is how long one round of calls serves for all sites but its own.
	witnessLife = 5 * time.Second
)

// Vet returns once the node has heard what it can about a site.
func (g *Gossip) Vet(site dht.Site) {
	if site == "" || g.members.isVetted(site) {
		return
	}
	defer g.members.vet(site)
	ctx, cancel := context.WithTimeout(g.transport.ctx, vetPatience)
	defer cancel()
	select {
	case g.vetting <- struct{}{}:
		defer func() { <-g.vetting }()
	case <-ctx.Done():
		return
	}
	own, _ := g.config.Ledger.Get(ledger.Site, string(site))
	isAnother := func(address string) bool { return address != own }
	if slices.ContainsFunc(g.witnesses.keys(), isAnother) {
		return
	}
	lost := slices.DeleteFunc(g.members.missed(), func(address string) bool { return address == own })
	lost = sample(lost, callsPerRound)
	outcomes := make(chan error, len(lost))
	for _, address := range lost {
		g.calls.start(func() { outcomes <- g.askRevocations(address) })
	}
	for range lost {
		select {
		case err := <-outcomes:
			if err == nil {
				return
			}
		case <-ctx.Done():
			g.witnesses.add("") // so that the next site is not kept waiting too
			return
		}
	}
}

func (g *Gossip) askRevocations(address string) error {
	c, err := g.transport.dial("", g.transport.route(address), revocationsMark)
	if err != nil {
		return err
	}
	defer c.Close()
	s, heard := newStream(c, true), &peerv1.Gossip{}
	s.limit = maxFrame
	if err := s.swap(&peerv1.Gossip{}, heard); err != nil {
		return err
	}
	g.hearEntries(heard)
	g.witnesses.add(address)
	return nil
}

func (g *Gossip) tellRevocations(c *conn) {
	book := g.config.Ledger
	revocations := &peerv1.Gossip{Cluster: uint64(book.Cluster()), Entries: toWire(book.Entries(ledger.Expelled)...)}
	_ = newStream(c, false).swap(revocations, &peerv1.Gossip{}) // the caller asks others too
}

// admits is Vet for a connection that the guard has let through before.
func (g *Gossip) admits(site dht.Site) bool {
	if g.config.Guard == nil {
		return true
	}
	known := g.config.Ledger.Entry(ledger.Expelled, string(site))
	g.Vet(site)
	return g.config.Ledger.Entry(ledger.Expelled, string(site)) == known // else it is judged anew when it calls again
}

// missed is lost, without the sites that are only new to the node. Those are no sign of a cut.
func (m *members) missed() []string {
	lost := m.lost()
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(lost, func(address string) bool { return !m.familiar[address] })
}

func (m *members) isVetted(site dht.Site) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.vetted[site] || m.config.Uplink != nil // then its relay has done it
}

// vet holds until the site is next found absent.
func (m *members) vet(site dht.Site) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.vetted[site] = true
}
