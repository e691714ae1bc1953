package gossip

import (
	"errors"
	"net"
	"slices"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Upgrading one node at a time. Nodes of the old release, the one with store format 1, send
// no doubts, so their sites never add up with ours. But the two must share their settings,
// or a change made meanwhile would be lost, and each must see the other to say so.
// An old node has no cluster ID and speaks no exchange. It gives its whole ledger to
// whoever swaps lists of members with it, and takes any entry and member that it can read.
//
// So a node first fetches that ledger without showing any member, not even itself. If it
// proves to be of the same cluster the node merges it, sends back what was lacking, takes
// the old nodes on its roster as members, and fills in Member.old_listen so that they
// take it too. An old node adds 1 to a version, so its changes beat those that it has seen.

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

// vetOld is an exchange with an old node, as far as that goes.
func (g *Gossip) vetOld(address string, seed bool) error {
	entries, err := g.fetchOldLedger(address)
	if err != nil {
		return err
	}
	if !g.mergeOldLedger(entries, address, seed) {
		return errStranger
	}
	return nil
}

// fetchOldLedger calls through a memberlist of its own, which has no members to give away.
func (g *Gossip) fetchOldLedger(address string) ([]ledger.Entry, error) {
	v := &visitor{transport: g.transport}
	c := g.settings()
	c.Transport, c.Delegate, c.Alive, c.Events = v, v, v, nil
	c.Name, c.ProbeInterval, c.GossipInterval, c.PushPullInterval = visitorName, 0, 0, 0
	list, err := memberlist.Create(c)
	if err != nil {
		return nil, err
	}
	_, err = list.Join([]string{address})
	err = errors.Join(err, list.Shutdown())
	if err == nil && len(v.entries) == 0 {
		err = errNoExchange
	}
	return v.entries, err
}

const visitorName = "visitor"

// A visitor is the transport and the delegates of a memberlist that only calls out.
type visitor struct {
	*transport
	entries []ledger.Entry
}

func (v *visitor) PacketCh() <-chan *memberlist.Packet  { return nil }
func (v *visitor) StreamCh() <-chan net.Conn            { return nil }
func (v *visitor) Shutdown() error                      { return nil }
func (v *visitor) NodeMeta(int) []byte                  { return nil }
func (v *visitor) NotifyMsg([]byte)                     {}
func (v *visitor) GetBroadcasts(int, int) [][]byte      { return nil }
func (v *visitor) LocalState(bool) []byte               { return nil }
func (v *visitor) MergeRemoteState(data []byte, _ bool) { v.entries = decodeOldLedger(data) }

func (v *visitor) NotifyAlive(node *memberlist.Node) error {
	if node.Name != visitorName {
		return errStranger
	}
	return nil
}

func decodeOldLedger(data []byte) []ledger.Entry {
	message := &peerv1.Gossip{}
	if proto.Unmarshal(data, message) != nil {
		return nil
	}
	return fromWire(message.GetEntries())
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

// mergeOldLedger reports whether the ledger was of this cluster.
func (g *Gossip) mergeOldLedger(entries []ledger.Entry, source string, seed bool) bool {
	own, other := g.config.Ledger.Profile(seed), ledger.OldProfile(entries)
	// A node that is not alone has a cluster of its own to lose.
	own.Joining = own.Joining && own.Sites() == 1
	if !own.MayFollow(other) {
		g.warn("a node of another cluster and an earlier release has called or answered, and the two clusters "+
			"stay apart; check --join on both sides", source, "from", source, "other_sites", other.Sites())
		return false
	}
	g.forward(own.Cluster, g.merge(own.Cluster, append(other.Entries, entries...)))
	g.noteLevel(true) // an old node cannot say otherwise
	return true
}

// MergeRemoteState gets an old node's ledger whenever the two swap lists of members.
func (d delegate) MergeRemoteState(data []byte, _ bool) {
	entries := decodeOldLedger(data)
	if d.list.Load() != nil && len(entries) > 0 && d.mergeOldLedger(entries, "a caller", false) {
		d.sendLacking(entries)
	}
}

// sendLacking gives the old nodes what a ledger with these entries lacks.
func (g *Gossip) sendLacking(entries []ledger.Entry) {
	l := g.config.Ledger
	versions := map[string]uint64{}
	for _, e := range entries {
		versions[e.Key()] = e.Version
	}
	lacking := slices.DeleteFunc(l.All(), func(e ledger.Entry) bool { return e.Version <= versions[e.Key()] })
	if len(lacking) == 0 {
		return
	}
	// memberlist does not say whose ledger it was.
	reply := encode(&peerv1.Gossip{Cluster: uint64(l.Cluster()), Entries: toWire(lacking...)})
	for _, peer := range g.members.oldPeers() {
		node := &memberlist.Node{Name: peer.name, Addr: peer.gossip.Addr().AsSlice(), Port: peer.gossip.Port()}
		g.calls.queue(peer.name, func() { _ = g.list.Load().SendReliable(node, reply) }) // its next ledger shows a loss
	}
}
