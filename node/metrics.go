package node

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/rules/ruleset"
	"github.com/treeline-net/treeline/node/site/feed"
)

const (
	// keyFileInterval is how often a key file that is lacking is looked for.
	keyFileInterval = 2 * time.Second
	// metricsPause bounds how often a stream of changes to the ledger is read.
	metricsPause = 50 * time.Millisecond
)

// openMetrics takes up the specs and rules in the store, before the node has a goroutine.
func (n *Node) openMetrics() error {
	folder := n.config.KeyFiles
	if folder == "" && n.config.Data != "" {
		folder = filepath.Join(n.config.Data, "keys")
	}
	n.records.Clock, n.overlay.waits = n.config.Clock, n.answers.Postpone
	n.rules, n.events.Now = ruleset.NewCatalog(n.ledger, n.config.Log), n.Now
	n.catalog = metric.NewCatalog(aggregate.Builtins(n.config.Window), n.ledger, n.rules, folder, n.config.Log)
	n.catalog.Refresh()
	return n.setMetrics()
}

func (n *Node) followMetrics(ctx context.Context) error {
	for {
		changed := n.ledger.Changed()
		if err := n.RefreshMetrics(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
			time.Sleep(metricsPause)
		case <-time.After(keyFileInterval):
		}
	}
}

// RefreshMetrics brings the engine in step with the ledger. The site follows at its next tick.
func (n *Node) RefreshMetrics(ctx context.Context) (err error) {
	n.rules.Refresh() // first, as metrics of events go by them
	n.catalog.Refresh()
	if stopped := n.overlay.do(ctx, func() { err = n.setMetrics() }); stopped != nil {
		return stopped
	}
	return err
}

func (n *Node) setMetrics() error {
	metrics, rules := n.catalog.Current(), n.rules.Current()
	if metrics == n.metrics && rules == n.ruleSet {
		return nil
	}
	before := n.trees
	n.metrics, n.specs, n.ruleSet = metrics, metrics.Specs(), rules
	n.trees = slices.Concat(n.specs, rules.Specs())
	for _, old := range before {
		if i := slices.IndexFunc(n.trees, func(s aggregate.Spec) bool { return s.Name == old.Name }); i < 0 {
			n.answers.End(old.Name)
		} else if n.trees[i].Hash() != old.Hash() {
			n.answers.Forget(old.Name)
		}
	}
	return n.overlay.engine.SetSpecs(n.overlay.now(), n.trees)
}

// Catalog is the node's metrics.
func (n *Node) Catalog() *metric.Catalog { return n.catalog }

// Record counts points in the site's open tick.
func (n *Node) Record(m *feed.Metric, points []feed.Point) (dht.Site, error) {
	return n.config.Site, n.records.Add(m, points)
}

// Now is the time by the node's clock.
func (n *Node) Now() time.Time { return n.config.Clock.Now() }
