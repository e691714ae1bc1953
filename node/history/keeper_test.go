package history

import (
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/overlay"
)

func TestCopiesGoToTheNextRunningSiteAndKeysOnlyUnderASharedSpec(t *testing.T) {
	roster, err := dht.NewRoster("a", "b", "c", "d")
	check(t, err)
	rank := dht.NewShape(roster).Rank("m", dht.Root)
	o, err := overlay.New(overlay.Config{Site: rank[0], Log: slog.New(slog.DiscardHandler)})
	check(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = o.Run(t.Context()) })

	type absent = map[dht.Site]gossip.Reason
	for name, c := range map[string]struct {
		absent absent
		top    []aggregate.KeyRange
		want   []dht.Site
	}{
		"all are well":            {want: rank[1:2]},
		"the second is down":      {absent: absent{rank[1]: gossip.Down}, want: rank[2:3]},
		"the second is skewed":    {absent: absent{rank[1]: gossip.ClockSkew}, want: rank[2:3]},
		"only a skewed one runs":  {absent: absent{rank[1]: gossip.Down, rank[2]: gossip.Left, rank[3]: gossip.ClockSkew}, want: rank[3:]},
		"no peer shares the spec": {top: []aggregate.KeyRange{{Key: "192.0.2.1"}}},
	} {
		check(t, o.SetMembership(t.Context(), gossip.Membership{Roster: roster, Absent: c.absent}))
		k := &Keeper{Overlay: o}
		settled := &aggregate.Answer{
			Topic: aggregate.Topic{Metric: "m", Zone: dht.Root}, Spec: 1, Tick: epoch, Every: time.Second,
			Host: rank[0], Keyed: c.top != nil, Top: c.top,
		}
		k.Take(overlay.Update{Output: aggregate.Output{Settled: []*aggregate.Answer{settled}}})
		if got := slices.Collect(maps.Keys(k.addressCopies(t.Context(), present))); !slices.Equal(got, c.want) {
			t.Errorf("%s: the copy goes to %v, want %v", name, got, c.want)
		}
	}
}
