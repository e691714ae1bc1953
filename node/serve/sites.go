package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func (p *public) Sites(ctx context.Context, request *treelinev1.SitesRequest) (*treelinev1.SitesResponse, error) {
	zone, err := parseZone(request.GetZone())
	if err != nil {
		return nil, err
	}
	response := &treelinev1.SitesResponse{}
	return response, inspect(ctx, p.node, func(s State) error {
		response.Self = string(s.Site)
		view := s.Engine.View()
		for _, name := range view.Sites(zone) {
			site := &treelinev1.Site{Site: string(name), State: "live"}
			if s.Down.Has(name) {
				site.State = "down"
			} else if view.Down.Has(name) {
				site.State = "unreachable"
			}
			if address, known := s.Addresses[name]; known {
				site.Address = new(address.String())
			}
			response.Sites = append(response.Sites, site)
		}
		return s.checkZone(zone)
	})
}
