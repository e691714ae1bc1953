package serve

import (
	"context"
	"net/netip"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

func (p *public) Status(ctx context.Context, request *treelinev1.StatusRequest) (*treelinev1.StatusResponse, error) {
	var site dht.Site // stays empty for this node
	var address netip.AddrPort
	err := inspect(ctx, p.node, func(s State) error {
		zone, err := parseZone(request.GetSite())
		switch named := dht.Site(zone); {
		case err != nil, request.GetSite() == "", named == s.Site:
			return err
		case !s.Roster.Sites().Has(named):
			return unknownSite(named)
		default:
			site, address = named, s.Addresses[named]
			return nil
		}
	})
	if err != nil {
		return nil, err
	}
	if site != "" {
		return p.statusAt(ctx, site, address)
	}
	response, err := p.node.Status(ctx)
	if err != nil {
		return nil, unavailable(err)
	}
	response.Queues = p.admission.queues()
	return response, nil
}

func (p *public) statusAt(ctx context.Context, site dht.Site, address netip.AddrPort) (*treelinev1.StatusResponse, error) {
	var response *treelinev1.StatusResponse
	err := p.admission.peers.call(ctx, target{site, address}, func(ctx context.Context, conn grpc.ClientConnInterface) (err error) {
		response, err = treelinev1.NewTreelineClient(conn).Status(ctx, &treelinev1.StatusRequest{})
		return err
	})
	if err != nil || response.GetSite() != string(site) {
		return nil, status.Errorf(codes.Unavailable, "site %s does not answer; \"treeline sites\" shows whether it is down", site)
	}
	return response, nil
}
