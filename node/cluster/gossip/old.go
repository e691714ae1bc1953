package gossip

import (
	"slices"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Upgrading one node at a time. A node of an old release, one with store format 1, has
// no cluster ID and speaks no exchange. It gives its whole ledger to whoever swaps lists
// of members with it, and takes any entry and any member that it can read.
//
// So a node shows it nothing readable until that ledger proves it to be of the same
// cluster. Then it merges the ledger, sends back what was lacking, takes the old nodes
// on its roster as members, and fills in Member.old_listen so that they take it too.
// An old node adds 1 to a version, so its changes beat those that it has seen.

func (m member) isOld() bool { return m.GetCluster() == 0 }

// oldPeers leaves out the runs that linger after their sites have been upgraded.
func (m *members) oldPeers() []member {
	peers := m.peers()
	upgraded := map[dht.Site]bool{}
	for _, peer := range peers {
		upgraded[peer.site] = !peer.isOld() // a site's latest run comes last
	}
	return slices.DeleteFunc(peers, func(peer member) bool {
		return !peer.isOld() || upgraded[peer.site] || peer.site == m.config.Site
	})
}

func (m *members) onRoster(peer member) bool {
	address, _ := m.config.Ledger.Get(ledger.Site, string(peer.site))
	return address == peer.gossip.String()
}

// joinOld calls twice if need be: the first call brings the roster that vouches for the members.
func (g *Gossip) joinOld(address string, seed bool) error {
	if seed {
		g.oldSeeds.Add(1)
		defer g.oldSeeds.Add(-1)
	}
	for range 2 {
		shown, digest := g.members.own().GetOldListen(), g.config.Ledger.Digest()
		if _, err := g.list.Load().Join([]string{address}); err != nil {
			return err
		}
		g.greetOldPeers()
		if shown == g.members.own().GetOldListen() && digest == g.config.Ledger.Digest() {
			break
		}
	}
	return nil
}

func (g *Gossip) greetOldPeers() {
	listen := ""
	for _, peer := range g.members.oldPeers() {
		listen = g.config.Listen.String()
		g.warn("a site runs an earlier release, which neither dates its changes nor keeps other clusters out; "+
			"upgrade it", "", "other_site", peer.site)
	}
	g.announce(func(own *peerv1.Member) { own.OldListen = listen })
}

func (g *Gossip) mergeOldLedger(data []byte) {
	message := &peerv1.Gossip{}
	if g.list.Load() == nil || proto.Unmarshal(data, message) != nil {
		return
	}
	l, entries := g.config.Ledger, fromWire(message.GetEntries())
	own, other := l.Profile(g.oldSeeds.Load() > 0), ledger.OldProfile(entries)
	// A node that is not alone has a cluster of its own to lose.
	own.Joining = own.Joining && own.Sites() == 1
	if !own.MayFollow(other) {
		g.warn("a node of another cluster and an earlier release has called or answered, and the two clusters "+
			"stay apart; check --join on both sides", "", "other_sites", other.Sites())
		return
	}
	g.relay(own.Cluster, l.Merge(own.Cluster, append(other.Entries, entries...)))

	versions := map[string]uint64{}
	for _, e := range entries {
		versions[e.Key()] = e.Version
	}
	lacking := slices.DeleteFunc(l.All(), func(e ledger.Entry) bool { return e.Version <= versions[e.Key()] })
	if len(lacking) == 0 {
		return
	}
	// memberlist does not say whose ledger it was.
	reply := encode(&peerv1.Gossip{Cluster: uint64(own.Cluster), Entries: toWire(lacking...)})
	for _, peer := range g.members.oldPeers() {
		node := &memberlist.Node{Name: peer.name, Addr: peer.gossip.Addr().AsSlice(), Port: peer.gossip.Port()}
		g.calls.queue(peer.name, func() { _ = g.list.Load().SendReliable(node, reply) }) // its next ledger shows a loss
	}
}
