package serve

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/query/admission"
)

// queryTimeout outlasts a failover, or the wait for a first tick that comes soon.
const queryTimeout = 8 * time.Second

// public is the service for clients.
type public struct {
	treelinev1.UnimplementedTreelineServer
	node      Node
	answers   *Answers
	admission *Admission
}

// A question is a QueryRequest that has been checked, and given its class.
type question struct {
	aggregate.Topic
	limit uint32
	class admission.Class
}

func (p *public) parse(ctx context.Context, request *treelinev1.QueryRequest) (q question, err error) {
	if q.Topic, err = parseTopic(request.GetMetric(), request.GetZone()); err != nil {
		return q, err
	}
	q.limit = request.GetLimit()
	q.class, err = p.admission.classOf(ctx, request.GetClass(), q.Metric)
	return q, err
}

func (p *public) Query(ctx context.Context, request *treelinev1.QueryRequest) (*treelinev1.Answer, error) {
	q, err := p.parse(ctx, request)
	if err != nil {
		return nil, err
	}
	if asksSites(request) {
		return p.readSites(ctx, q, request)
	}
	answer, err := p.answerHere(ctx, q)
	if _, full := errors.AsType[noRoom](err); full {
		if answer := p.admission.forward(ctx, q); answer != nil && p.ofOwnSpec(answer) {
			return answer, nil
		}
	}
	return answer, p.admission.refusal(q.class, err)
}

// ofOwnSpec is false for the answer of a peer that is ahead of this node or behind it.
func (p *public) ofOwnSpec(answer *treelinev1.Answer) bool {
	own := p.node.Catalog().Current().Find(answer.GetMetric())
	return own != nil && own.Hash() == answer.GetSpecHash()
}

func (p *public) answerHere(ctx context.Context, q question) (answer *treelinev1.Answer, err error) {
	deadline := time.Now().Add(queryTimeout)
	var awaited *topic
	if err := p.admission.work(ctx, q.class, func() (err error) {
		if latest := p.answers.latest(q.Topic); latest != nil {
			answer, err = latest.encode(q.limit)
		} else {
			awaited, err = p.answers.follow(ctx, q.Topic, q.class)
		}
		return err
	}); awaited == nil {
		return answer, err
	}

	// The wait for a first answer holds no worker.
	defer p.answers.leave(awaited)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	first, err := p.answers.soon(ctx, awaited)
	if code := status.Code(err); code == codes.NotFound || code == codes.Unavailable {
		return nil, err
	} else if err != nil {
		return nil, status.Errorf(codes.Unavailable, "the zone's host has given no answer in %v; try again, or see \"treeline tree %s\"", queryTimeout, q.Metric)
	}
	return first.encode(q.limit)
}

// Watch passes admission once, to begin. Its answers then wait for no worker.
func (p *public) Watch(request *treelinev1.QueryRequest, stream treelinev1.Treeline_WatchServer) error {
	ctx := stream.Context()
	q, err := p.parse(ctx, request)
	if err != nil {
		return err
	}
	if asksSites(request) {
		return status.Error(codes.InvalidArgument, "exact, by and key ask the sites for one tick; use Query for them")
	}
	t, err := admit(ctx, p.admission, q.class, func() (*topic, error) { return p.answers.follow(ctx, q.Topic, q.class) })
	if err != nil {
		return err
	}
	defer p.answers.leave(t)
	for last := (*edition)(nil); ; {
		if last, err = p.answers.after(ctx, t, last); err != nil {
			return err
		}
		answer, err := last.encode(q.limit)
		if err != nil {
			return err
		}
		if err := stream.Send(answer); err != nil {
			return err
		}
	}
}

// admitted is the public service with the other calls behind admission too. Their
// requests claim no class.
type admitted struct{ *public }

func (p admitted) Sites(ctx context.Context, request *treelinev1.SitesRequest) (*treelinev1.SitesResponse, error) {
	call := func() (*treelinev1.SitesResponse, error) { return p.public.Sites(ctx, request) }
	return admitInquiry(ctx, p.admission, admission.Interactive, request.GetZone(), call)
}

// Tree is bulk, since it costs a call to every host in the tree.
func (p admitted) Tree(ctx context.Context, request *treelinev1.TreeRequest) (*treelinev1.TreeResponse, error) {
	call := func() (*treelinev1.TreeResponse, error) { return p.public.Tree(ctx, request) }
	return admitInquiry(ctx, p.admission, admission.Bulk, request.GetZone(), call)
}

// Status is how an overload is seen, so a question about this node never waits,
// unless its token is capped below critical.
func (p admitted) Status(ctx context.Context, request *treelinev1.StatusRequest) (*treelinev1.StatusResponse, error) {
	if request.GetSite() == "" && capOf(ctx) == admission.Critical {
		return p.public.Status(ctx, request)
	}
	call := func() (*treelinev1.StatusResponse, error) { return p.public.Status(ctx, request) }
	return admitInquiry(ctx, p.admission, admission.Interactive, request.GetSite(), call)
}
