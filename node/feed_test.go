package node_test

import (
	"strings"
	"testing"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

// awaitProblem waits until the roster says this of why a site has no data.
func (r *running) awaitProblem(t *testing.T, site, problem string) {
	t.Helper()
	until(t, func() (any, bool) {
		response, _ := r.Sites(t.Context(), &treelinev1.SitesRequest{Zone: site})
		sites := response.GetSites()
		return sites, len(sites) == 1 && sites[0].GetState() == "no data" && strings.Contains(sites[0].GetProblem(), problem)
	})
}

func TestSiteWithNoFeedIsMissingButHostsAndRecords(t *testing.T) {
	t.Parallel()
	rank := rankOf("a", "b")
	config := configOf(t, rank[0], nil)
	config.Input = nil
	bare := start(t, config)
	config = configOf(t, rank[1], bare)
	config.Input = steady(t, 100)
	fed := start(t, config)
	until(t, func() (any, bool) {
		answer := bare.await(t, "traffic", "/", 2, string(rank[0]))
		wantBytes(t, answer, 2*100)
		return answer, answer.GetHost() == string(rank[0])
	})
	fed.awaitProblem(t, string(rank[0]), "has no feed")

	bare.applySpecs(t, "{name: jobs, input: record, value: jobs, window: 2s}")
	until(t, func() (any, bool) {
		_, err := bare.Record(t.Context(), &treelinev1.RecordRequest{
			Metric: "jobs", Points: []*treelinev1.Point{{Numbers: []float64{1}}},
		})
		answer, _ := bare.Query(t.Context(), &treelinev1.QueryRequest{Metric: "jobs"})
		return answer, err == nil && answer.GetCoverage().GetSites() == 2 && api.Value(answer, "jobs").GetLo() > 0
	})
}

func TestSiteWhoseCaptureHasEndedIsMissingNotZero(t *testing.T) {
	t.Parallel()
	var c packettest.Capture
	c.UDP(0, 100)
	config := configOf(t, "a", nil)
	config.Input = open(t, c.Pcap())
	n := start(t, config)
	for answer, err := range n.Watch(aMinute(t), &treelinev1.QueryRequest{Metric: "traffic"}) {
		if err != nil {
			t.Fatal(err)
		}
		if answer.GetCoverage().GetSites() == 0 {
			break
		}
		wantBytes(t, answer, 100)
	}
	n.awaitProblem(t, "a", "the capture has ended")
}
