package gossip

import (
	"time"

	"github.com/hashicorp/memberlist"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
)

// Probes. A node probes one peer a second, and the answer has that one's digests. So whatever gossip
// has missed is soon found out, and nodes that agree need no connection to tell.
//
//   - Other revocations: an exchange follows at once.
//   - Another ledger: the next periodic exchange is with that peer.
//   - Other members, in several answers in a row: the two swap their lists.

// disagreements is more than news on its way would cause.
const disagreements = 3

func (g *Gossip) digests() *peerv1.Digests {
	return &peerv1.Digests{All: g.config.Ledger.Digest(), Revocations: g.config.Ledger.Revocations()}
}

func (d delegate) AckPayload() []byte {
	digests := d.digests()
	digests.Members = d.members.digest()
	return encode(digests)
}

func (d delegate) NotifyPingComplete(node *memberlist.Node, _ time.Duration, payload []byte) {
	own, other := d.digests(), &peerv1.Digests{}
	peer, err := d.members.describe(node)
	if err != nil || len(payload) == 0 || proto.Unmarshal(payload, other) != nil {
		return
	}
	if own.GetRevocations() != other.GetRevocations() {
		d.exchangeWith([]member{peer})
	} else if own.GetAll() != other.GetAll() {
		d.differing.Store(&peer)
	}
	if d.members.digest() == other.GetMembers() {
		d.disagreed.Store(0)
	} else if d.disagreed.Add(1)%disagreements == 0 {
		d.calls.queue(peer.name, func() { _ = d.swapMembers(peer.gossip.String()) }) // or else after the next few
	}
}
