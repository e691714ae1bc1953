//go:build unix

package main

import (
	"context"
	"iter"
	"time"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// recordInWholeTicks records events that must meet across a zone. A site that is late
// with a tick loses that tick's, and says so. Only then are they recorded again.
func (c *securedCluster) recordInWholeTicks(client *api.Client, request *treelinev1.WatchEventsRequest, sites uint32, record func()) {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), patience)
	defer cancel()
	pull, stop := iter.Pull2(client.WatchEvents(ctx, request))
	defer stop()
	next := func() (second int64, whole bool) {
		tick, err, _ := pull()
		if err != nil {
			c.t.Fatalf("no whole ticks of %v: %v", request, err)
		}
		return tick.GetTime().GetSeconds(), tick.GetCoverage().GetSites() == sites
	}
	for lost := true; lost; {
		last, whole := next()
		if !whole {
			continue
		}
		record()
		lost = false
		for through := time.Now().Unix() + 1; last < through; {
			second, whole := next()
			last, lost = second, lost || !whole || second != last+1
		}
	}
}
