package serve

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// queryTimeout outlasts a failover, or the wait for a slow metric's first tick.
const queryTimeout = 8 * time.Second

type public struct {
	treelinev1.UnimplementedTreelineServer
	node    Node
	answers *Answers
}

func (p *public) follow(ctx context.Context, request *treelinev1.QueryRequest) (*topic, error) {
	name, err := parseTopic(request.GetMetric(), request.GetZone())
	if err != nil {
		return nil, err
	}
	return p.answers.follow(ctx, name)
}

func (p *public) Query(ctx context.Context, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	t, err := p.follow(ctx, request)
	if err != nil {
		return nil, err
	}
	defer p.answers.leave(t)
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	answer, err := p.answers.after(ctx, t, nil)
	if err != nil {
		return nil, status.Errorf(codes.Unavailable, "the zone's host has given no answer in %v; try again, or see \"treeline tree %s\"", queryTimeout, request.GetMetric())
	}
	return api.EncodeAnswer(answer, int(request.GetLimit())), nil
}

func (p *public) Watch(request *treelinev1.QueryRequest, stream treelinev1.Treeline_WatchServer) error {
	t, err := p.follow(stream.Context(), request)
	if err != nil {
		return err
	}
	defer p.answers.leave(t)
	answer, err := p.answers.after(stream.Context(), t, nil)
	for ; err == nil; answer, err = p.answers.after(stream.Context(), t, answer) {
		if err := stream.Send(api.EncodeAnswer(answer, int(request.GetLimit()))); err != nil {
			return err
		}
	}
	return err
}
