package node

import (
	"context"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/query/admission"
)

func (n *Node) sendAlerts(ctx context.Context) error {
	if err := n.awaitJoin(ctx); err != nil {
		return err
	}
	sender := &alert.Sender{
		Site: n.config.Site, Ledger: n.ledger, Log: n.config.Log, Now: n.Now,
		Line: n.alertLine, Call: n.peers.Ping, PostVia: n.postVia, Follow: n.follow,
		FollowEvents: n.followEvents, Cluster: n.alertCluster,
	}
	return sender.Run(ctx)
}

// postVia has the node of a site post to an alert's receiver.
func (n *Node) postVia(ctx context.Context, site dht.Site, receiverID uint64, body []byte) error {
	client := peerv1.NewPeerClient(n.peers.To(site).Within(alert.PostTimeout + peers.Timeout))
	_, err := client.Post(ctx, &peerv1.PostRequest{Receiver: receiverID, Body: body})
	return err
}

func (n *Node) follow(ctx context.Context, topic aggregate.Topic, take func(*aggregate.Answer)) error {
	subscription, err := n.cache.Subscribe(ctx, topic, admission.Critical)
	if err != nil {
		return err
	}
	defer subscription.Close()
	for {
		answer, err := subscription.Next(ctx)
		if err != nil {
			return err
		}
		take(answer)
	}
}

func (n *Node) followEvents(
	ctx context.Context, request *treelinev1.WatchEventsRequest, take func(*treelinev1.EventTick) error,
) error {
	subscription, err := n.cache.SubscribeEvents(query.EventQuery{
		Rules: request.GetRules(), Zone: dht.Vertex(request.GetZone()), Recent: request.GetRecent(), Class: admission.Critical,
	})
	if err != nil {
		return err
	}
	return subscription.Run(ctx, func(tick query.EventTick) error { return take(tick.Message()) })
}

func (n *Node) alertLine(context.Context) alert.Line { return n.server.AlertLine() }

func (n *Node) alertCluster(context.Context) (alert.Cluster, error) {
	return n.server.AlertCluster(), nil
}
