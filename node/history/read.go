package history

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding/gzip"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/overlay"
)

// Limits on reading history.
const (
	MaxKeepersAsked = 256 // by one read
	keepersAtOnce   = 32
	readTimeout     = 8 * time.Second
	// maxRecalled holds the most points, with the longest keys and names.
	maxRecalled = 16 << 20
)

// compressed is for every call that carries rows or records.
var compressed = grpc.UseCompressor(gzip.Name)

// A lookup is one search for the rows of a topic.
type lookup struct {
	now     int64
	plan    *peerv1.RecallRequest
	spec    uint64
	rows    []*Row
	unheard int // of the zone's sites
}

// Read puts together what a zone's keepers hold for a plan. A metric or zone that is gone may
// still have a past, so the caller's error for an unknown one is given only if nothing is found.
func (k *Keeper) Read(
	ctx context.Context, plan *peerv1.RecallRequest, unknown error,
) (*treelinev1.HistoryResponse, error) {
	known, metrics := k.Overlay.Snapshot(), k.Metrics.Current()
	plan.Mask = encodeMask(metrics.MaskOf(plan.GetMetric()))
	l := &lookup{
		now: k.Overlay.Now().Unix(), plan: plan, spec: known.SpecHash(plan.GetMetric()),
		unheard: len(known.View.Sites(dht.Vertex(plan.GetZone()))),
	}
	if len(plan.GetMetric()) <= dht.MaxNameLength {
		k.search(ctx, known, l)
	}
	if len(l.rows) == 0 && unknown != nil {
		return nil, unknown
	}
	l.rows = withUnits(l.rows, metrics.Specs())
	return l.response()
}

// search asks the first two keepers, and then as many more as it must.
func (k *Keeper) search(ctx context.Context, known *overlay.Snapshot, l *lookup) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	next, stop := iter.Pull(keeperView(known).Candidates(l.plan.GetMetric(), dht.Vertex(l.plan.GetZone())))
	defer stop()
	for left, size := MaxKeepersAsked, 2; ctx.Err() == nil; size = min(left, keepersAtOnce) {
		wave := take(next, size)
		left -= len(wave)
		k.ask(ctx, wave, l)
		complete := gapless(l.rows, l.plan, l.now) && !slices.ContainsFunc(l.rows, isNarrow)
		if complete || len(wave) == 0 {
			break
		}
	}
	if gapless(l.rows, l.plan, l.now) {
		l.unheard = 0
	}
}

func take(next func() (dht.Site, bool), most int) (sites []dht.Site) {
	for range most {
		if site, ok := next(); ok {
			sites = append(sites, site)
		}
	}
	return sites
}

// ask adds what some keepers hold to a lookup.
func (k *Keeper) ask(ctx context.Context, keepers []dht.Site, l *lookup) {
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, site := range keepers {
		calls.Go(func() {
			rows, err := k.recallAt(ctx, site, l.plan)
			if err != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			l.rows = selectRows(append(l.rows, rows...), l.plan)
			l.unheard--
		})
	}
	calls.Wait()
}

func (k *Keeper) recallAt(ctx context.Context, site dht.Site, plan *peerv1.RecallRequest) ([]*Row, error) {
	if site == k.Overlay.Snapshot().Site {
		return k.Recall(plan)
	}
	client := peerv1.NewPeerClient(k.Peers.To(site))
	response, err := client.Recall(ctx, plan, compressed, grpc.MaxCallRecvMsgSize(maxRecalled))
	return response.GetRows(), err
}

func (l *lookup) response() (*treelinev1.HistoryResponse, error) {
	since, until := l.plan.GetSince(), l.plan.GetUntil()
	first := since
	if l.plan.Around != nil {
		since, until = l.plan.GetAround(), l.plan.GetAround()
		row := rowAt(l.rows, since, l.now)
		if row == nil {
			return nil, l.gap()
		}
		l.rows, first = []*Row{row}, tickOf(row)
	}
	response := &treelinev1.HistoryResponse{
		Since: timeOf(since), Until: timeOf(until), StepS: uint32(l.plan.GetStep()),
		Points: momentsOf(l.rows, first, until, l.spec), UnheardSites: uint32(l.unheard),
	}
	if l.plan.Around == nil {
		response.Points = fit(response.Points, int(l.plan.GetPoints()), l.plan.GetStep())
		response.EndsInGap = endsInGap(l.rows, since, until, l.now)
		response.Summary = summarize(l.rows, until, int(l.plan.GetLimit()))
	}
	return response, nil
}

func (l *lookup) gap() error {
	text := fmt.Sprintf("no answer of %s in %s was found for %s",
		l.plan.GetMetric(), l.plan.GetZone(), formatTick(l.plan.GetAround()))
	if l.unheard > 0 {
		text += fmt.Sprintf(", but %d of its sites could not be asked", l.unheard)
	}
	if len(l.rows) == 0 {
		return status.Error(codes.NotFound, text+"; ask for a period with since, to see what is kept")
	}
	for i, row := range l.rows {
		text += [...]string{"; try ", " or "}[i] + formatTick(row.GetAnswer().GetTime().GetSeconds())
	}
	return status.Error(codes.NotFound, text)
}
