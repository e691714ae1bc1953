package node

import (
	"context"
	"path/filepath"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

const (
	// keyFileInterval is how often a key file that is lacking is looked for.
	keyFileInterval = 2 * time.Second
	// metricsPause bounds how often a stream of changes to the ledger is read.
	metricsPause = 50 * time.Millisecond
)

// openMetrics takes up the specs and rules in the store, and returns the metrics' specs.
func (n *Node) openMetrics() []aggregate.Spec {
	folder := n.config.KeyFiles
	if folder == "" && n.config.Data != "" {
		folder = filepath.Join(n.config.Data, "keys")
	}
	n.rules = catalog.New(n.ledger, n.config.Log)
	n.metrics = metric.NewCatalog(builtin.Specs(n.config.Window), n.ledger, n.rules, folder, n.config.Log)
	return n.metrics.Current().Specs()
}

func (n *Node) followMetrics(ctx context.Context) error {
	for {
		metricsChanged, rulesChanged := n.metrics.Changed(), n.rules.Changed()
		if err := n.RefreshMetrics(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-metricsChanged:
			time.Sleep(metricsPause)
		case <-rulesChanged:
			time.Sleep(metricsPause)
		case <-time.After(keyFileInterval):
		}
	}
}

// RefreshMetrics brings the engine in step with the ledger. The site follows at its next tick.
func (n *Node) RefreshMetrics(ctx context.Context) error {
	n.refreshing.Lock()
	defer n.refreshing.Unlock()
	n.rules.Refresh() // first, as metrics of events go by them
	n.metrics.Refresh()
	metrics, rules := n.metrics.Current(), n.rules.Current()
	if metrics == n.metricSet && rules == n.ruleSet {
		return nil
	}
	if err := n.overlay.SetTrees(ctx, metrics.Specs(), rules.NewHosts()); err != nil {
		return err
	}
	n.metricSet, n.ruleSet = metrics, rules
	return nil
}

// Catalog is the node's metrics.
func (n *Node) Catalog() *metric.Catalog { return n.metrics }

// Rules is the node's files of rules.
func (n *Node) Rules() *catalog.Catalog { return n.rules }

// Now is the time by the node's clock.
func (n *Node) Now() time.Time { return n.config.Clock.Now() }
