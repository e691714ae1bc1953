package node_test

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node"
)

const knocks = "EVENT Knock(n int);\nDERIVE Heard(k.n) PATTERN Knock k;"

// Events are records, as incidents are. Only one site derives any, and its disk is the one that is lost.
func TestRecordsFollowTheRankAndOutliveEveryNodeAndOneDisk(t *testing.T) {
	t.Parallel()
	rank, folders := rankOf("a", "b"), map[dht.Site]string{"a": t.TempDir(), "b": t.TempDir()}
	config := func(site dht.Site, join *running) node.Config {
		c := configOf(t, site, join)
		c.Data = folders[site] // and no room for answers
		return c
	}
	heard := func(r *running, request *treelinev1.PastEventsRequest) (events int, unheard []string) {
		past, _ := r.PastEvents(t.Context(), request)
		for _, tick := range past.GetTicks() {
			events += len(tick.GetEvents())
		}
		return events, past.GetUnheard()
	}
	all := &treelinev1.PastEventsRequest{Rules: "Knocks", Types: []string{"heard"}, Zone: string(rank[1])}
	first := start(t, config(rank[1], nil))
	first.applyRules(t, "knocks", knocks)
	until(t, func() (any, bool) {
		_, err := first.RecordEvents(t.Context(), &treelinev1.RecordEventsRequest{Events: []*treelinev1.Event{{Type: "Knock"}}})
		events, _ := heard(first, all)
		return err, events > 0
	})

	second := start(t, config(rank[0], first))
	held := &peerv1.ListRequest{Kind: "events", Until: math.MaxInt64, Zone: "/", Types: []string{"heard"}}
	until(t, func() (any, bool) { return "it has no copy", len(second.Parts().Keeper.Held(held).GetRecords()) > 0 })
	for _, r := range []*running{first, second} {
		if err := r.stop(); err != nil {
			t.Fatal(err)
		}
	}
	second = start(t, config(rank[0], nil))
	until(t, func() (any, bool) {
		events, unheard := heard(second, all)
		return fmt.Sprint(events, unheard), events > 0 && slices.Equal(unheard, []string{string(rank[1])})
	})
	if events, _ := heard(second, &treelinev1.PastEventsRequest{Rules: "knocks", Zone: string(rank[0])}); events > 0 {
		t.Errorf("%d events arose at the site that recorded none", events)
	}
	second.awaitHTTP(t, `200 "type":"Heard"`, "/api/v1/events?since=1h&types=Heard")
	second.expectHTTP(t, "404 Herd", "/api/v1/events?types=Herd")
	second.expectHTTP(t, "400 give how long ago", "/api/v1/events?since=morning")
}
