package history

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/metric"
)

const (
	// flushInterval is the most history that a kill can lose.
	flushInterval = 2 * time.Second

	// A zone's second keeper is sent one answer for each copyStep seconds, or each
	// keyedCopyStep if it lists keys, of which it gets copiedKeys.
	copyStep, keyedCopyStep = 5, CopyStep
	copiedKeys              = 10
	// maxCopies is the most that wait to be sent. More are dropped.
	maxCopies = 1024
)

// A Keeper is a node's part in the history of its cluster. Set the exported fields before use.
//
// A node keeps every answer that it computes: its site's own, and those of the zones that it
// hosts. That makes a zone's host its first keeper. Every few seconds it sends thinned copies to
// the next in the zone's rank, which is the one that would take over, so the past outlives any
// one node. A copy is sent once, and never repaired.
//
// No index says who holds what. A reader asks the first two in the rank, which is enough unless
// hosts have changed. While gaps or narrow answers remain it goes on down the rank, where those
// are that kept the zone before, or across a partition.
type Keeper struct {
	Store   *Store // the caller closes it
	Overlay *overlay.Overlay
	Peers   *peers.Pool
	Metrics *metric.Catalog
	Log     *slog.Logger

	sent    atomic.Uint64
	records table

	mu      sync.Mutex
	tracker Tracker
	copies  []*Row
}

// Take takes the ticks that the overlay has settled. It never waits for a disk or a peer.
func (k *Keeper) Take(update overlay.Update) {
	if len(update.Settled) == 0 {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range update.Settled {
		row := k.tracker.Row(s)
		k.Store.Add(row)
		step := aggregate.Tick(copyStep)
		if len(s.Top) > 0 {
			step = keyedCopyStep
		}
		firstOfStep := s.Tick%step < aggregate.Tick(s.Every/time.Second) || row.GetUnbrokenSince() == int64(s.Tick)
		if firstOfStep && s.Zone != s.Host.Vertex() && len(k.copies) < maxCopies {
			k.copies = append(k.copies, Trim(row, copiedKeys))
		}
	}
}

// Run writes and sends what was taken, until ctx is done. It outlasts a full disk.
func (k *Keeper) Run(ctx context.Context) error {
	var sending sync.WaitGroup
	defer sending.Wait()
	for failing, flushes := false, time.Tick(flushInterval); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-flushes:
		}
		for to, rows := range k.addressCopies(ctx) {
			sending.Go(func() { k.send(ctx, to, rows) })
		}
		err := k.Store.Flush()
		if err != nil && !failing {
			k.Log.Error("history cannot be written, and will have a gap", "cause", err)
		}
		failing = err != nil
	}
}

// addressCopies takes the copies that wait, and groups them by their second keeper.
func (k *Keeper) addressCopies(ctx context.Context) map[dht.Site][]*Row {
	k.mu.Lock()
	copies := k.copies
	k.copies = nil
	k.tracker.Forget(k.Overlay.Now().Add(-2 * aggregate.MaxEvery).Unix())
	k.mu.Unlock()
	if len(copies) == 0 {
		return nil
	}
	known := k.Overlay.Snapshot()
	keepers, shared := keeperView(known), k.sharedSpecs(ctx, copies)
	addressed := map[dht.Site][]*Row{}
	for _, row := range copies {
		answer := row.GetAnswer()
		if len(answer.GetTop()) > 0 && shared[answer.GetMetric()] != answer.GetSpecHash() {
			continue
		}
		for site := range keepers.Candidates(answer.GetMetric(), dht.Vertex(answer.GetZone())) {
			if site != known.Site {
				addressed[site] = append(addressed[site], row)
				break
			}
		}
	}
	return addressed
}

// sharedSpecs gives, for each metric whose copies list keys, the hash of the spec under which a
// peer reports to this node. It is 0 if none does. This node may then be the one that has not
// heard of a mask, and so it keeps its keys to itself.
func (k *Keeper) sharedSpecs(ctx context.Context, copies []*Row) map[string]uint64 {
	self, shared := k.Overlay.Snapshot().Site, map[string]uint64{}
	for _, row := range copies {
		name := row.GetAnswer().GetMetric()
		if _, asked := shared[name]; asked || len(row.GetAnswer().GetTop()) == 0 {
			continue
		}
		children, spec, _ := k.Overlay.Children(ctx, name) // a node that is stopping has none
		if !slices.ContainsFunc(children, func(c aggregate.Child) bool { return c.Host != self }) {
			spec = 0
		}
		shared[name] = spec
	}
	return shared
}

// keeperView has every running site as a candidate. One that can host nothing now, as
// for its clock, may yet hold the past, so it is only put last.
func keeperView(known *overlay.Snapshot) dht.View {
	view := known.View
	view.Down, view.Declined = nil, view.Declined.Union(view.Down)
	for _, site := range known.View.Down {
		if !known.Running(site) {
			view.Down = append(view.Down, site)
		}
	}
	return view
}

// send tries once. The host still has what it fails to copy.
func (k *Keeper) send(ctx context.Context, to dht.Site, rows []*Row) {
	request := &peerv1.KeepRequest{Rows: rows}
	if _, err := peerv1.NewPeerClient(k.Peers.To(to)).Keep(ctx, request); err != nil {
		k.Log.Debug("history was not copied", "site", to, "cause", err)
		return
	}
	k.sent.Add(uint64(proto.Size(request)))
}

// BytesSent counts the encoded copies that have reached second keepers.
func (k *Keeper) BytesSent() uint64 { return k.sent.Load() }

// Keep stores the copies that a host has sent.
func (k *Keeper) Keep(request *peerv1.KeepRequest) error {
	rows := request.GetRows()
	for _, row := range rows {
		a := row.GetAnswer()
		if !dht.Vertex(a.GetZone()).Valid() || len(a.GetMetric()) > dht.MaxNameLength || a.GetTime().GetSeconds() <= 0 {
			return status.Error(codes.InvalidArgument, "a record has a bad metric, zone or time")
		}
	}
	for _, row := range rows { // its host may not have heard of a mask
		k.Store.Add(k.masked([]*Row{row}, row.GetAnswer().GetMetric(), nil)...)
	}
	return nil
}

// Recall gives a reader what this node holds. It writes what is waiting first, if the period
// may include it. Addresses that were kept before their metric had a mask stay here.
func (k *Keeper) Recall(request *peerv1.RecallRequest) ([]*Row, error) {
	if request.GetUntil() > k.Overlay.Now().Unix()-Settling {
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

// masked withholds from a metric's rows the keys that this node's masks hide, or a reader's.
func (k *Keeper) masked(rows []*Row, name string, readers *treelinev1.Mask) []*Row {
	metrics := k.Metrics.Current()
	mask := metrics.MaskOf(name)
	hidden := func(key string) bool { return metric.Exceeds(key, mask) || metric.Exceeds(key, readers) }
	// The keys of the present spec were made under its mask, which spares an exporter's address.
	present := metrics.Find(name)
	agreed := present != nil && (readers == nil || proto.Equal(readers, mask))
	for i, row := range rows {
		if !agreed || row.GetAnswer().GetSpecHash() != present.Hash() {
			rows[i] = Withhold(row, hidden)
		}
	}
	return rows
}
