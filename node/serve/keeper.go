package serve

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
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/metric"
)

const (
	// flushInterval is the most history that a kill can lose.
	flushInterval = 2 * time.Second

	// A zone's second keeper is sent one answer for each copyStep seconds, or each
	// keyedCopyStep if it lists keys, of which it gets copiedKeys.
	copyStep, keyedCopyStep = 5, history.CopyStep
	copiedKeys              = 10
	// maxCopies is the most that wait to be sent. More are dropped.
	maxCopies = 1024
)

// A Keeper keeps the answers that its node computes: the site's own, and those of
// the zones that it hosts, as their first in rank. It sends the second a copy.
type Keeper struct {
	node  Node
	store *history.Store
	peers *peers.Pool
	log   *slog.Logger
	sent  atomic.Uint64

	mu       sync.Mutex
	recorder history.Recorder
	copies   []*history.Record
}

// NewKeeper returns a keeper that writes to a store, which the caller closes.
func NewKeeper(node Node, store *history.Store, pool *peers.Pool, log *slog.Logger) *Keeper {
	return &Keeper{node: node, store: store, peers: pool, log: log}
}

// Take takes the ticks that the engine has settled. It never waits for a disk or a peer.
func (k *Keeper) Take(settled []*aggregate.Answer) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, s := range settled {
		record := k.recorder.Record(s)
		k.store.Add(record)
		step := aggregate.Tick(copyStep)
		if len(s.Top) > 0 {
			step = keyedCopyStep
		}
		firstOfStep := s.Tick%step < aggregate.Tick(s.Every/time.Second) || record.GetUnbrokenSince() == int64(s.Tick)
		if firstOfStep && s.Zone != s.Host.Vertex() && len(k.copies) < maxCopies {
			k.copies = append(k.copies, history.Trim(record, copiedKeys))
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
		for to, records := range k.addressCopies(ctx) {
			sending.Go(func() { k.send(ctx, to, records) })
		}
		err := k.store.Flush()
		if err != nil && !failing {
			k.log.Error("history cannot be written, and will have a gap", "cause", err)
		}
		failing = err != nil
	}
}

func (k *Keeper) addressCopies(ctx context.Context) map[target][]*history.Record {
	k.mu.Lock()
	copies := k.copies
	k.copies = nil
	k.recorder.Forget(k.node.Now().Add(-2 * aggregate.MaxEvery).Unix())
	k.mu.Unlock()
	if len(copies) == 0 {
		return nil
	}
	addressed := map[target][]*history.Record{}
	_ = k.node.Inspect(ctx, func(s State) { // it fails only when the node stops
		for _, record := range copies {
			answer := record.GetAnswer()
			if len(answer.GetTop()) > 0 && !s.sharesSpec(answer.GetMetric(), answer.GetSpecHash()) {
				continue
			}
			for _, to := range s.keepers(aggregate.Topic{Metric: answer.GetMetric(), Zone: dht.Vertex(answer.GetZone())}, 2) {
				if to.site != s.Site {
					addressed[to] = append(addressed[to], record)
					break
				}
			}
		}
	})
	return addressed
}

// sharesSpec reports whether a peer reports to this node under that spec. If none
// does, this node may be the one that has not heard of a mask, and keeps its keys.
func (s State) sharesSpec(metric string, spec uint64) bool {
	return spec == s.hashOf(metric) && slices.ContainsFunc(s.Engine.Children(metric), func(c aggregate.Child) bool { return c.Host != s.Site })
}

// send tries once. The host still has what it fails to copy.
func (k *Keeper) send(ctx context.Context, to target, records []*history.Record) {
	request := &peerv1.KeepRequest{Records: records}
	if _, err := peerv1.NewPeerClient(k.peers.To(to.site)).Keep(ctx, request); err != nil {
		k.log.Debug("history was not copied", "site", to.site, "cause", err)
		return
	}
	k.sent.Add(uint64(proto.Size(request)))
}

// BytesSent counts the encoded copies that have reached second keepers.
func (k *Keeper) BytesSent() uint64 { return k.sent.Load() }

// keepers lists up to so many of a zone's running sites, in the order in which they
// would come to host it.
func (s State) keepers(topic aggregate.Topic, most int) []target {
	var willing, unwilling []target
	view := s.Engine.View()
	for _, site := range view.Rank(topic.Metric, topic.Zone) {
		switch to := (target{site, s.Addresses[site]}); {
		case len(willing) == most:
			return willing
		case site != s.Site && !s.Running(site):
		case view.Down.Has(site) || view.Declined.Has(site):
			unwilling = append(unwilling, to)
		default:
			willing = append(willing, to)
		}
	}
	return append(willing, unwilling[:min(len(unwilling), most-len(willing))]...)
}

func (p *peer) Keep(ctx context.Context, request *peerv1.KeepRequest) (*peerv1.KeepResponse, error) {
	if p.node == nil {
		return p.UnimplementedPeerServer.Keep(ctx, request)
	}
	for _, record := range request.GetRecords() {
		a := record.GetAnswer()
		if !dht.Vertex(a.GetZone()).Valid() || len(a.GetMetric()) > dht.MaxNameLength || a.GetTime().GetSeconds() <= 0 {
			return nil, status.Error(codes.InvalidArgument, "a record has a bad metric, zone or time")
		}
	}
	p.node.Keeper().store.Add(request.GetRecords()...)
	return &peerv1.KeepResponse{}, nil
}

func (p *peer) Recall(ctx context.Context, request *peerv1.RecallRequest) (*peerv1.RecallResponse, error) {
	if p.node == nil {
		return p.UnimplementedPeerServer.Recall(ctx, request)
	}
	records, err := p.node.Keeper().recall(request)
	return &peerv1.RecallResponse{Records: records}, err
}

// recall writes what is waiting first, if the period may include it. Addresses that
// were kept before their metric had a mask stay here.
func (k *Keeper) recall(request *peerv1.RecallRequest) ([]*history.Record, error) {
	if request.GetUntil() > k.node.Now().Unix()-history.Settling {
		if err := k.store.Flush(); err != nil {
			k.log.Debug("history cannot be written", "cause", err)
		}
	}
	records, err := k.store.Recall(request)
	if err != nil {
		k.log.Warn("history cannot be read", "cause", err)
	}
	mask := k.node.Catalog().Current().MaskOf(request.GetMetric())
	hidden := func(key string) bool { return metric.Exceeds(key, mask) || metric.Exceeds(key, request.GetMask()) }
	for i, record := range records {
		records[i] = history.Withhold(record, hidden)
	}
	return records, err
}
