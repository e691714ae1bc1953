// Package trees gives a node's overlay one tree for each metric and each file of rules in its
// ledger. It owns the refreshing of the two catalogues, and touches only those and the overlay.
package trees

import (
	"context"
	"sync"
	"time"

	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

const (
	// keyFileInterval is how often a key file that is lacking is looked for.
	keyFileInterval = 2 * time.Second
	// changePause bounds how often a stream of changes to the ledger is read.
	changePause = 50 * time.Millisecond
)

// A Follower keeps the trees in step with the ledger. Set the exported fields before use.
type Follower struct {
	Metrics *metric.Catalog
	Rules   *catalog.Catalog
	Overlay *overlay.Overlay

	mu sync.Mutex
	// These are what the overlay was last given.
	metrics *metric.Set
	rules   *catalog.Set
}

// Run refreshes at each change, until ctx is done.
func (f *Follower) Run(ctx context.Context) error {
	for {
		metricsChanged, rulesChanged := f.Metrics.Changed(), f.Rules.Changed()
		if err := f.Refresh(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-metricsChanged:
			time.Sleep(changePause)
		case <-rulesChanged:
			time.Sleep(changePause)
		case <-time.After(keyFileInterval):
		}
	}
}

// Refresh returns once the overlay has what the ledger has now. The site follows at its next tick.
func (f *Follower) Refresh(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Rules.Refresh() // first, as metrics of events go by them
	f.Metrics.Refresh()
	metrics, rules := f.Metrics.Current(), f.Rules.Current()
	if metrics == f.metrics && rules == f.rules {
		return nil
	}
	if err := f.Overlay.SetTrees(ctx, metrics.Specs(), rules.NewHosts()); err != nil {
		return err
	}
	f.metrics, f.rules = metrics, rules
	return nil
}
