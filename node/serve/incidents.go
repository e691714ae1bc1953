package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/cluster/secure"
)

func (s *Server) listIncidents(
	ctx context.Context, request *treelinev1.ListIncidentsRequest,
) (*treelinev1.ListIncidentsResponse, error) {
	caller := secure.CallerOf(ctx)
	view := incident.View{
		Mask: privacy.Of(s.Ledger).InForce(), MayAsk: caller.Has(secret.Ask), Zone: caller.Zone, Page: s.Page,
	}
	return incident.List(ctx, s.Keeper, request, view, s.Overlay.Now())
}
