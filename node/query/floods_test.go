package query

import (
	"fmt"
	"log/slog"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site/flood/floods"
	"github.com/treeline-net/treeline/precision"
)

func TestTheRootsHostTellsOfFloodsAndEndsThoseOfTheLastHost(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		log := slog.New(slog.DiscardHandler)
		book, err := ledger.Open(nil)
		check(t, err)
		relay := &FloodRelay{Site: "a", Cache: startCache(t), Floods: floods.NewCatalog(book, log), Log: log}
		check(t, relay.Floods.SetFlooded([]netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}))
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() { _ = relay.Run(t.Context()) })

		tick, topic := aggregate.Tick(100), aggregate.Topic{Metric: builtin.Floods, Zone: dht.Root}
		play := func(seconds int, want string, top ...aggregate.KeyRange) {
			t.Helper()
			for range seconds {
				tick++
				time.Sleep(time.Second / 2)
				publish(relay.Cache, &aggregate.Answer{Topic: topic, Tick: tick, Every: time.Second, Sites: 1, Top: top})
				time.Sleep(time.Second / 2)
			}
			if got := fmt.Sprint(relay.Floods.Flooded()); got != want {
				t.Errorf("at tick %d: got %s, want %s", tick, got, want)
			}
		}
		play(3, "[10.0.0.0/20 192.0.2.0/24]", aggregate.KeyRange{Key: "10.0.0.0/20 packets", Range: precision.Exactly(9000)})
		play(29, "[10.0.0.0/20]")
		play(1, "[]")
	})
}
