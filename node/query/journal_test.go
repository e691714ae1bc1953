package query

import (
	"slices"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/rules/placement"
)

func TestAJournalKeepsEventsOnceAndWithinItsLimits(t *testing.T) {
	var j journal
	add := func(tick aggregate.Tick, bytes int) (ticks []aggregate.Tick) {
		j.add(&aggregate.Answer{Tick: tick, Events: make([]byte, bytes)})
		for _, p := range j.pages {
			ticks = append(ticks, p.Tick)
		}
		return ticks
	}
	for _, step := range []struct {
		tick  aggregate.Tick
		bytes int
		want  []aggregate.Tick
	}{
		{1, 5, []aggregate.Tick{1}},
		{2, 0, []aggregate.Tick{1, 2}},
		{1, 5, []aggregate.Tick{1, 2}},
		{2 + journalTicks, 5, []aggregate.Tick{1, 2 + journalTicks}},
		{2 + placement.RecentTicks, 5, []aggregate.Tick{2 + journalTicks, 2 + placement.RecentTicks}},
		{3 + placement.RecentTicks, journalBytes, []aggregate.Tick{3 + placement.RecentTicks}},
	} {
		if got := add(step.tick, step.bytes); !slices.Equal(got, step.want) {
			t.Errorf("after tick %d it has %v, want %v", step.tick, got, step.want)
		}
	}
}
