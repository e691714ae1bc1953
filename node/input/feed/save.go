package feed

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/site/siterules"
	"github.com/treeline-net/treeline/node/sleep"
)

const (
	// saveInterval is the most learning that a kill can lose.
	saveInterval = 5 * time.Second
	// savePause bounds how often a stream of changes to the ledger is written.
	savePause = time.Second

	baselineTable                       = "baselines" // as the first release wrote them
	pollTable, sitePollKey, areaPollKey = "polls", "site", "areas"

	checkpointTable, checkpointKey = "checkpoints", "rules"
	floodTable, floodKey           = "floods", "usual"
	samplingTable, samplingKey     = "sampling", "exporters"
)

// Recall reads what a site had learnt before a restart. It also gives flow exports the
// sampling rates that they had stated.
func Recall(from *store.Store, in *input.Input) (site.Memory, error) {
	if exports := in.Exports(); exports != nil {
		rates, err := store.Load[netflow.Memory](from, samplingTable)
		if err != nil {
			return site.Memory{}, err
		}
		exports.Recall(rates[samplingKey])
	}
	checkpoints, err := store.Load[siterules.Checkpoint](from, checkpointTable)
	if err != nil {
		return site.Memory{}, err
	}
	floods, err := store.Load[*flood.Memory](from, floodTable)
	if err != nil {
		return site.Memory{}, err
	}
	memory := site.Memory{Checkpoint: new(checkpoints[checkpointKey]), Floods: floods[floodKey]}
	memory.Baselines, err = recallBaselines(from)
	return memory, err
}

func recallBaselines(from *store.Store) (congestion.Baselines, error) {
	parts, err := store.Load[[]byte](from, pollTable)
	if err != nil {
		return congestion.Baselines{}, err
	}
	baselines := congestion.Baselines{Site: string(parts[sitePollKey]), Areas: string(parts[areaPollKey])}
	if err := baselines.Check(); err != nil {
		return baselines, fmt.Errorf("%s: %w; run the release that wrote it, or move it aside", store.FileName, err)
	}
	if _, written := parts[sitePollKey]; written {
		return baselines, nil
	}
	old, err := store.Load[congestion.Format1](from, baselineTable)
	baselines.Site = congestion.FromFormat1(old["rtt"], old["fin_no_ack"], old["retransmits"]).Site
	return baselines, err
}

// learnt is all that Recall reads.
type learnt struct {
	memory site.Memory
	rates  *netflow.Memory // nil if there are none to store
}

// Save writes the ledger, and what the site has learnt since the last time.
func (f *Feed) Save() error {
	f.saving.Lock()
	defer f.saving.Unlock()
	now, saved := learnt{f.Status().Memory, f.Input.Exports().Remembered()}, f.saved
	err := cmp.Or(f.Ledger.Save(), f.Store.Write(changesOf(now.memory, saved.memory)))
	if now.rates != nil && now.rates != saved.rates {
		err = cmp.Or(err, store.Save(f.Store, samplingTable, map[string]netflow.Memory{samplingKey: *now.rates}))
	}
	if err != nil {
		return fmt.Errorf("cannot write to the store in %s: %w", f.Folder, err)
	}
	f.saved = now
	return nil
}

// changesOf gives only the parts that differ, since that of the areas may have megabytes.
func changesOf(now, saved site.Memory) (changes []store.Change) {
	if now.Baselines.Site != saved.Baselines.Site {
		changes = append(changes, store.Change{Table: pollTable, Key: sitePollKey, Value: []byte(now.Baselines.Site)})
	}
	if now.Baselines.Areas != saved.Baselines.Areas {
		changes = append(changes, store.Change{Table: pollTable, Key: areaPollKey, Value: []byte(now.Baselines.Areas)})
	}
	if now.Checkpoint != saved.Checkpoint {
		changes = append(changes, store.Change{Table: checkpointTable, Key: checkpointKey, Value: *now.Checkpoint})
	}
	if now.Floods != saved.Floods {
		changes = append(changes, store.Change{Table: floodTable, Key: floodKey, Value: now.Floods})
	}
	return changes
}

// KeepSaving writes changes until ctx is done. It outlasts a full disk: a monitor is of
// more use forgetful than dead.
func (f *Feed) KeepSaving(ctx context.Context) error {
	for {
		changed := f.Ledger.Changed()
		err := f.Save()
		if err != nil && f.SaveFailure() == nil {
			f.Log.Error("the store cannot be written, so a restart would lose what the node has learnt", "cause", err)
		}
		f.saveFailure.Store(&err)
		sleep.For(ctx, savePause)
		select {
		case <-ctx.Done():
			return nil
		case <-changed:
		case <-f.checkpointed:
		case <-time.After(saveInterval):
		}
	}
}

// SaveFailure says why KeepSaving's last write failed, or is nil.
func (f *Feed) SaveFailure() error {
	if failure := f.saveFailure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// Relearn makes the site forget its congestion baselines, at its next tick and on disk.
func (f *Feed) Relearn(ctx context.Context) error {
	if err := f.Inbox.Relearn(ctx); err != nil {
		return err
	}
	return f.Save()
}
