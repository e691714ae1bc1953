package serve

import (
	"context"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/cluster/registry"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

func (s *Server) showPrivacy(context.Context, *treelinev1.ShowPrivacyRequest) (*treelinev1.PrivacyResponse, error) {
	policy := privacy.Of(s.Ledger)
	response := &treelinev1.PrivacyResponse{
		Unsure: policy.Unsure, Keeping: policy.Keeping == privacy.On, Deleted: policy.Keeping == privacy.Deleted,
	}
	if policy.Mask == mask.None {
		return response, nil
	}
	response.Mask = new(policy.Mask.String())
	for _, m := range s.Metrics.Current().Metrics {
		if err := m.CheckUnder(policy.Mask); err != nil {
			response.Warnings = append(response.Warnings, fmt.Sprintf("metric %s is not measured: %v", m.Name, err))
		}
	}
	for _, file := range s.Rules.Current().Files {
		if err := catalog.CheckUnder(policy.Mask, file.Name, file.Source); err != nil {
			response.Warnings = append(response.Warnings, "a rule names an address that no event has: "+err.Error())
		}
	}
	return response, nil
}

func (s *Server) setMask(ctx context.Context, request *treelinev1.SetMaskRequest) (*treelinev1.PrivacyResponse, error) {
	m, err := mask.Parse(request.GetMask())
	if err != nil {
		return nil, invalid(err)
	}
	if ipv4, ipv6 := m.Bits(); ipv4 < 8 || ipv6 < 16 {
		return nil, status.Errorf(codes.InvalidArgument,
			"the mask %s would leave next to nothing of kept addresses, for good; keep at least 8,16", m)
	}
	if err := registry.Saved(s.Ledger, privacy.SetMask(signer(ctx), s.Ledger, m)); err != nil {
		return nil, err
	}
	if err := s.takeEffect(ctx); err != nil {
		return nil, err
	}
	return s.showPrivacy(ctx, nil)
}

func (s *Server) setKeeping(
	ctx context.Context, request *treelinev1.SetKeepingRequest,
) (*treelinev1.PrivacyResponse, error) {
	keeping := privacy.Off
	switch {
	case request.GetOn() && request.GetDelete():
		return nil, status.Error(codes.InvalidArgument, "kept flows are deleted only with keeping off")
	case request.GetOn():
		keeping = privacy.On
	case request.GetDelete():
		keeping = privacy.Deleted
	}
	if err := registry.Saved(s.Ledger, privacy.SetKeeping(signer(ctx), s.Ledger, keeping)); err != nil {
		return nil, err
	}
	return s.showPrivacy(ctx, nil)
}
