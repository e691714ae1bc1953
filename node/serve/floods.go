package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func (s *Server) applyFloodRules(
	ctx context.Context, request *treelinev1.ApplyFloodRulesRequest,
) (*treelinev1.FloodRulesApplied, error) {
	applied, err := s.Floods.Apply(signer(ctx), request.GetRules())
	return &treelinev1.FloodRulesApplied{Rules: applied}, err
}

func (s *Server) deleteFloodRule(
	ctx context.Context, request *treelinev1.DeleteFloodRuleRequest,
) (*treelinev1.FloodRulesApplied, error) {
	name, err := s.Floods.Delete(signer(ctx), request.GetPrefix())
	return &treelinev1.FloodRulesApplied{Rules: []*treelinev1.Applied{{Name: name, Outcome: "deleted"}}}, err
}

func (s *Server) listFloodRules(context.Context, *treelinev1.ListFloodRulesRequest) (*treelinev1.FloodRules, error) {
	return s.Floods.List(), nil
}
