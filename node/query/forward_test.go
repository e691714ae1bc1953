package query

import (
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/config/priority"
)

// snapshotOf is what a site knows that has met the others.
func snapshotOf(t *testing.T, site dht.Site, others ...dht.Site) *overlay.Snapshot {
	roster, err := dht.NewRoster(append(others, site)...)
	check(t, err)
	m := gossip.Membership{Roster: roster, Addresses: map[dht.Site]netip.AddrPort{}}
	for _, member := range roster.Sites() {
		m.Addresses[member] = netip.AddrPort{}
	}
	return &overlay.Snapshot{Site: site, Membership: m, View: m.View()}
}

func TestForwardingIsBoundedAndSparesAPeerThatFailed(t *testing.T) {
	r, known := forwarder{}, snapshotOf(t, "a", "b", "c")
	failed := r.take(known, priority.Bulk)
	r.release(failed, priority.Bulk, true)
	if !failed.resume[priority.Critical].IsZero() || failed.resume[priority.Bulk].IsZero() {
		t.Errorf("the pauses end at %v", failed.resume)
	}
	failed.resume[priority.Bulk] = time.Now().Add(time.Hour)
	for range MaxForwards {
		if p := r.take(known, priority.Bulk); p == nil || p == failed {
			t.Fatalf("got %v", p)
		}
	}
	if r.take(known, priority.Bulk) != nil || r.take(known, priority.Critical) == nil {
		t.Error("the limit is not each class's own")
	}
}

func TestForwardsGoToTheNearestLiveNodes(t *testing.T) {
	state := snapshotOf(t, "jp/chubu/a", "jp/chubu/b", "jp/chubu/down", "jp/chubu2/c", "jp/kanto/d", "us/e", "us/f")
	state.Absent = map[dht.Site]gossip.Reason{"jp/chubu/down": gossip.Down}
	got := forwardTargets(state)
	slices.Sort(got[1:])
	if !slices.Equal(got, []dht.Site{"jp/chubu/b", "jp/chubu2/c", "jp/kanto/d"}) {
		t.Errorf("got %v", got)
	}
}
