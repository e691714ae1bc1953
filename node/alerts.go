package node

import (
	"context"

	"github.com/treeline-net/treeline/node/alert"
	"github.com/treeline-net/treeline/node/serve"
)

func (n *Node) sendAlerts(ctx context.Context) error {
	if err := n.awaitJoin(ctx); err != nil {
		return err
	}
	sender := &alert.Sender{
		Site: n.config.Site, Ledger: n.ledger, Log: n.config.Log, Now: n.Now,
		Line: n.alertLine, Call: n.queries.Call, PostVia: n.queries.PostVia, Follow: n.answers.FollowUrgently,
		FollowEvents: n.answers.FollowEventsUrgently, Cluster: n.alertCluster,
	}
	return sender.Run(ctx)
}

func (n *Node) alertLine(ctx context.Context) (line alert.Line) {
	_ = n.Inspect(ctx, func(s serve.State) { line = s.AlertLine(n.ledger) }) // a node that is stopping is in no line
	return line
}

func (n *Node) alertCluster(ctx context.Context) (cluster alert.Cluster, err error) {
	err = n.Inspect(ctx, func(s serve.State) { cluster = s.AlertCluster(n.Now()) })
	return cluster, err
}
