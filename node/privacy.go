package node

import (
	"context"

	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/config/mask"
)

// followPrivacy adopts the mask of a cluster that is being upgraded, and logs each change of policy.
func (n *Node) followPrivacy(ctx context.Context) error {
	log := n.server.Log
	for known := (privacy.Policy{}); ; {
		changed := n.ledger.Changed(ledger.Privacy, ledger.Metric)
		if adopted := privacy.Adopt(n.ledger); adopted != mask.None {
			log.Warn(`the mask of the built-in metrics is now the cluster's, and covers all addresses; `+
				`"treeline mask" shows and lifts it`, "mask", adopted)
		}
		policy := privacy.Of(n.ledger)
		if policy.Unsure && !known.Unsure {
			log.Warn("this node hides all addresses until another has told it the cluster's mask")
		} else if policy != known && !policy.Unsure {
			log.Info("following the cluster's privacy", "mask", policy.Mask,
				"keeps_flows", policy.Keeping == privacy.On)
		}
		known = policy
		select {
		case <-changed:
		case <-ctx.Done():
			return nil
		}
	}
}
