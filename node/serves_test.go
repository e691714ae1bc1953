package node_test

import (
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestServesReachEveryNodeAndLeaveOtherMetricsAlone(t *testing.T) {
	t.Parallel()
	config := configOf(t, "east/edge", nil)
	config.Input = each(t, 50000, map[byte]int{1: 1000})
	edge := start(t, config)
	config = configOf(t, "west/core", edge)
	config.Input = each(t, 50000, map[byte]int{1: 1000})
	core := start(t, config)
	before, direction := edge.await(t, "traffic", "/", 2), &treelinev1.QueryRequest{Metric: "direction"}
	edge.awaitSummary(t, direction, "/")

	_, err := edge.ApplyServes(t.Context(), &treelinev1.ApplyServesRequest{Sites: []*treelinev1.Claim{
		{Site: "east/edge", Prefixes: []string{"198.51.100.0/24"}}, {Site: "west/core", Nothing: true},
	}})
	if err != nil {
		t.Fatal(err)
	}
	direction.Exact = true
	core.awaitSummary(t, direction, "/ in=2000")
	core.awaitSummary(t, &treelinev1.QueryRequest{Metric: "traffic", By: "site"}, "/ 2000 2 0 (east/edge 2000 2 0) (west/core 2000 2 0)")
	after := core.await(t, "traffic", "/", 2)
	wantBytes(t, after, 2000)
	// The page and history join answers of one hash into a chart.
	if after.GetSpecHash() != before.GetSpecHash() {
		t.Errorf("the hash of traffic was %x, and is %x", before.GetSpecHash(), after.GetSpecHash())
	}
}
