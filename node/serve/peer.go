package serve

import (
	"context"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/query/walk"
)

// links is the part of the peers' service that carries the trees.
type links struct {
	peerv1.UnimplementedPeerServer
	overlay *overlay.Overlay
}

func (l links) Link(stream peerv1.Peer_LinkServer) error { return l.overlay.Accept(stream) }

// peer is the service that only nodes may call. It passes no admission, since the caller's has been passed.
type peer struct {
	links
	*Server
}

func (p peer) Children(ctx context.Context, request *peerv1.ChildrenRequest) (*peerv1.ChildrenResponse, error) {
	return p.Queries.ChildrenForPeer(ctx, request.GetMetric())
}

func (p peer) Walk(request *peerv1.WalkRequest, stream peerv1.Peer_WalkServer) error {
	p.Overlay.AwaitSites(stream.Context(), api.Strings[dht.Site](request.GetSites()))
	if request.GetScan() == nil {
		return p.Queries.ReadForPeer(stream.Context(), request, stream.Send)
	}
	ctx, err := p.Guard.Borrow(stream.Context(), walk.Purpose(request))
	if err != nil {
		return err
	}
	if caller := secure.CallerOf(ctx); !caller.Has(secret.Ask) {
		return denied("it refuses the question: %s may not %s", caller, deed(asker))
	}
	return p.Queries.Flows.Serve(ctx, p.Queries.Node(), request, stream.Send)
}

func (p peer) Keep(_ context.Context, request *peerv1.KeepRequest) (*peerv1.KeepResponse, error) {
	return &peerv1.KeepResponse{}, p.Keeper.Keep(request)
}

func (p peer) Offer(_ context.Context, request *peerv1.OfferRequest) (*peerv1.OfferResponse, error) {
	return p.Keeper.Wanted(request)
}

func (p peer) ListRecords(_ context.Context, request *peerv1.ListRequest) (*peerv1.ListResponse, error) {
	return p.Keeper.Held(request), nil
}

func (p peer) Recall(_ context.Context, request *peerv1.RecallRequest) (*peerv1.RecallResponse, error) {
	rows, err := p.Keeper.Recall(request)
	return &peerv1.RecallResponse{Rows: rows}, err
}

func (p peer) Post(ctx context.Context, request *peerv1.PostRequest) (*peerv1.PostResponse, error) {
	return &peerv1.PostResponse{}, p.Alerts.PostFor(ctx, request.GetReceiver(), request.GetBody())
}
