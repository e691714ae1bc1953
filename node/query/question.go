package query

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/query/ask"
)

// Ask answers a question from the zone's kept flows. It needs a worker only to begin.
func (s *Service) Ask(ctx context.Context, q *ask.Question, progress ask.Progress) (*treelinev1.FlowAnswer, error) {
	known := s.Overlay.Snapshot()
	err := s.Admission.Admit(ctx, q.Class, func() error {
		if err := checkZone(known, q.Zone); err != nil {
			return err
		}
		return s.Admission.questions.enter(q.Zone, within(MaxQuestions, q.Class), "questions")
	})
	if err != nil {
		return nil, err
	}
	defer s.Admission.questions.leave(q.Zone)

	absent := map[dht.Site]string{}
	for site, reason := range known.Absent {
		absent[site] = "its state is: " + string(reason)
	}
	return s.Flows.Ask(ctx, s.Node(), q, absent, progress)
}
