package serve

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
func (p *public) comingTick(r *read) aggregate.Tick {
	second := aggregate.Tick(p.node.Now().Add(readLead).Unix() + 1)
	return second - second%aggregate.Tick(r.spec.Every/time.Second)
}

// awaitFirstTick waits until a new metric's first tick is the coming one, if that is soon.
func (p *public) awaitFirstTick(ctx context.Context, r *read) {
	if wait := r.first.Time().Sub(p.node.Now()); wait <= aggregate.Soon {
		select {
		case <-time.After(wait - readLead - time.Second/2):
		case <-ctx.Done():
		}
	}
}

// gather asks all the sites for one tick. Those that give no reading are missing.
func (p *public) gather(ctx context.Context, r *read, keys []string) {
	r.tick = p.comingTick(r)
	spec := r.spec.Hash()
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	readings := make([]aggregate.Report, len(r.targets))
	var calls sync.WaitGroup
	for i, to := range r.targets {
		calls.Go(func() {
			var reading aggregate.Report
			var err error
			if keys := r.keysFor(to.site, keys); to.site == r.self {
				reading, err = p.node.Read(ctx, spec, r.tick, keys)
			} else {
				reading, err = p.readAt(ctx, to, &peerv1.ReadRequest{Spec: spec, Tick: int64(r.tick), Keys: api.Strings[[]byte](keys)})
			}
			if err == nil && reading.Child == to.site.Vertex() {
				readings[i] = reading
			}
		})
	}
	calls.Wait()
	r.readings = slices.DeleteFunc(readings, func(reading aggregate.Report) bool { return reading.Child == "" })
}

// keysFor holds back the keys that sites have listed from a site that has given no
// reading. It may have a mask of which this node has not heard.
func (r *read) keysFor(site dht.Site, keys []string) []string {
	if r.only != nil || slices.ContainsFunc(r.readings, func(reading aggregate.Report) bool { return reading.Child == site.Vertex() }) {
		return keys
	}
	return nil
}

func (p *public) readAt(ctx context.Context, to target, request *peerv1.ReadRequest) (aggregate.Report, error) {
	response, err := peerv1.NewPeerClient(p.admission.peers.To(to.site).Within(readTimeout)).Read(ctx, request)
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

func (p *peer) Read(ctx context.Context, request *peerv1.ReadRequest) (*peerv1.ReadResponse, error) {
	if p.node == nil {
		return p.UnimplementedPeerServer.Read(ctx, request)
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	reading, err := p.node.Read(ctx, request.GetSpec(), aggregate.Tick(request.GetTick()), api.Strings[string](request.GetKeys()))
	if err != nil {
		return nil, status.Error(codes.FailedPrecondition, err.Error())
	}
	frames, err := new(wire.Encoder).Encode(aggregate.Frame{Reports: []aggregate.Report{reading}})
	return &peerv1.ReadResponse{Frames: frames}, err
}
