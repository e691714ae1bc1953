package api

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// ApplyServes replaces the prefixes that some sites serve, on every node.
func (c *Client) ApplyServes(
	ctx context.Context, request *treelinev1.ApplyServesRequest,
) (*treelinev1.ApplyServesResponse, error) {
	return call[treelinev1.ApplyServesResponse](ctx, c, treelinev1.Serves_Apply_FullMethodName, request)
}

// ListServes gives the sites that have said what they serve.
func (c *Client) ListServes(
	ctx context.Context, request *treelinev1.ListServesRequest,
) (*treelinev1.ListServesResponse, error) {
	return call[treelinev1.ListServesResponse](ctx, c, treelinev1.Serves_List_FullMethodName, request)
}

// DeleteServes takes back what a site has said, so that it counts all it sees again.
func (c *Client) DeleteServes(
	ctx context.Context, request *treelinev1.DeleteServesRequest,
) (*treelinev1.DeleteServesResponse, error) {
	return call[treelinev1.DeleteServesResponse](ctx, c, treelinev1.Serves_Delete_FullMethodName, request)
}
