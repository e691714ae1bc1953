package api

import (
	"context"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// ApplyFloodRules sets the least rates of floods at some prefixes, or exempts them, on every node.
func (c *Client) ApplyFloodRules(
	ctx context.Context, request *treelinev1.ApplyFloodRulesRequest,
) (*treelinev1.FloodRulesApplied, error) {
	return call[treelinev1.FloodRulesApplied](ctx, c, treelinev1.Floods_Apply_FullMethodName, request)
}

// ListFloodRules gives the least rates of floods, and the exemptions.
func (c *Client) ListFloodRules(
	ctx context.Context, request *treelinev1.ListFloodRulesRequest,
) (*treelinev1.FloodRules, error) {
	return call[treelinev1.FloodRules](ctx, c, treelinev1.Floods_List_FullMethodName, request)
}

// DeleteFloodRule removes the rates or the exemption of a prefix.
func (c *Client) DeleteFloodRule(
	ctx context.Context, request *treelinev1.DeleteFloodRuleRequest,
) (*treelinev1.FloodRulesApplied, error) {
	return call[treelinev1.FloodRulesApplied](ctx, c, treelinev1.Floods_Delete_FullMethodName, request)
}
