package serve

import (
	"context"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/secure"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query/ask"
)

func (s *Server) ask(
	ctx context.Context, class priority.Class, request *treelinev1.Question, send func(*treelinev1.AskResponse) error,
) error {
	if err := mayAsk(ctx); err != nil {
		return err
	}
	q, err := s.parseQuestion(ctx, class, request)
	if err != nil {
		return err
	}
	var report ask.Progress
	if request.GetProgress() {
		report = func(progress *treelinev1.Progress) {
			_ = send(&treelinev1.AskResponse{Kind: &treelinev1.AskResponse_Progress{Progress: progress}}) // ctx ends too
		}
	}
	answer, err := s.Queries.Ask(ctx, q, report)
	if err != nil {
		return err
	}
	return send(&treelinev1.AskResponse{Kind: &treelinev1.AskResponse_Answer{Answer: answer}})
}

// mayAsk keeps the flows, which are a log of subscribers, from a token that is for answers.
func mayAsk(ctx context.Context) error {
	if secure.CallerOf(ctx).TokenID != "" {
		return status.Error(codes.PermissionDenied, "this token may not ask about kept flows; use the cluster's secret")
	}
	return nil
}

// parseQuestion gives a question the class that it claims, or else that of its length.
func (s *Server) parseQuestion(
	ctx context.Context, class priority.Class, request *treelinev1.Question,
) (*ask.Question, error) {
	now := s.Overlay.Now()
	q, err := ask.Parse(request, now)
	if err != nil {
		return nil, err
	}
	if err := q.EndBy(now); err != nil {
		return nil, err
	}
	q.Class = max(q.Class, class)
	if claim := request.GetClass(); claim != "" {
		q.Class, err = claimClass(ctx, claim)
	}
	return q, err
}
