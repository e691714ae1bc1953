package api

import (
	"context"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// History returns the answer that stood at a past time, or those of a period.
func (c *Client) History(ctx context.Context, request *treelinev1.HistoryRequest) (*treelinev1.HistoryResponse, error) {
	return call[treelinev1.HistoryResponse](ctx, c, treelinev1.History_Read_FullMethodName, request)
}

// PastEvents returns the events that rules derived in a period.
func (c *Client) PastEvents(
	ctx context.Context, request *treelinev1.PastEventsRequest,
) (*treelinev1.PastEventsResponse, error) {
	return call[treelinev1.PastEventsResponse](ctx, c, treelinev1.History_Events_FullMethodName, request)
}

// ExtremePace is the Pace of one extreme of a summary, given any answer of the same spec.
func ExtremePace(like *treelinev1.Answer, e *treelinev1.Extreme) aggregate.Pace {
	for _, v := range Columns(like) {
		if v.GetName() == e.GetName() {
			window := time.Duration(like.GetWindowS()) * time.Second
			return aggregate.PaceOf(decodeValue(v), window, uint64(e.GetWarming()))
		}
	}
	return aggregate.Pace{}
}
