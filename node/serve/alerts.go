package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func (s *Server) applyAlerts(
	ctx context.Context, request *treelinev1.ApplyAlertsRequest,
) (*treelinev1.ApplyAlertsResponse, error) {
	applied, err := s.Alerts.Apply(signer(ctx), request.GetRules())
	return &treelinev1.ApplyAlertsResponse{Alerts: applied}, err
}

func (s *Server) deleteAlert(
	ctx context.Context, request *treelinev1.DeleteAlertRequest,
) (*treelinev1.DeleteAlertResponse, error) {
	name, _, err := s.Alerts.Delete(signer(ctx), request.GetName())
	return &treelinev1.DeleteAlertResponse{Name: name}, err
}

func (s *Server) listAlerts(context.Context, *treelinev1.ListAlertsRequest) (*treelinev1.ListAlertsResponse, error) {
	return s.Alerts.List(), nil
}
