package node

import (
	"context"
	"time"

	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/node/query/ask"
)

// catchUpTime is how long after a node's start its scans wait for the cluster's settings. Until it has
// those it hides all addresses, which would widen every key of its zones.
const catchUpTime = 8 * time.Second

// flows is the site as questions reach it.
func (n *Node) flows(c *Config) *ask.Site {
	site := &ask.Site{Name: c.Site, KeyFiles: c.keyFolder()}
	site.FlowKey = func() uint64 { return uint64(n.ledger.Cluster()) }
	if n.kept == nil {
		return site
	}
	patience := time.Now().Add(catchUpTime)
	site.Scan = func(ctx context.Context, q *scan.Question, progress kept.Progress) (*kept.Answer, error) {
		awaitCatchUp(ctx, n.ledger, patience)
		return n.kept.Ask(ctx, q, progress)
	}
	return site
}

func awaitCatchUp(ctx context.Context, book *ledger.Ledger, deadline time.Time) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	for ctx.Err() == nil {
		changed := book.Changed(ledger.Privacy)
		if !book.Behind() {
			return
		}
		select {
		case <-changed:
		case <-ctx.Done():
		}
	}
}
