package node

import (
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/serve"
)

// DefaultHistoryMB is the size of a node's history unless it is given another.
const DefaultHistoryMB = 500

// openHistory comes after openStore, which checks that the folder is this site's.
func (n *Node) openHistory() (err error) {
	switch limit := int64(n.config.HistoryMB) * 1e6; {
	case limit == 0:
	case n.config.HistoryFile != nil:
		n.history, err = history.OpenScratch(n.config.HistoryFile, limit)
	case n.config.Data != "":
		n.history, err = history.Open(n.config.Data, limit, n.config.Log)
	}
	if err != nil {
		return err
	}
	if n.history != nil {
		n.history.Site = n.config.Site
	}
	n.keeper = serve.NewKeeper(n, n.history, n.peers, n.config.Log)
	n.overlay.Observe(func(update overlay.Update) { n.keeper.Take(update.Settled) })
	return nil
}

// Keeper is the node's part in history.
func (n *Node) Keeper() *serve.Keeper { return n.keeper }
