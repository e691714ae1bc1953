package api

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// History returns the answer that stood at a past time, or those of a period.
func (c *Client) History(ctx context.Context, request *treelinev1.HistoryRequest) (*treelinev1.HistoryResponse, error) {
	return call[treelinev1.HistoryResponse](ctx, c, treelinev1.History_Read_FullMethodName, request)
}
