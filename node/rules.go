package node

import (
	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules/ruleset"
	"github.com/treeline-net/treeline/node/site/feed"
	"github.com/treeline-net/treeline/node/site/siterules"
)

// Rules is the node's files of rules.
func (n *Node) Rules() *ruleset.Catalog { return n.rules }

// runRules runs on the site's goroutine, once it has closed a tick. It returns
// what the rules' trees are to carry.
func (n *Node) runRules(rules *siterules.Stage, site *feed.Site, tick aggregate.Tick, windows []*aggregate.Window) []aggregate.SiteBatch {
	rules.Follow(n.rules.Current())
	out := rules.Tick(siterules.Second{
		Tick: tick, Congestion: site.Congestion(), Windows: windows,
		Blind: !site.Saw(), EndsLost: !site.SawEveryEnd(),
	})
	site.SetContexts(out.Contexts, out.Unsure)
	site.Derive(out.Derived)
	if rules.CheckpointDue() {
		n.keepCheckpoint(rules)
	}
	return out.Batches
}

// keepCheckpoint leaves the writing to keepSaving, so that no tick waits for the disk.
func (n *Node) keepCheckpoint(rules *siterules.Stage) {
	n.checkpoint.Store(new(rules.Checkpoint()))
	select {
	case n.checkpointed <- struct{}{}:
	default:
	}
}
