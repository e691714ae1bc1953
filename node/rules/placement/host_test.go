package placement_test

import (
	"slices"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/placement"
)

func TestAHostCachesRecentEventsWithinItsLimits(t *testing.T) {
	const now = 10_000
	for name, c := range map[string]struct {
		every, bytes int
		after        aggregate.Tick
		first        aggregate.Tick // of those that are given
	}{
		"after a tick":  {1, 1, now - 3, now - 2},
		"so many":       {1, 1, 0, now - placement.MaxRecent + 1},
		"so many bytes": {1, 64 << 10, 0, now - 3},
		"so old":        {100, 1, 0, now - placement.RecentTicks + 100},
	} {
		host := deploy(t, declarations+noA, placement.Central{}).NewHost(nil)
		var want, got []aggregate.Tick
		events := make([]byte, c.bytes)
		for tick := aggregate.Tick(0); tick <= now; tick += aggregate.Tick(c.every) {
			host.Settled(&aggregate.Answer{Topic: aggregate.Topic{Zone: dht.Root}, Tick: tick, Events: events})
			if c.first <= tick && tick < now {
				want = append(want, tick)
			}
		}
		for _, answer := range host.Recent(dht.Root, c.after, now) {
			got = append(got, answer.Tick)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestARetiredVertexLeavesOnlyTheCountOfItsWork(t *testing.T) {
	d := deploy(t, declarations+noA, placement.Central{})
	host, root := d.NewHost(nil), d.Tree().At(dht.Root)
	_, sent := flood(d, "x", 3, 1)
	host.Process(&aggregate.Gathered{Topic: root, Tick: open, Below: [][]byte{sent.Up}})
	host.Settled(&aggregate.Answer{Topic: root, Tick: open, Events: []byte{1}})
	before := host.Counters()

	host.Retire(dht.Root)
	if after := host.Counters(); before.Events != 4 || before.Held == 0 || after.Events != 4 || after.Held != 0 {
		t.Errorf("the counters went from %+v to %+v", before, after)
	}
	if cached := host.Recent(dht.Root, 0, open+1); len(cached) > 0 {
		t.Errorf("it still has %v", cached)
	}
}
