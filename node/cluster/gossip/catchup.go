package gossip

import (
	"slices"

	"github.com/treeline-net/treeline/api/peerv1"
)

// Catching up. A node that is new, or has been down for long, may not have heard of the cluster's
// mask, so its ledger is Behind and it hides all addresses. That ends when it has levelled its
// ledger with a node that is not behind.
//
// Somebody has to be first. A node expects nobody if all its seeds have answered, or if it has
// belonged to its cluster before. Once it and all its live peers expect nobody, no call could
// tell them more, and they go by what they have. So a founder is never behind, nodes that name
// each other as seeds found a cluster together, and after an outage of all the first two to meet
// restart it. But new nodes that have found only each other wait for the seed that is silent.

// tryToCatchUp follows each round of calls. It is given the addresses that have not answered.
func (g *Gossip) tryToCatchUp(absent []string) {
	book, peers := g.config.Ledger, g.members.peers()
	isSeed := func(address string) bool { return slices.Contains(g.config.Seeds, address) }
	satisfied := g.veteran || !slices.ContainsFunc(absent, isSeed)
	expects := func(peer member) bool { return !peer.GetExpectsNobody() }
	heard := g.levelled.Load() || len(absent) == 0 && len(peers) == 0

	if !book.Behind() || satisfied && heard && !slices.ContainsFunc(peers, expects) {
		book.CatchUp()
		return
	}
	g.announce(func(own *peerv1.Member) { own.ExpectsNobody = satisfied })
	g.exchangeWith(sample(peers, 1))
}

// noteLevel follows an exchange that has brought all the other node's entries.
func (g *Gossip) noteLevel(caughtUp bool) {
	g.levelled.Store(true)
	if caughtUp {
		g.config.Ledger.CatchUp()
	}
}
