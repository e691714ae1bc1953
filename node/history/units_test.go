package history

import (
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestAnAnswerStoredWithoutUnitsGetsThoseOfItsSpec(t *testing.T) {
	const releasedTraffic = 0x6d62cdbab02f12cf // the hash of traffic over 60 s, as history 1 has it
	own := aggregate.Spec{
		Name: "own", Kind: aggregate.Keyed, Values: []string{"bytes"}, Unit: "s", Bands: []aggregate.Band{{Edge: 1}},
	}
	stored := func(metric string, spec uint64, unit string) *Row {
		return &Row{Answer: &treelinev1.Answer{
			Metric: metric, WindowS: 60, SpecHash: spec, Values: []*treelinev1.Value{{Name: "bytes", Unit: unit}},
			Distributions: []*treelinev1.Distribution{{Values: []*treelinev1.Value{{Name: "p50_s"}}}},
		}}
	}
	rows := []*Row{
		stored("own", own.Hash(), ""), stored("traffic", releasedTraffic, ""), stored("traffic", 1, ""), stored("own", 2, "ms"),
	}
	got := withUnits(rows, []aggregate.Spec{own})
	for i, want := range []aggregate.Unit{aggregate.Count, aggregate.Bytes, "", aggregate.Milliseconds} {
		if unit := api.Unit(got[i].GetAnswer(), "bytes"); unit != want {
			t.Errorf("row %d is in %q, want %q", i, unit, want)
		}
	}
	if unit := api.Unit(got[0].GetAnswer(), "p50_s"); unit != "s" {
		t.Errorf("a percentile is in %q", unit)
	}
	if api.Unit(rows[0].GetAnswer(), "bytes") != "" {
		t.Error("a shared row was changed")
	}
}
