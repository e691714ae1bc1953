package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

func (s *Server) applyServes(
	ctx context.Context, request *treelinev1.ApplyServesRequest,
) (*treelinev1.ApplyServesResponse, error) {
	return s.Serves.Apply(signer(ctx), request.GetSites(), s.Overlay.Snapshot().Roster.Sites())
}

func (s *Server) deleteServes(
	ctx context.Context, request *treelinev1.DeleteServesRequest,
) (*treelinev1.DeleteServesResponse, error) {
	return s.Serves.Delete(signer(ctx), request.GetSite())
}

func (s *Server) listServes(
	_ context.Context, request *treelinev1.ListServesRequest,
) (*treelinev1.ListServesResponse, error) {
	zone, err := dht.ParseZone(request.GetZone())
	if err != nil {
		return nil, invalid(err)
	}
	return s.Serves.List(zone, s.Overlay.Snapshot().Roster.Sites()), nil
}
