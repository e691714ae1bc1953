package serve

import (
	"context"
	"maps"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric"
)

func (s *Server) applyMetrics(
	ctx context.Context, request *treelinev1.ApplyRequest,
) (*treelinev1.ApplyResponse, error) {
	applied, err := s.Metrics.Apply(signer(ctx), request.GetSpecs())
	if err != nil {
		return nil, err
	}
	return &treelinev1.ApplyResponse{Metrics: applied}, s.takeEffect(ctx)
}

func (s *Server) deleteMetric(
	ctx context.Context, request *treelinev1.DeleteRequest,
) (*treelinev1.DeleteResponse, error) {
	name, restored, err := s.Metrics.Delete(signer(ctx), request.GetName())
	if err != nil {
		return nil, err
	}
	return &treelinev1.DeleteResponse{Name: name, Restored: restored}, s.takeEffect(ctx)
}

// takeEffect returns once a change to metrics or rules is in this node's engine.
func (s *Server) takeEffect(ctx context.Context) error {
	if err := s.Trees.Refresh(ctx); err != nil {
		return unavailable(err)
	}
	return nil
}

func (s *Server) listMetrics(context.Context, *treelinev1.ListRequest) (*treelinev1.ListResponse, error) {
	set, list := s.Metrics.Current(), &treelinev1.ListResponse{}
	for _, one := range set.Metrics {
		list.Metrics = append(list.Metrics, describeMetric(one))
	}
	for _, name := range slices.Sorted(maps.Keys(set.Unusable)) {
		unusable := &treelinev1.Metric{Spec: &treelinev1.Spec{Name: name}, Problem: new(set.Unusable[name])}
		list.Metrics = append(list.Metrics, unusable)
	}
	return list, nil
}

func (s *Server) showMetric(_ context.Context, request *treelinev1.ShowRequest) (*treelinev1.Metric, error) {
	one, err := s.metricNamed(request.GetName())
	if err != nil {
		return nil, err
	}
	return describeMetric(one), nil
}

func (s *Server) metricNamed(typed string) (*metric.Metric, error) {
	return s.Metrics.Current().Lookup(spelling.Tidy(typed))
}

func describeMetric(m *metric.Metric) *treelinev1.Metric {
	described := &treelinev1.Metric{Spec: m.Written, BuiltIn: m.BuiltIn, SpecHash: m.Hash()}
	if m.Unable {
		described.Problem = new(text(m.Problem))
	}
	return described
}

func (s *Server) recordPoints(
	_ context.Context, request *treelinev1.RecordRequest,
) (*treelinev1.RecordResponse, error) {
	one, err := s.metricNamed(request.GetMetric())
	if err != nil {
		return nil, err
	}
	points, err := one.Points(request.GetPoints())
	if err != nil {
		return nil, invalid(err)
	}
	if err := s.Feed.Inbox.AddPoints(one, points); err != nil {
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	}
	return &treelinev1.RecordResponse{Site: string(s.site()), Points: uint64(len(points))}, nil
}
