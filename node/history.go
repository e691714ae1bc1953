package node

import (
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/serve"
)

// DefaultHistoryMB is the size of a node's history unless it is given another.
const DefaultHistoryMB = 500

// openHistory comes after openStore, which checks that the folder is this site's.
func (n *Node) openHistory() (err error) {
	if n.config.Data != "" && n.config.HistoryMB > 0 {
		if n.history, err = history.Open(n.config.Data, int64(n.config.HistoryMB)*1e6); err != nil {
			return err
		}
	}
	n.keeper = serve.NewKeeper(n, n.history, n.queries, n.config.Log)
	n.overlay.settled = n.keeper.Take
	n.overlay.engine.TellSettled()
	return nil
}

// Keeper is the node's part in history.
func (n *Node) Keeper() *serve.Keeper { return n.keeper }
