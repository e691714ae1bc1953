package history_test

import (
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/history"
)

func TestAnAnswerStoredWithoutUnitsGetsThoseOfItsSpec(t *testing.T) {
	const present, gone = 1, 2
	stored := func(spec uint64, unit string) *history.Record {
		return &history.Record{Answer: &treelinev1.Answer{
			SpecHash: spec, Values: []*treelinev1.Value{{Name: "bytes", Unit: unit}},
			Distributions: []*treelinev1.Distribution{{Values: []*treelinev1.Value{{Name: "p50_s"}}}},
		}}
	}
	records := []*history.Record{stored(present, ""), stored(gone, ""), stored(gone, "count")}
	got := history.WithUnits(records, func(spec uint64) map[string]aggregate.Unit {
		return map[uint64]map[string]aggregate.Unit{present: {"bytes": aggregate.Bytes, "p50_s": "s"}}[spec]
	})
	for i, want := range []aggregate.Unit{aggregate.Bytes, "", aggregate.Count} {
		if unit := api.Unit(got[i].GetAnswer(), "bytes"); unit != want {
			t.Errorf("record %d is in %q, want %q", i, unit, want)
		}
	}
	if unit := api.Unit(got[0].GetAnswer(), "p50_s"); unit != "s" {
		t.Errorf("a percentile is in %q", unit)
	}
	if api.Unit(records[0].GetAnswer(), "bytes") != "" {
		t.Error("a shared record was changed")
	}
}
