package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query/ask"
)

func (s *Server) ask(
	ctx context.Context, class priority.Class, request *treelinev1.Question, send func(*treelinev1.AskResponse) error,
) error {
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

// parseQuestion gives a question the cluster's mask, and the class that it claims, or else that of its length.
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
	q.Mask = q.Mask.Join(privacy.Of(s.Ledger).Mask)
	q.Class = max(q.Class, class)
	if claim := request.GetClass(); claim != "" {
		q.Class, err = claimClass(ctx, claim)
	}
	return q, err
}
