package aggregate

import (
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// A Child describes one slot of a vertex that this node computes.
type Child struct {
	Edge
	Host    dht.Site // the node that reports it
	Late    bool     // it missed the last tick that its parent settled
	Sites   int      // how many it covers
	Dormant int
	// Grant is nil until the child has had one.
	Grant *precision.Allowance
	Focus int  // how many keys it must keep narrow
	Exact bool // it lists every key exactly, which costs it less
	// Cost is the updates a second that pass between nodes in its subtree and on its edge.
	Cost float64
}

// Children lists who reports to this node for a metric, and their grants.
func (e *Engine) Children(metric string) []Child {
	t := e.byName[Tree{Metric: metric}]
	if t == nil {
		return nil
	}
	var children []Child
	for _, v := range t.vertices {
		for _, s := range v.slots {
			child := Child{
				Edge: Edge{t.layout.tree, s.child, v.id}, Host: s.peer, Late: s.late,
				Sites: len(s.state.coverage), Dormant: len(s.state.dormant), Focus: len(s.focus),
				Exact: s.exact, Cost: s.claim.Rate() / t.layout.Every.Seconds(),
			}
			if s.everGranted {
				child.Grant = new(s.allowance)
			}
			children = append(children, child)
		}
	}
	return children
}
