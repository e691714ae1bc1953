package api

import (
	"context"

	"google.golang.org/grpc"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// Ask answers a question from the flows that the sites keep. If the question
// wants progress, that goes to report, which may be nil.
func (c *Client) Ask(
	ctx context.Context, question *treelinev1.Question, report func(*treelinev1.Progress),
) (answer *treelinev1.FlowAnswer, err error) {
	open := func(ctx context.Context, conn *connection) (grpc.ServerStreamingClient[treelinev1.AskResponse], error) {
		return treelinev1.NewFlowsClient(conn).Ask(ctx, question)
	}
	for response, err := range follow(ctx, c, open, func(*treelinev1.AskResponse) bool { return false }) {
		if err != nil || response.GetAnswer() != nil {
			return response.GetAnswer(), err
		}
		if report != nil {
			report(response.GetProgress())
		}
	}
	return nil, ctx.Err()
}

// Explain says what rose in a period, against the time before.
func (c *Client) Explain(ctx context.Context, request *treelinev1.ExplainRequest) (*treelinev1.Explanation, error) {
	return call[treelinev1.Explanation](ctx, c, treelinev1.Flows_Explain_FullMethodName, request)
}
