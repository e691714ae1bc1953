package api

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// ListIncidents gives the stored incidents of a period, or the one with an ID.
func (c *Client) ListIncidents(
	ctx context.Context, request *treelinev1.ListIncidentsRequest,
) (*treelinev1.ListIncidentsResponse, error) {
	return call[treelinev1.ListIncidentsResponse](ctx, c, treelinev1.Incidents_List_FullMethodName, request)
}
