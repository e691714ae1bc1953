package gossip

import (
	"context"
	"slices"
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Hearing of revocations. A revocation spreads as a rumour, and two things make up for a lost one.
//
//   - The answer to each probe has a digest of the revocations. If that differs, an exchange follows at once.
//   - A site that turns up while others are lost may be the only one to have reached a node that was
//     cut off, and has every reason to keep quiet. So before the node deals with it, it calls the lost ones.
//     If none answers it goes ahead, since each side of a partition must work.

// vetPatience is how long a site is kept waiting for those calls.
const vetPatience = 2 * time.Second

// Vet returns once the node has heard what it can about a site.
func (g *Gossip) Vet(site dht.Site) {
	if g.members.isVetted(site) {
		return
	}
	ctx, cancel := context.WithTimeout(g.transport.ctx, vetPatience)
	defer cancel()
	own, _ := g.config.Ledger.Get(ledger.Site, string(site))
	lost := slices.DeleteFunc(g.members.lost(), func(address string) bool { return address == own })
	lost = sample(lost, callsPerRound)
	outcomes := make(chan error, len(lost))
	for _, address := range lost {
		g.calls.start(func() { outcomes <- g.exchange(address, false) })
	}
	for range lost {
		select {
		case err := <-outcomes:
			if err == nil {
				cancel()
			}
		case <-ctx.Done():
		}
	}
	g.members.vet(site)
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

func (g *Gossip) digests() *peerv1.Digests {
	return &peerv1.Digests{All: g.config.Ledger.Digest(), Revocations: g.config.Ledger.Revocations()}
}

func (d delegate) AckPayload() []byte { return encode(d.digests()) }

func (d delegate) NotifyPingComplete(node *memberlist.Node, _ time.Duration, payload []byte) {
	own, other := d.digests(), &peerv1.Digests{}
	peer, err := d.members.describe(node)
	switch {
	case err != nil || proto.Unmarshal(payload, other) != nil:
	case own.GetRevocations() != other.GetRevocations():
		d.exchangeWith([]member{peer})
	case own.GetAll() != other.GetAll():
		d.differing.Store(&peer)
	}
}
