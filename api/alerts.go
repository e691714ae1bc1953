package api

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// ApplyAlerts adds or changes alerts, on every node.
func (c *Client) ApplyAlerts(
	ctx context.Context, request *treelinev1.ApplyAlertsRequest,
) (*treelinev1.ApplyAlertsResponse, error) {
	return call[treelinev1.ApplyAlertsResponse](ctx, c, treelinev1.Alerts_Apply_FullMethodName, request)
}

// ListAlerts gives every alert without its URL, and what it is firing for.
func (c *Client) ListAlerts(
	ctx context.Context, request *treelinev1.ListAlertsRequest,
) (*treelinev1.ListAlertsResponse, error) {
	return call[treelinev1.ListAlertsResponse](ctx, c, treelinev1.Alerts_List_FullMethodName, request)
}

// DeleteAlert removes an alert from every node.
func (c *Client) DeleteAlert(
	ctx context.Context, request *treelinev1.DeleteAlertRequest,
) (*treelinev1.DeleteAlertResponse, error) {
	return call[treelinev1.DeleteAlertResponse](ctx, c, treelinev1.Alerts_Delete_FullMethodName, request)
}
