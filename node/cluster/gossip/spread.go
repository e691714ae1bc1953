package gossip

import (
	"context"
	"slices"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Rumours. What a node writes rides in memberlist's own packets, and each node to
// which it is news passes it on. An entry too large for that, or a great many at once,
// go by exchanges instead: from the writer to every peer, and from any other node to a
// few. A rumour that is lost is made up for by the next periodic exchange.

const (
	// largestRumour is the most that rides in a packet.
	largestRumour = maxPacket / 2
	// rumoursAtOnce is the most news that is worth spreading entry by entry.
	rumoursAtOnce = 64
	// maxRumours bounds the queue.
	maxRumours = 1024
	// forwardPeers is how many peers a node tells of news that is no rumour.
	forwardPeers = 3
)

// keepSpreading tells the cluster what this node writes in the ledger.
func (g *Gossip) keepSpreading(ctx context.Context) error {
	for {
		changed := g.config.Ledger.Changed()
		// While a namesake lingers, correcting each other would never end.
		if g.members.own().GetAdmitted() && len(g.members.elders()) == 0 {
			if err := g.writeOwnEntries(); err != nil {
				return err
			}
		}
		g.spread(g.config.Ledger.Written())
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (g *Gossip) spread(written []ledger.Entry) {
	cluster := g.config.Ledger.Cluster()
	g.passDown(cluster, written)
	switch {
	case len(written) == 0:
	case g.config.Uplink != nil:
		g.attachment.Load().post(relayedNews(cluster, written))
	case !g.rumour(cluster, written):
		g.exchangeWith(g.members.peers())
	}
}

// hearEntries takes those that another node has sent unasked.
func (g *Gossip) hearEntries(message *peerv1.Gossip) {
	if entries := fromWire(message.GetEntries()); len(entries) > 0 {
		cluster := ledger.ClusterID(message.GetCluster())
		g.forward(cluster, g.merge(cluster, entries))
	}
}

// merge returns the entries that were news.
func (g *Gossip) merge(cluster ledger.ClusterID, entries []ledger.Entry) []ledger.Entry {
	for _, e := range g.config.Ledger.Disputed(cluster, entries) {
		g.warn("two nodes have different copies of one change from before the upgrade, and each keeps its own; "+
			"one's node.db may be damaged. Apply the right one again", e.Key(), "kind", e.Kind, "name", e.Name)
	}
	return g.config.Ledger.Merge(cluster, entries)
}

// forward passes on the news from another node.
func (g *Gossip) forward(cluster ledger.ClusterID, news []ledger.Entry) {
	// To a newcomer the whole ledger is news, but not to anybody else.
	if g.config.Uplink != nil || !g.members.own().GetAdmitted() {
		return
	}
	g.passDown(cluster, news)
	if !g.rumour(cluster, news) {
		g.exchangeWith(sample(g.members.peers(), forwardPeers))
	}
}

// rumour queues the entries that it can, and reports whether that was all.
func (g *Gossip) rumour(cluster ledger.ClusterID, entries []ledger.Entry) bool {
	if len(entries) > rumoursAtOnce {
		return false
	}
	all := true
	for _, e := range entries {
		message := encode(&peerv1.Gossip{Cluster: uint64(cluster), Entries: toWire(e)})
		if len(message) > largestRumour {
			all = false
			continue
		}
		g.news.QueueBroadcast(rumour{e.Key(), message})
	}
	if g.news.NumQueued() > maxRumours {
		g.news.Prune(maxRumours)
	}
	return all
}

type rumour struct {
	name    string
	message []byte
}

func (r rumour) Name() string    { return r.name }
func (r rumour) Message() []byte { return r.message }
func (r rumour) Finished()       {}

// Invalidates is not called: a named broadcast replaces the one of its name.
func (r rumour) Invalidates(memberlist.Broadcast) bool { return false }

func toWire(entries ...ledger.Entry) []*peerv1.Entry {
	var wire []*peerv1.Entry
	for _, e := range entries {
		wire = append(wire, &peerv1.Entry{
			Kind: string(e.Kind), Name: e.Name, Version: e.Version, Written: e.Written, Deleted: e.Deleted,
			Value: e.Value, Writer: e.Writer, Past: slices.DeleteFunc(e.Past[:], func(at uint64) bool { return at == 0 }),
			Proof: []byte(e.Proof),
		})
	}
	return wire
}

func fromWire(wire []*peerv1.Entry) []ledger.Entry {
	var entries []ledger.Entry
	for _, w := range wire {
		e := ledger.Entry{
			Kind: ledger.Kind(w.GetKind()), Name: w.GetName(), Version: w.GetVersion(), Written: w.GetWritten(),
			Deleted: w.GetDeleted(), Value: w.GetValue(), Writer: w.GetWriter(), Proof: secret.Proof(w.GetProof()),
		}
		copy(e.Past[:], w.GetPast())
		entries = append(entries, e)
	}
	return entries
}

func encode(message proto.Message) []byte {
	data, _ := proto.Marshal(message) // its strings are checked, or came from the wire
	return data
}

// A delegate is the part of Gossip that memberlist calls for messages.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte { return encode(d.members.own().Member) }

func (d delegate) GetBroadcasts(overhead, limit int) [][]byte {
	return d.news.GetBroadcasts(overhead, limit)
}

// LocalState is empty: memberlist would give it to any caller, of whatever cluster.
func (d delegate) LocalState(bool) []byte { return nil }

func (d delegate) MergeRemoteState([]byte, bool) {}

func (d delegate) NotifyMsg(data []byte) {
	message := &peerv1.Gossip{}
	if proto.Unmarshal(data, message) != nil {
		return
	}
	d.hearEntries(message)
	d.hearTime(message)
}
