package serve

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/query/ask"
)

func (s *Server) vocabulary(context.Context, *treelinev1.VocabularyRequest) (*treelinev1.Vocabulary, error) {
	return ask.Vocabulary(), nil
}

func (s *Server) metricQuestion(
	_ context.Context, request *treelinev1.MetricQuestionRequest,
) (*treelinev1.MetricQuestion, error) {
	one, err := s.metricNamed(request.GetMetric())
	if err != nil {
		return nil, err
	}
	question, err := ask.OfMetric(one, request.GetKey())
	if err != nil {
		return nil, invalid(err)
	}
	return question, nil
}
