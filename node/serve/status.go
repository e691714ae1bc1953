package serve

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

func (p *public) Status(ctx context.Context, request *treelinev1.StatusRequest) (*treelinev1.StatusResponse, error) {
	var site dht.Site // stays empty for this node
	err := inspect(ctx, p.node, func(s State) error {
		zone, err := parseZone(request.GetSite())
		switch named := dht.Site(zone); {
		case err != nil, request.GetSite() == "", named == s.Site:
			return err
		case !s.Roster.Sites().Has(named):
			return unknownSite(named)
		default:
			site = named
			return nil
		}
	})
	if err != nil {
		return nil, err
	}
	if site != "" {
		return p.statusAt(ctx, site)
	}
	response, err := p.node.Status(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	response.Queues = p.admission.queues()
	return response, nil
}

func (p *public) statusAt(ctx context.Context, site dht.Site) (*treelinev1.StatusResponse, error) {
	response, err := treelinev1.NewTreelineClient(p.admission.peers.To(site)).Status(ctx, &treelinev1.StatusRequest{})
	if err != nil || response.GetSite() != string(site) {
		return nil, status.Errorf(codes.Unavailable, "site %s does not answer; \"treeline sites\" shows whether it is down", site)
	}
	return response, nil
}
