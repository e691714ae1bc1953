package query

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/wire"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/peers"
	"github.com/treeline-net/treeline/node/input/feed"
	"github.com/treeline-net/treeline/node/query/walk"
	"github.com/treeline-net/treeline/node/sleep"
)

const (
	// readLead is the time that a request has to reach a site before its tick. It
	// covers a new connection, and the difference between two clocks.
	readLead = time.Second
	// readTimeout allows for the lead, the wait for a whole second, and the way back.
	readTimeout = readLead + time.Second + peers.Timeout
)

// comingTick is the tick at which the sites' windows will stand when a request is
// served. A window stands until its next tick, so a slow metric's last one will do.
func (s *Service) comingTick(b *breakdown) aggregate.Tick {
	second := aggregate.Tick(s.Overlay.Now().Add(readLead).Unix() + 1)
	return second - second%aggregate.Tick(b.spec.Every/time.Second)
}

// awaitFirstTick waits until a new metric's first tick is the coming one, if that is soon.
func (s *Service) awaitFirstTick(ctx context.Context, b *breakdown) {
	if wait := b.first.Time().Sub(s.Overlay.Now()); wait <= aggregate.Soon {
		sleep.For(ctx, wait-readLead-time.Second/2)
	}
}

// gather asks the breakdown's targets for one tick. Those that give no reading are missing.
func (s *Service) gather(ctx context.Context, b *breakdown, keys []string) {
	outcome := s.walkToTick(ctx, b, keys)
	if outcome.Rerouted { // and so the tick may have passed for the sites behind a host that failed
		isSilent := func(site dht.Site) bool { return outcome.Missing[site] == walk.Silent }
		b.targets = slices.DeleteFunc(b.targets, isSilent)
		outcome = s.walkToTick(ctx, b, keys)
	}
	b.readings = outcome.Result
	slices.SortFunc(b.readings, func(a, b aggregate.Report) int { return cmp.Compare(a.Child, b.Child) })
}

func (s *Service) walkToTick(ctx context.Context, b *breakdown, keys []string) walk.Outcome[[]aggregate.Report] {
	b.tick = s.comingTick(b)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	request := &peerv1.ReadRequest{Spec: b.spec.Hash(), Tick: int64(b.tick), Keys: api.Strings[[]byte](keys)}
	return walk.Run(ctx, s.Node(), reading{s.Feed, request}, b.Zone, b.targets, nil)
}

// Node is this one, as it takes part in a walk.
func (s *Service) Node() walk.Node { return walk.NodeOf(s.Overlay.Snapshot(), s.Peers) }

// ReadForPeer is this node's part in another's breakdown.
func (s *Service) ReadForPeer(
	ctx context.Context, request *peerv1.WalkRequest, send func(*peerv1.WalkResponse) error,
) error {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return walk.Serve(ctx, s.Node(), reading{s.Feed, request.GetRead()}, request, send)
}

// A reading is a round of a breakdown, as the task of a walk. Each site's report goes all the way
// up, since the answer may have a part for each.
type reading struct {
	feed    *feed.Feed
	request *peerv1.ReadRequest
}

func (r reading) Request() *peerv1.WalkRequest {
	return &peerv1.WalkRequest{Task: &peerv1.WalkRequest_Read{Read: r.request}}
}

func (r reading) Do(ctx context.Context, _ func(float64)) ([]aggregate.Report, error) {
	keys := api.Strings[string](r.request.GetKeys())
	report, err := r.feed.Read(ctx, r.request.GetSpec(), aggregate.Tick(r.request.GetTick()), keys)
	return []aggregate.Report{report}, err
}

func (reading) Merge(parts [][]aggregate.Report) []aggregate.Report { return slices.Concat(parts...) }

func (reading) Encode(reports []aggregate.Report, into *peerv1.WalkResult) error {
	for _, report := range reports {
		frames, err := new(wire.Encoder).Encode(aggregate.Frame{Reports: []aggregate.Report{report}})
		if err != nil {
			return err
		}
		into.Readings = append(into.Readings, &peerv1.ReadResponse{Frames: frames})
	}
	return nil
}

func (reading) Decode(from *peerv1.WalkResult) (reports []aggregate.Report, err error) {
	for _, response := range from.GetReadings() {
		var decoder wire.Decoder
		for _, message := range response.GetFrames() {
			frame, _, err := decoder.Decode(message)
			if err != nil {
				return nil, err
			}
			reports = append(reports, frame.Reports...)
		}
	}
	return reports, nil
}
