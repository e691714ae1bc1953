package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/query"
)

// why names clients only to those who may ask about kept flows: both tell of subscribers.
func (s *Server) why(ctx context.Context, request *treelinev1.WhyRequest) (*treelinev1.WhyResponse, error) {
	// A loan is for this site, and is no right to have it ask others.
	if request.GetZone() == string(s.site()) {
		var err error
		if ctx, err = s.Guard.Borrow(ctx, query.WhyPurpose); err != nil {
			return nil, err
		}
	}
	response, err := s.Queries.Why(ctx, request)
	if err != nil || secure.CallerOf(ctx).Has(secret.Ask) {
		return response, err
	}
	response.Withheld = true
	for _, verdict := range response.GetVerdicts() {
		verdict.Sufferers, verdict.Fillers = nil, nil
	}
	return response, nil
}
