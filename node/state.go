package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/serve"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/siterules"
)

const (
	// saveInterval is the most learning that a kill can lose.
	saveInterval = 5 * time.Second
	// savePause bounds how often a stream of changes to the ledger is written.
	savePause = 100 * time.Millisecond

	baselineTable = "baselines"

	checkpointTable, checkpointKey = "checkpoints", "rules"
	samplingTable, samplingKey     = "sampling", "exporters"
)

// A storedBaseline is a congestion.Baseline in format 1 of the store.
type storedBaseline struct {
	Sum         float64 `json:"sum"`
	Samples     float64 `json:"samples"`
	Scatter     float64 `json:"scatter"`
	Squares     float64 `json:"squares"`
	RaisedSince int64   `json:"raised_since"`
}

var baselineKeys = map[string]int{"rtt": congestion.RTT, "fin_no_ack": congestion.FINNoACK, "retransmits": congestion.Retransmits}

func (n *Node) openStore() (err error) {
	if n.config.Data != "" {
		n.store, err = store.Open(n.config.Data, n.config.Site)
		if err != nil {
			return setting.Blame("data", err)
		}
	}
	if n.ledger, err = ledger.Open(n.store); err != nil {
		return err
	}
	if err := n.recallRates(); err != nil {
		return err
	}
	checkpoints, err := store.Load[siterules.Checkpoint](n.store, checkpointTable)
	if err != nil {
		return err
	}
	stored, err := store.Load[storedBaseline](n.store, baselineTable)
	var baselines congestion.Baselines
	for key, sign := range baselineKeys {
		b := stored[key]
		evidence := congestion.Evidence{Sum: b.Sum, Samples: b.Samples, Scatter: b.Scatter}
		baselines[sign] = congestion.Baseline{Evidence: evidence, Squares: b.Squares, RaisedSince: b.RaisedSince}
	}
	memory := site.Memory{Baselines: baselines, Checkpoint: new(checkpoints[checkpointKey])}
	n.measured.Store(&serve.SiteStatus{Status: site.Status{Memory: memory}})
	return err
}

func (n *Node) save() error {
	stored, memory := map[string]storedBaseline{}, n.measured.Load().Memory
	for key, sign := range baselineKeys {
		b := memory.Baselines[sign]
		stored[key] = storedBaseline{b.Sum, b.Samples, b.Scatter, b.Squares, b.RaisedSince}
	}
	checkpoints := map[string]siterules.Checkpoint{checkpointKey: *memory.Checkpoint}
	if err := errors.Join(n.ledger.Save(), store.Save(n.store, baselineTable, stored), store.Save(n.store, checkpointTable, checkpoints)); err != nil {
		return fmt.Errorf("cannot write to the store in %s: %w", n.config.Data, err)
	}
	return nil
}

// recallRates gives flow exports the sampling rates that they stated before a restart.
func (n *Node) recallRates() error {
	exports := n.config.Input.Exports()
	if exports == nil {
		return nil
	}
	stored, err := store.Load[netflow.Memory](n.store, samplingTable)
	exports.Recall(stored[samplingKey])
	return err
}

func (n *Node) saveRates() error {
	rates := n.config.Input.Exports().Remembered()
	if rates == nil {
		return nil
	}
	return store.Save(n.store, samplingTable, map[string]netflow.Memory{samplingKey: *rates})
}

// keepSaving outlasts a full disk: a monitor is of more use forgetful than dead.
func (n *Node) keepSaving(ctx context.Context) error {
	saved, failing := n.measured.Load().Memory, false
	var savedRates *netflow.Memory
	for {
		changed, err := n.ledger.Changed(), n.ledger.Save()
		if learnt := n.measured.Load().Memory; err == nil && learnt != saved {
			if err = n.save(); err == nil {
				saved = learnt
			}
		}
		if rates := n.config.Input.Exports().Remembered(); err == nil && rates != savedRates {
			if err = n.saveRates(); err == nil {
				savedRates = rates
			}
		}
		if err != nil && !failing {
			n.config.Log.Error("the store cannot be written, so a restart would lose what the node has learnt", "cause", err)
		}
		failing = err != nil
		n.saveFailure.Store(&err)
		time.Sleep(savePause)
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-n.checkpointed:
		case <-time.After(saveInterval):
		}
	}
}

// Ledger is what the node shares with all others.
func (n *Node) Ledger() *ledger.Ledger { return n.ledger }

// Relearn makes the site forget its congestion baselines, at its next tick.
func (n *Node) Relearn(ctx context.Context) error {
	if err := n.inbox.Relearn(ctx); err != nil {
		return err
	}
	return n.save()
}
