package node

import (
	"context"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/serve"
)

func (n *Node) sendAlerts(ctx context.Context) error {
	if err := n.awaitJoin(ctx); err != nil {
		return err
	}
	sender := &alert.Sender{
		Site: n.config.Site, Ledger: n.ledger, Log: n.config.Log, Now: n.Now,
		Line: n.alertLine, Call: n.peers.Ping, PostVia: n.postVia, Follow: n.answers.FollowUrgently,
		FollowEvents: n.answers.FollowEventsUrgently, Cluster: n.alertCluster,
	}
	return sender.Run(ctx)
}

// postVia has the node of a site post to an alert's receiver.
func (n *Node) postVia(ctx context.Context, site dht.Site, receiverID uint64, body []byte) error {
	client := peerv1.NewPeerClient(n.peers.To(site).Within(alert.PostTimeout + peers.Timeout))
	_, err := client.Post(ctx, &peerv1.PostRequest{Receiver: receiverID, Body: body})
	return err
}

func (n *Node) alertLine(ctx context.Context) (line alert.Line) {
	_ = n.Inspect(ctx, func(s serve.State) { line = s.AlertLine(n.ledger) }) // a node that is stopping is in no line
	return line
}

func (n *Node) alertCluster(ctx context.Context) (cluster alert.Cluster, err error) {
	err = n.Inspect(ctx, func(s serve.State) { cluster = s.AlertCluster(n.Now()) })
	return cluster, err
}
