package node_test

import (
	"testing"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
)

func TestKeptFlowsOutliveTheNodeAndItsFeed(t *testing.T) {
	t.Parallel()
	config := configOf(t, "a", nil)
	config.Data, config.KeepMB, config.Input = t.TempDir(), 10, steady(t, 100)
	reach := func(r *running) (status *treelinev1.StatusResponse) {
		until(t, func() (any, bool) {
			status, _ = r.Status(t.Context(), &treelinev1.StatusRequest{})
			return status, status.GetKept().GetSince() != nil && status.GetTick().GetSeconds() > status.GetKept().GetSince().GetSeconds()+2
		})
		return status
	}
	fed := start(t, config)
	before := reach(fed)
	if err := fed.stop(); err != nil {
		t.Fatal(err)
	}

	bytes, _ := partial.ParseValue("bytes")
	last := before.GetTick().GetSeconds()
	a, err := kept.Ask(t.Context(), config.Data, &scan.Question{Value: bytes, Since: 0, Until: last}, nil)
	if err != nil || a.Total.Whole.Counts[0].Lo == 0 || a.Gaps[len(a.Gaps)-1].Until == last {
		t.Fatalf("got %+v, %v", a, err)
	}

	again := configOf(t, "a", nil)
	again.Data, again.KeepMB = config.Data, 10
	if after := reach(start(t, again)).GetKept(); after.GetSince().GetSeconds() != before.GetKept().GetSince().GetSeconds() || after.GetBytes() == 0 {
		t.Errorf("it had %v, and with no feed has %v", before.GetKept(), after)
	}
}
