package serve

import (
	"context"
	"maps"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/query/admission"
)

// metrics manages specs. What a token may call of it passes admission.
type metrics struct {
	treelinev1.UnimplementedMetricsServer
	node      Node
	admission *Admission
}

func (m *metrics) Apply(ctx context.Context, request *treelinev1.ApplyRequest) (*treelinev1.ApplyResponse, error) {
	applied, err := m.node.Catalog().Apply(request.GetSpecs())
	if err != nil {
		return nil, err
	}
	return &treelinev1.ApplyResponse{Metrics: applied}, takeEffect(ctx, m.node)
}

func (m *metrics) Delete(ctx context.Context, request *treelinev1.DeleteRequest) (*treelinev1.DeleteResponse, error) {
	name, restored, err := m.node.Catalog().Delete(request.GetName())
	if err != nil {
		return nil, err
	}
	return &treelinev1.DeleteResponse{Name: name, Restored: restored}, takeEffect(ctx, m.node)
}

// takeEffect returns once a change to metrics or rules is in this node's engine.
func takeEffect(ctx context.Context, node Node) error {
	if err := node.RefreshMetrics(ctx); err != nil {
		return unavailable(err)
	}
	return nil
}

func (m *metrics) List(ctx context.Context, _ *treelinev1.ListRequest) (*treelinev1.ListResponse, error) {
	return admit(ctx, m.admission, admission.Interactive, func() (*treelinev1.ListResponse, error) {
		set, list := m.node.Catalog().Current(), &treelinev1.ListResponse{}
		for _, one := range set.Metrics {
			list.Metrics = append(list.Metrics, describeMetric(one))
		}
		for _, name := range slices.Sorted(maps.Keys(set.Unusable)) {
			list.Metrics = append(list.Metrics, &treelinev1.Metric{Spec: &treelinev1.Spec{Name: name}, Problem: new(set.Unusable[name])})
		}
		return list, nil
	})
}

func (m *metrics) Show(ctx context.Context, request *treelinev1.ShowRequest) (*treelinev1.Metric, error) {
	return admit(ctx, m.admission, admission.Interactive, func() (*treelinev1.Metric, error) {
		one, err := findMetric(m.node, request.GetName())
		if err != nil {
			return nil, err
		}
		return describeMetric(one), nil
	})
}

// ListMetrics gives every metric that the node knows.
func (l Local) ListMetrics(ctx context.Context, request *treelinev1.ListRequest) (*treelinev1.ListResponse, error) {
	return (&metrics{node: l.node, admission: l.admission}).List(ctx, request)
}

// ShowMetric gives one metric's spec.
func (l Local) ShowMetric(ctx context.Context, request *treelinev1.ShowRequest) (*treelinev1.Metric, error) {
	return (&metrics{node: l.node, admission: l.admission}).Show(ctx, request)
}

func describeMetric(m *metric.Metric) *treelinev1.Metric {
	described := &treelinev1.Metric{Spec: m.Written, BuiltIn: m.BuiltIn, SpecHash: m.Hash()}
	if m.Unable {
		described.Problem = new(strings.ToValidUTF8(m.Problem, "?"))
	}
	return described
}

func (m *metrics) Record(_ context.Context, request *treelinev1.RecordRequest) (*treelinev1.RecordResponse, error) {
	one, err := findMetric(m.node, request.GetMetric())
	if err != nil {
		return nil, err
	}
	points, err := one.Points(request.GetPoints())
	if err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	site, err := m.node.Record(one, points)
	if err != nil {
		return nil, status.Error(codes.ResourceExhausted, err.Error())
	}
	return &treelinev1.RecordResponse{Site: string(site), Points: uint64(len(points))}, nil
}

func findMetric(node Node, typed string) (*metric.Metric, error) {
	return node.Catalog().Current().Lookup(spelling.Tidy(typed))
}
