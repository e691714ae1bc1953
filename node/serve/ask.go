package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/query/ask"
	"github.com/treeline-net/treeline/node/query/explain"
)

func (s *Server) ask(
	ctx context.Context, class priority.Class, request *treelinev1.Question, send func(*treelinev1.AskResponse) error,
) error {
	q, err := ask.Parse(request, s.Overlay.Now())
	if err != nil {
		return err
	}
	if err := s.restrict(ctx, q, class, request.GetClass()); err != nil {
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

func (s *Server) explain(
	ctx context.Context, class priority.Class, request *treelinev1.ExplainRequest,
) (*treelinev1.Explanation, error) {
	q, err := explain.Parse(request, s.Overlay.Now())
	if err != nil {
		return nil, err
	}
	if err := s.restrict(ctx, &q.Question, class, request.GetClass()); err != nil {
		return nil, err
	}
	return explain.Explain(ctx, s.Queries, q)
}

// restrict ends a question in time. It gives it the cluster's mask, and the class that it
// claims, or else that of its length.
func (s *Server) restrict(ctx context.Context, q *ask.Question, class priority.Class, claim string) (err error) {
	if err := q.EndBy(s.Overlay.Now()); err != nil {
		return err
	}
	q.Mask = q.Mask.Join(privacy.Of(s.Ledger).Mask)
	q.Class = max(q.Class, class)
	if claim != "" {
		q.Class, err = claimClass(ctx, claim)
	}
	return err
}
