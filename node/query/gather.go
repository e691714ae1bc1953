package query

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/wire"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/peers"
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
		select {
		case <-time.After(wait - readLead - time.Second/2):
		case <-ctx.Done():
		}
	}
}

// gather asks all the sites for one tick. Those that give no reading are missing.
func (s *Service) gather(ctx context.Context, b *breakdown, keys []string) {
	b.tick = s.comingTick(b)
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	spec := b.spec.Hash()
	readings := make([]aggregate.Report, len(b.targets))
	var calls sync.WaitGroup
	for i, site := range b.targets {
		calls.Go(func() {
			reading, err := s.readAt(ctx, site, spec, b.tick, b.keysFor(site, keys))
			if err == nil && reading.Child == site.Vertex() {
				readings[i] = reading
			}
		})
	}
	calls.Wait()
	b.readings = slices.DeleteFunc(readings, func(reading aggregate.Report) bool { return reading.Child == "" })
}

// keysFor holds back the keys that sites have listed from a site that has given no
// reading. It may have a mask of which this node has not heard.
func (b *breakdown) keysFor(site dht.Site, keys []string) []string {
	isItsOwn := func(reading aggregate.Report) bool { return reading.Child == site.Vertex() }
	if b.only != nil || slices.ContainsFunc(b.readings, isItsOwn) {
		return keys
	}
	return nil
}

func (s *Service) readAt(
	ctx context.Context, site dht.Site, spec uint64, tick aggregate.Tick, keys []string,
) (aggregate.Report, error) {
	if site == s.Overlay.Snapshot().Site {
		return s.Feed.Read(ctx, spec, tick, keys)
	}
	request := &peerv1.ReadRequest{Spec: spec, Tick: int64(tick), Keys: api.Strings[[]byte](keys)}
	response, err := peerv1.NewPeerClient(s.Peers.To(site).Within(readTimeout)).Read(ctx, request)
	if err != nil {
		return aggregate.Report{}, err
	}
	var decoder wire.Decoder
	for _, message := range response.GetFrames() {
		frame, _, err := decoder.Decode(message)
		if err != nil {
			return aggregate.Report{}, err
		}
		if len(frame.Reports) == 1 {
			return frame.Reports[0], nil
		}
	}
	return aggregate.Report{}, errors.New("the response holds no reading")
}

// ReadForPeer is this site's part in another node's breakdown.
func (s *Service) ReadForPeer(ctx context.Context, request *peerv1.ReadRequest) (*peerv1.ReadResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	keys := api.Strings[string](request.GetKeys())
	reading, err := s.Feed.Read(ctx, request.GetSpec(), aggregate.Tick(request.GetTick()), keys)
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	frames, err := new(wire.Encoder).Encode(aggregate.Frame{Reports: []aggregate.Report{reading}})
	return &peerv1.ReadResponse{Frames: frames}, err
}
