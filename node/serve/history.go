package serve

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/query/admission"
)

// Limits on reading history.
const (
	MaxLookups     = 16  // under way for one zone
	MaxKeepersSeen = 256 // sites that one lookup asks
	keepersAtOnce  = 32
	// maxRecalled holds the most points, with the longest keys and names.
	maxRecalled = 16 << 20
)

// past is the History service.
type past struct {
	treelinev1.UnimplementedHistoryServer
	node      Node
	admission *Admission
}

// History returns past answers.
func (l Local) History(ctx context.Context, request *treelinev1.HistoryRequest) (*treelinev1.HistoryResponse, error) {
	response, err := (&past{node: l.node, admission: l.admission}).Read(ctx, request)
	return response, secure.Explain(ctx, err)
}

// A lookup is one search for the records of a topic.
type lookup struct {
	now     int64
	plan    *peerv1.RecallRequest
	self    dht.Site
	keepers []target
	spec    uint64
	unknown error // set if the metric or zone is gone, or never was

	records []*history.Record
	unheard int
}

// Read passes admission to begin. The wait for the keepers holds no worker.
func (p *past) Read(ctx context.Context, request *treelinev1.HistoryRequest) (*treelinev1.HistoryResponse, error) {
	topic, err := parseTopic(request.GetMetric(), request.GetZone())
	if err != nil {
		return nil, err
	}
	now, keeper := p.node.Now(), p.node.Keeper()
	l := &lookup{now: now.Unix()}
	if l.plan, err = history.Plan(topic, request, now); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	l.plan.Mask = p.node.Catalog().Current().MaskOf(topic.Metric)
	if _, err := admit(ctx, p.admission, admission.Bulk, func() (any, error) {
		if err := inspect(ctx, p.node, func(s State) error {
			l.self, l.spec, l.unknown = s.Site, s.hashOf(topic.Metric), s.checkTopic(topic)
			if l.spec == 0 {
				topic.Metric = "" // ranks are remembered, and so only for names that are in use
			}
			l.keepers, l.unheard = s.keepers(topic, MaxKeepersSeen), len(s.Engine.View().Sites(topic.Zone))
			return nil
		}); err != nil {
			return nil, err
		}
		return nil, p.admission.lookups.enter(topic.Zone, MaxLookups, "reads of history")
	}); err != nil {
		return nil, err
	}
	defer p.admission.lookups.leave(topic.Zone)
	if len(l.plan.GetMetric()) <= dht.MaxNameLength {
		keeper.search(ctx, l)
	}
	l.records = history.WithUnits(l.records, p.node.Catalog().Current().Specs())
	return l.response()
}

// search asks the zone's two keepers. While gaps or narrow answers remain it goes on
// down the rank, where those are that kept the zone before, or across a partition.
func (k *Keeper) search(ctx context.Context, l *lookup) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	var mu sync.Mutex
	for rest, wave := l.keepers, 2; len(rest) > 0 && ctx.Err() == nil; wave = keepersAtOnce {
		var calls sync.WaitGroup
		wave = min(wave, len(rest))
		for _, to := range rest[:wave] {
			calls.Go(func() {
				records, err := k.recallAt(ctx, to, l)
				mu.Lock()
				defer mu.Unlock()
				if err == nil {
					l.records = history.Select(append(l.records, records...), l.plan)
					l.unheard--
				}
			})
		}
		calls.Wait()
		if rest = rest[wave:]; history.Gapless(l.records, l.plan, l.now) && !slices.ContainsFunc(l.records, history.Narrow) {
			break
		}
	}
	if history.Gapless(l.records, l.plan, l.now) {
		l.unheard = 0
	}
}

func (k *Keeper) recallAt(ctx context.Context, to target, l *lookup) ([]*history.Record, error) {
	if to.site == l.self {
		return k.recall(l.plan)
	}
	response, err := peerv1.NewPeerClient(k.peers.To(to.site)).Recall(ctx, l.plan, grpc.UseCompressor(gzip.Name), grpc.MaxCallRecvMsgSize(maxRecalled))
	return response.GetRecords(), err
}

func (l *lookup) response() (*treelinev1.HistoryResponse, error) {
	if len(l.records) == 0 && l.unknown != nil {
		return nil, l.unknown
	}
	since, until := l.plan.GetSince(), l.plan.GetUntil()
	if l.plan.Around != nil {
		since, until = l.plan.GetAround(), l.plan.GetAround()
		record := history.At(l.records, since, l.now)
		if record == nil {
			return nil, l.gap()
		}
		l.records = []*history.Record{record}
	}
	return &treelinev1.HistoryResponse{
		Since: timestamppb.New(time.Unix(since, 0)), Until: timestamppb.New(time.Unix(until, 0)), StepS: uint32(l.plan.GetStep()),
		Points: history.Moments(l.records, since, until, l.spec), UnheardSites: uint32(l.unheard),
		EndsInGap: l.plan.Around == nil && history.EndsInGap(l.records, since, until, l.now),
	}, nil
}

func (l *lookup) gap() error {
	text := fmt.Sprintf("no answer of %s in %s was found for %s", l.plan.GetMetric(), l.plan.GetZone(), history.Format(l.plan.GetAround()))
	if l.unheard > 0 {
		text += fmt.Sprintf(", but %d of its sites could not be asked", l.unheard)
	}
	if len(l.records) == 0 {
		return status.Error(codes.NotFound, text+"; ask for a period with since, to see what is kept")
	}
	for i, record := range l.records {
		text += [...]string{"; try ", " or "}[i] + history.Format(record.GetAnswer().GetTime().GetSeconds())
	}
	return status.Error(codes.NotFound, text)
}
