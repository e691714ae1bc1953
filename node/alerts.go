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
		Site: n.config.Site, Ledger: n.ledger, Log: n.config.Log, Now: n.Now, Chosen: n.isAlertSender, Follow: n.answers.FollowUrgently,
	}
	return sender.Run(ctx)
}

func (n *Node) isAlertSender(ctx context.Context) bool {
	chosen := false
	err := n.Inspect(ctx, func(s serve.State) {
		site, live := s.AlertSender()
		chosen = live && site == s.Site
	})
	return err == nil && chosen
}
