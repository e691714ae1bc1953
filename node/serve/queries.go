package serve

import (
	"cmp"
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/query"
)

func (s *Server) query(
	ctx context.Context, class priority.Class, request *treelinev1.QueryRequest,
) (query.Encoded, error) {
	q, err := s.parseQuery(ctx, class, request)
	if err != nil {
		return query.Encoded{}, err
	}
	return s.Queries.Answer(ctx, q)
}

func (s *Server) watch(
	ctx context.Context, class priority.Class, request *treelinev1.QueryRequest, send func(query.Encoded) error,
) error {
	q, err := s.parseQuery(ctx, class, request)
	if err != nil {
		return err
	}
	return s.Queries.Watch(ctx, q, send)
}

// parseQuery gives a query the class that it claims, or else its metric's, or else its call's.
func (s *Server) parseQuery(
	ctx context.Context, class priority.Class, request *treelinev1.QueryRequest,
) (query.Query, error) {
	topic, err := query.ParseTopic(request.GetMetric(), request.GetZone())
	if err != nil {
		return query.Query{}, err
	}
	q := query.Query{
		Topic: topic, Class: class, Limit: request.GetLimit(),
		Exact: request.GetExact(), By: request.GetBy(), Key: request.GetKey(),
	}
	if claim := request.GetClass(); claim != "" {
		q.Class, err = claimClass(ctx, claim)
	} else if name := s.Metrics.Current().ClassOf(topic.Metric); name != "" {
		q.Class, err = priority.ParseClass(name) // it was checked when the metric was applied
		q.Class = max(q.Class, capOf(ctx))
	}
	return q, err
}

func claimClass(ctx context.Context, claim string) (priority.Class, error) {
	class, err := priority.ParseClass(claim)
	if err != nil {
		return 0, invalid(err)
	}
	if limit := capOf(ctx); class < limit {
		return 0, status.Errorf(codes.PermissionDenied,
			"this token may claim at most the class %v, not %v; claim less, or use another token", limit, class)
	}
	return class, nil
}

func (s *Server) watchEvents(
	ctx context.Context, class priority.Class,
	request *treelinev1.WatchEventsRequest, send func(*treelinev1.EventTick) error,
) error {
	zone, err := query.ParseZone(request.GetZone())
	if err != nil {
		return err
	}
	q := query.EventQuery{
		Rules: request.GetRules(), Zone: zone, Types: request.GetTypes(), Recent: request.GetRecent(), Class: class,
	}
	return s.Queries.WatchEvents(ctx, q, func(tick query.EventTick) error { return send(tick.Message()) })
}

func (s *Server) sites(ctx context.Context, request *treelinev1.SitesRequest) (*treelinev1.SitesResponse, error) {
	topic, err := query.ParseTopic(cmp.Or(request.GetMetric(), "traffic"), request.GetZone())
	if err != nil {
		return nil, err
	}
	return s.Queries.Sites(ctx, topic)
}

func (s *Server) tree(ctx context.Context, request *treelinev1.TreeRequest) (*treelinev1.TreeResponse, error) {
	topic, err := query.ParseTopic(request.GetMetric(), request.GetZone())
	if err != nil {
		return nil, err
	}
	return s.Queries.Tree(ctx, topic, request.GetDepth())
}

func (s *Server) readHistory(
	ctx context.Context, class priority.Class, request *treelinev1.HistoryRequest,
) (response *treelinev1.HistoryResponse, err error) {
	topic, err := query.ParseTopic(request.GetMetric(), request.GetZone())
	if err != nil {
		return nil, err
	}
	plan, err := history.Plan(topic, request, s.Overlay.Now())
	if err != nil {
		return nil, invalid(err)
	}
	refused := s.Queries.Admission.AdmitHistoryRead(ctx, class, topic.Zone, func() {
		response, err = s.Keeper.Read(ctx, plan, query.CheckTopic(s.Overlay.Snapshot(), topic))
	})
	return response, cmp.Or(refused, err)
}

func (s *Server) readEvents(
	ctx context.Context, class priority.Class, request *treelinev1.PastEventsRequest,
) (response *treelinev1.PastEventsResponse, err error) {
	zone, err := query.ParseZone(request.GetZone())
	if err != nil {
		return nil, err
	}
	plan, err := history.PlanEvents(zone, request, s.Overlay.Now())
	if err != nil {
		return nil, invalid(err)
	}
	q := query.EventQuery{Rules: request.GetRules(), Zone: zone, Types: request.GetTypes()}
	refused := s.Queries.Admission.AdmitHistoryRead(ctx, class, zone, func() {
		_, unknown := s.Queries.Cache.SubscribeEvents(q) // which only checks, until it is run
		response, err = s.Keeper.ReadEvents(ctx, plan, unknown)
	})
	return response, cmp.Or(refused, err)
}
