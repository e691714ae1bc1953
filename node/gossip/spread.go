package gossip

import (
	"context"

	"github.com/hashicorp/memberlist"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/node/ledger"
)

const (
	// largestRumour is the most that rides in gossip's own packets. The writer of
	// a larger entry sends it to each member instead.
	largestRumour = 1024
	// maxRumours bounds the queue. The periodic exchange of whole ledgers makes up
	// for any that are dropped or lost.
	maxRumours  = 1024
	sendsAtOnce = 16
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
		g.members.signal()
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}

func (g *Gossip) spread(entries []ledger.Entry) {
	var sends errgroup.Group
	sends.SetLimit(sendsAtOnce)
	for _, message := range g.rumour(entries) {
		for _, peer := range g.members.peers() {
			node := &memberlist.Node{Name: peer.name, Addr: peer.gossip.Addr().AsSlice(), Port: peer.gossip.Port()}
			sends.Go(func() error { return g.list.Load().SendReliable(node, message) })
		}
	}
	_ = sends.Wait() // a member that missed it gets it in an exchange
}

// rumour queues the entries that fit in a packet, and returns the other ones' messages.
func (g *Gossip) rumour(entries []ledger.Entry) (large [][]byte) {
	for _, e := range entries {
		if message := encodeEntries(e); len(message) > largestRumour {
			large = append(large, message)
		} else {
			g.news.QueueBroadcast(rumour{string(e.Kind) + "/" + e.Name, message})
		}
	}
	if g.news.NumQueued() > maxRumours {
		g.news.Prune(maxRumours)
	}
	return large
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

func encodeEntries(entries ...ledger.Entry) []byte {
	message := &peerv1.Gossip{}
	for _, e := range entries {
		message.Entries = append(message.Entries, &peerv1.Entry{
			Kind: string(e.Kind), Name: e.Name, Version: e.Version, Deleted: e.Deleted, Value: e.Value,
		})
	}
	return encode(message)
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

func (d delegate) LocalState(bool) []byte { return encodeEntries(d.config.Ledger.All()...) }

func (d delegate) MergeRemoteState(data []byte, _ bool) { d.NotifyMsg(data) }

func (d delegate) NotifyMsg(data []byte) {
	message := &peerv1.Gossip{}
	if proto.Unmarshal(data, message) != nil {
		return
	}
	var entries []ledger.Entry
	for _, e := range message.GetEntries() {
		entries = append(entries, ledger.Entry{
			Kind: ledger.Kind(e.GetKind()), Name: e.GetName(), Version: e.GetVersion(), Deleted: e.GetDeleted(), Value: e.GetValue(),
		})
	}
	// To a newcomer the whole ledger is news, but not to anybody else.
	if news := d.config.Ledger.Merge(entries); d.members.own().GetAdmitted() {
		d.rumour(news)
	}
	if ask := message.GetClockAsk(); ask != nil {
		d.tellTime(ask)
	}
	if reply := message.GetClockReply(); reply != nil {
		select {
		case d.clockReplies <- reply:
		default:
		}
	}
}
