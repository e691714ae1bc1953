package alert

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// Gossip finds nobody dead here, as in a cluster so large that it takes too long.
func TestDeputiesReplaceASilentSenderButNotOneBehindABrokenLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, cluster := testCluster(t)
		if _, err := Apply(l, cluster, mustRead(t, "name: x\non: coverage\n"+hook)); err != nil {
			t.Fatal(err)
		}
		roster, _ := dht.NewRoster("a", "b", "c", "d", "e", "f")
		rank := dht.NewShape(roster).Rank("alerts", dht.Root)
		line := func(context.Context) Line { return LineOf(dht.View{Shape: dht.NewShape(roster)}, l) }
		var judging sync.Map
		var unreachable atomic.Int32 // so many of the first in rank
		start := func(site dht.Site) context.CancelFunc {
			ctx, stop := context.WithCancel(t.Context())
			s := &Sender{Site: site, Ledger: l, Log: slog.New(slog.DiscardHandler), Now: time.Now, Line: line}
			s.Call = func(ctx context.Context, to dht.Site) error {
				if dht.NewSet(append(Line{}, rank[:unreachable.Load()]...)...).Has(to) {
					<-ctx.Done()
				}
				return ctx.Err()
			}
			s.Follow = func(ctx context.Context, _ aggregate.Topic, _ func(*aggregate.Answer)) error {
				judging.Store(site, true)
				defer judging.Delete(site)
				<-ctx.Done()
				return ctx.Err()
			}
			go func() { _ = s.Run(ctx) }()
			return stop
		}
		expect := func(after time.Duration, want dht.Site) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			for _, site := range rank {
				if _, judges := judging.Load(site); judges != (site == want) {
					t.Fatalf("%s judges: %v; the sender should be %s", site, judges, want)
				}
			}
		}
		var stops []context.CancelFunc
		for _, site := range rank {
			stops = append(stops, start(site))
		}
		expect(time.Second, rank[0])
		unreachable.Store(1)
		for range 60 {
			expect(time.Second/2, rank[0])
		}
		unreachable.Store(0)
		expect(3*time.Second, rank[0])

		stops[0]()
		stops[1]()
		unreachable.Store(2)
		expect(7*time.Second, rank[2])
		start(rank[0])
		expect(time.Second, rank[0])
		if isPassedOver(l, rank[0]) || !l.Has(ledger.Doubted, string(rank[1])) {
			t.Error(l.List(ledger.Doubted))
		}
	})
}
