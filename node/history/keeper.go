package history

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/serves"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

const (
	// flushInterval is the most history that a kill can lose.
	flushInterval = 2 * time.Second
	// foldInterval is the longest that the summaries on the disk lag, if nobody reads them.
	foldInterval = 30 * time.Second
)

// A Keeper is a node's part in the history of its cluster. Set the exported fields before use.
//
// A node keeps every answer that it computes: its site's own, and those of the zones that it
// hosts. That makes a zone's host its first keeper. Every few seconds it sends a summary of them to
// the next in the zone's rank, which is the one that would take over, so the past outlives any
// one node. Records, such as incidents and events, have the root's two keepers.
//
// When keepers change, whoever holds some of the past offers it to them: see mend.go. When sites
// that were cut off return, a zone's host adds up what its parts have kept: see fill.go.
//
// No index says who holds what. A reader asks the first two in the rank, which is enough unless
// hosts have just changed. While gaps or narrow answers remain it goes on down the rank, where those
// are that kept the zone before, or across a partition.
type Keeper struct {
	Store   *Store // the caller closes it
	Overlay *overlay.Overlay
	Peers   *peers.Pool
	Metrics *metric.Catalog
	Rules   *catalog.Catalog
	Serves  *serves.Catalog
	Policy  func() privacy.Policy
	Log     *slog.Logger

	sent                  atomic.Uint64
	pace                  *rate.Limiter // of mending and filling; Run makes it
	rowDebts, recordDebts debts

	loading sync.Once
	records *table // use table

	mu      sync.Mutex
	tracker Tracker
	copies  copies
	derived []*aggregate.Answer
	fills   map[aggregate.Topic]*fill
}

// table has the records, with those of the file.
func (k *Keeper) table() *table {
	k.loading.Do(func() {
		k.records = newTable(k.Store.recordRoom())
		k.records.obey(k.policy().Mask)
		_ = k.Store.Save(k.records, k.Overlay.Now()) // Run tries again, and tells
	})
	return k.records
}

// Take takes the ticks that the overlay has settled. It never waits for a disk or a peer.
func (k *Keeper) Take(update overlay.Update) {
	if len(update.Settled)+len(update.Derived) == 0 {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.derived) < maxDerived {
		k.derived = append(k.derived, update.Derived...)
	}
	for _, s := range update.Settled {
		before := k.tracker.last[s.Topic]
		row := k.tracker.Row(s)
		k.Store.Add(row)
		if s.Zone == s.Host.Vertex() {
			continue
		}
		k.copies.add(row)
		if sitesOf(row) > sitesOf(before) || row.GetUnbrokenSince() == tickOf(row) {
			k.planFill(row)
		}
	}
}

// Run writes, copies and mends what was taken, until ctx is done. It outlasts a full disk.
func (k *Keeper) Run(ctx context.Context) error {
	k.pace = rate.NewLimiter(MendRate, 2*mendBatch)
	recordTopics := func() []aggregate.Topic { return []aggregate.Topic{recordTopic} }
	now := k.Overlay.Now().Unix()
	down := downtime{aggregate.Tick(k.Store.lastBefore(now - computing)), aggregate.Tick(now)}
	var tasks sync.WaitGroup
	tasks.Go(func() { k.write(ctx) })
	tasks.Go(func() { k.sendCopies(ctx) })
	tasks.Go(func() { k.keepEvents(ctx, down) })
	tasks.Go(func() { k.followMask(ctx) })
	tasks.Go(func() { k.fillGaps(ctx) })
	tasks.Go(func() { k.mend(ctx, &k.recordDebts, 0, recordTopics, k.offerRecords) })
	tasks.Go(func() { k.mend(ctx, &k.rowDebts, patience, k.Store.topics, k.offerRows) })
	tasks.Wait()
	return nil
}

// Save puts the records on the disk. It is for when nothing can put any more.
func (k *Keeper) Save() error { return k.Store.Save(k.table(), k.Overlay.Now()) }

// write saves records sooner than answers, since they are few and may be the only copy.
func (k *Keeper) write(ctx context.Context) {
	const saveInterval = flushInterval / 8
	flushed, folded, failing := time.Now(), time.Now(), false
	for now := range every(ctx, saveInterval) {
		if failing && now.Sub(flushed) < flushInterval {
			continue
		}
		err := k.Save()
		if now.Sub(flushed) >= flushInterval {
			fold := now.Sub(folded) >= foldInterval
			err = errors.Join(err, k.Store.flush(fold))
			flushed = now
			if fold {
				folded = now
			}
		}
		if err != nil && !failing {
			k.Log.Error("history cannot be written, and will have a gap", "cause", err)
		}
		failing = err != nil
	}
}

// BytesSent counts the encoded copies and offers that other keepers were sent, before compression.
func (k *Keeper) BytesSent() uint64 { return k.sent.Load() }

// Keep stores the copies that another node has sent.
func (k *Keeper) Keep(request *peerv1.KeepRequest) error {
	var rows []*Row
	for _, row := range request.GetRows() {
		a := row.GetAnswer()
		if !dht.Vertex(a.GetZone()).Valid() || len(a.GetMetric()) > dht.MaxNameLength || a.GetTime().GetSeconds() <= 0 {
			return status.Error(codes.InvalidArgument, "a row has a bad metric, zone or time")
		}
		rows = append(rows, k.masked([]*Row{row}, a.GetMetric(), nil)...) // its host may not have heard of a mask
	}
	if err := k.keepRecords(request.GetRecords()...); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	if request.GetStep() != 0 {
		return k.Store.Mend(request.GetStep(), rows)
	}
	k.Store.Add(rows...)
	return nil
}

// Recall gives a reader what this node holds. It writes what is waiting first, if the period
// may include it. Addresses that were kept before their metric had a mask stay here.
func (k *Keeper) Recall(request *peerv1.RecallRequest) ([]*Row, error) {
	if request.GetUntil() > k.Overlay.Now().Add(-2*foldInterval).Unix()-longestTick {
		if err := k.Store.Flush(); err != nil {
			k.Log.Debug("history cannot be written", "cause", err)
		}
	}
	rows, err := k.Store.Recall(request)
	if err != nil {
		k.Log.Warn("history cannot be read", "cause", err)
	}
	return k.masked(rows, request.GetMetric(), request.GetMask()), err
}
