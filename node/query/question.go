package query

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/query/ask"
)

// Ask answers a question from the zone's kept flows.
func (s *Service) Ask(ctx context.Context, q *ask.Question, progress ask.Progress) (*treelinev1.FlowAnswer, error) {
	absent, err := s.beginQuestion(ctx, q)
	if err != nil {
		return nil, err
	}
	defer s.Admission.questions.leave(q.Zone)
	return s.Flows.Ask(ctx, s.Node(), q, absent, progress)
}

// Draw picks rows at random from the zone's kept flows. It counts as a question.
func (s *Service) Draw(ctx context.Context, q *ask.Question, over float64) (*ask.Drawing, error) {
	absent, err := s.beginQuestion(ctx, q)
	if err != nil {
		return nil, err
	}
	defer s.Admission.questions.leave(q.Zone)
	return s.Flows.Draw(ctx, s.Node(), q, absent, over)
}

// beginQuestion admits a question, which needs a worker only for that. It says which sites not to ask, and why.
func (s *Service) beginQuestion(ctx context.Context, q *ask.Question) (absent map[dht.Site]string, err error) {
	known := s.Overlay.AwaitNewcomers(ctx)
	err = s.Admission.Admit(ctx, q.Class, func() error {
		if err := checkZone(known, q.Zone); err != nil {
			return err
		}
		return s.Admission.questions.enter(q.Zone, within(MaxQuestions, q.Class), "questions")
	})
	absent = map[dht.Site]string{}
	for site, reason := range known.Absent {
		absent[site] = "its state is: " + string(reason)
	}
	return absent, err
}
