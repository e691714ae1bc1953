package demo

import (
	"context"
	"time"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// applyServes tells the cluster whose clients are whose, by which it knows that the carpet is inbound.
// That is refused until the asked node has heard of every site, so each scene tries again.
func (e *evening) applyServes(ctx context.Context) {
	if e.served {
		return
	}
	request := &treelinev1.ApplyServesRequest{}
	for i, t := range towns {
		claim := &treelinev1.Claim{Site: string(t.site)}
		for _, prefix := range traffic.Clients(i) {
			claim.Prefixes = append(claim.Prefixes, prefix.String())
		}
		request.Sites = append(request.Sites, claim)
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	_, err := e.clients[0].ApplyServes(ctx, request)
	e.served = err == nil
}

// followFlood keeps the cluster's incident about the carpet up to date. Each listing
// asks other nodes, so there is none before the carpet begins, or after its incident has ended.
func (e *evening) followFlood(ctx context.Context, elapsed time.Duration) {
	if elapsed <= carpetFrom || e.flood.GetEnded() != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	listing, err := e.clients[0].ListIncidents(ctx, &treelinev1.ListIncidentsRequest{Kind: "flood", Limit: 1})
	if err == nil && len(listing.GetIncidents()) > 0 { // or else the next scene asks again
		e.flood = listing.GetIncidents()[0]
	}
}
