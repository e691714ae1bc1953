package node

import (
	"github.com/treeline-net/treeline/node/cluster/store"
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
	return nil
}

// files lists those that the node writes.
func (n *Node) files() (files []serve.DataFile) {
	if failure := n.saveFailure.Load(); n.store != nil && failure != nil {
		files = append(files, serve.DataFile{Name: store.FileName, Failure: *failure})
	}
	if n.history != nil {
		files = append(files, serve.DataFile{Name: history.FileName, Failure: n.history.Failure()})
	}
	return files
}
