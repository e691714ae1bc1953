package api

import (
	"context"

	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// Retire takes a site that is not running off the roster, or lets its name be used again.
func (c *Client) Retire(ctx context.Context, request *treelinev1.RetireRequest) (*treelinev1.RetireResponse, error) {
	return call[treelinev1.RetireResponse](ctx, c, treelinev1.Admin_Retire_FullMethodName, request)
}

// Relearn makes the node forget its congestion baselines.
func (c *Client) Relearn(ctx context.Context, request *treelinev1.RelearnRequest) (*treelinev1.RelearnResponse, error) {
	return call[treelinev1.RelearnResponse](ctx, c, treelinev1.Admin_Relearn_FullMethodName, request)
}

// Revoke makes every node refuse one token.
func (c *Client) Revoke(ctx context.Context, request *treelinev1.RevokeRequest) (*treelinev1.RevokeResponse, error) {
	return call[treelinev1.RevokeResponse](ctx, c, treelinev1.Admin_Revoke_FullMethodName, request)
}

// RevokeSite makes every node refuse a site, until it is invited again.
func (c *Client) RevokeSite(
	ctx context.Context, request *treelinev1.RevokeSiteRequest,
) (*treelinev1.RevokeSiteResponse, error) {
	return call[treelinev1.RevokeSiteResponse](ctx, c, treelinev1.Admin_RevokeSite_FullMethodName, request)
}

// Renew has the invited sites trust just these secrets, and gives each a certificate from all of them.
// The client must have been given the same secrets.
func (c *Client) Renew(ctx context.Context, ring secret.Ring) (last *treelinev1.RenewResponse, err error) {
	request := &treelinev1.RenewRequest{}
	for _, authority := range ring.Authorities() {
		request.Authorities = append(request.Authorities, authority[:])
	}
	err = ring.RenewAll(func(certificates map[string][]byte) (due []secret.Proof, err error) {
		request.Certificates = certificates
		last, err = call[treelinev1.RenewResponse](ctx, c, treelinev1.Admin_Renew_FullMethodName, request)
		for _, proof := range last.GetDue() {
			due = append(due, secret.Proof(proof))
		}
		return due, err
	})
	return last, err
}
