package overlay_test

import (
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/overlay"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func sum(name string) aggregate.Spec {
	return aggregate.Spec{Name: name, Kind: aggregate.Sum, Values: []string{"n"}, Window: time.Second, Every: time.Second}
}

func start(t *testing.T, observe func(overlay.Update), specs ...aggregate.Spec) *overlay.Overlay {
	log := slog.New(slog.DiscardHandler)
	o, err := overlay.New(overlay.Config{Site: "a", Specs: specs, Clock: new(clock.Clock), Log: log})
	check(t, err)
	o.Observe(observe)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = o.Run(t.Context()) })
	return o
}

func TestAHostFoundSilentIsDownInTheNextSnapshotOnly(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		o := start(t, func(overlay.Update) {}, sum("m"))
		roster, err := dht.NewRoster("a", "b")
		check(t, err)
		check(t, o.SetMembership(t.Context(), gossip.Membership{Roster: roster})) // with no address for b
		before := o.Snapshot()
		check(t, o.Ask(t.Context(), aggregate.Topic{Metric: "m", Zone: "b"}, func() bool { return true }))
		time.Sleep(time.Minute)
		if after := o.Snapshot(); !after.View.Down.Has("b") || !after.Running("b") {
			t.Errorf("the view has %v down, and gossip %v", after.View.Down, after.Absent)
		}
		if len(before.View.Down) > 0 {
			t.Errorf("an earlier snapshot has changed to %v", before.View.Down)
		}
	})
}

func TestObserversHearWhichTreesStartAgainOrEnd(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		var replaced, deleted []aggregate.Tree
		kept, changed, gone := sum("kept"), sum("changed"), sum("gone")
		o := start(t, func(update overlay.Update) {
			replaced, deleted = append(replaced, update.Replaced...), append(deleted, update.Deleted...)
		}, kept, changed, gone)
		changed.Window = time.Minute
		check(t, o.SetTrees(t.Context(), []aggregate.Spec{kept, changed, sum("new")}, nil))
		synctest.Wait()
		if !slices.Equal(replaced, []aggregate.Tree{changed.Tree()}) || !slices.Equal(deleted, []aggregate.Tree{gone.Tree()}) {
			t.Errorf("%v were replaced, and %v deleted", replaced, deleted)
		}
		if known := o.Snapshot(); known.SpecHash("changed") != changed.Hash() || known.SpecHash("gone") != 0 {
			t.Errorf("the snapshot has %v", known.Specs)
		}
	})
}

func TestASiteThatHasJustJoinedIsAwaitedBriefly(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		o := start(t, func(overlay.Update) {}, sum("m"))
		roster, err := dht.NewRoster("a", "b")
		check(t, err)
		unheard := gossip.Membership{Roster: roster, Absent: map[dht.Site]gossip.Reason{"b": gossip.Down}}
		check(t, o.SetMembership(t.Context(), unheard))
		time.AfterFunc(time.Second, func() { _ = o.SetMembership(t.Context(), gossip.Membership{Roster: roster}) })
		if !o.AwaitNewcomers(t.Context()).Running("b") {
			t.Error("it was taken for down")
		}

		check(t, o.SetMembership(t.Context(), unheard))
		if o.AwaitNewcomers(t.Context()).Running("b") {
			t.Error("it was taken for running")
		}
		began := time.Now()
		if o.AwaitNewcomers(t.Context()); time.Since(began) > 0 {
			t.Error("one that stays down is awaited again")
		}
	})
}
