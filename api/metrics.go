package api

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// MaxPoints is the most points in one call of Record.
const MaxPoints = 10_000

// ApplyMetrics adds or changes metrics, on every node.
func (c *Client) ApplyMetrics(
	ctx context.Context, request *treelinev1.ApplyRequest,
) (*treelinev1.ApplyResponse, error) {
	return call[treelinev1.ApplyResponse](ctx, c, treelinev1.Metrics_Apply_FullMethodName, request)
}

// ListMetrics gives every metric that the node knows, the built-in ones first.
func (c *Client) ListMetrics(ctx context.Context, request *treelinev1.ListRequest) (*treelinev1.ListResponse, error) {
	return call[treelinev1.ListResponse](ctx, c, treelinev1.Metrics_List_FullMethodName, request)
}

// ShowMetric gives one metric's spec, with its defaults filled in.
func (c *Client) ShowMetric(ctx context.Context, request *treelinev1.ShowRequest) (*treelinev1.Metric, error) {
	return call[treelinev1.Metric](ctx, c, treelinev1.Metrics_Show_FullMethodName, request)
}

// DeleteMetric removes a metric from every node.
func (c *Client) DeleteMetric(
	ctx context.Context, request *treelinev1.DeleteRequest,
) (*treelinev1.DeleteResponse, error) {
	return call[treelinev1.DeleteResponse](ctx, c, treelinev1.Metrics_Delete_FullMethodName, request)
}

// Record counts an application's numbers at the node's site. While the site is
// full it tries again, until ctx is done.
func (c *Client) Record(ctx context.Context, request *treelinev1.RecordRequest) (*treelinev1.RecordResponse, error) {
	return callWhenFree[treelinev1.RecordResponse](ctx, c, treelinev1.Metrics_Record_FullMethodName, request)
}
