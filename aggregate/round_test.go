package aggregate_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

var narrowTop = specOf("top", aggregate.Keyed, precision.Tolerance{Share: 0.001, Relative: 0.02})

// busy has so many passing keys that no site lists them all. From a tick on, each site has some of one more.
func busy(t *testing.T, from aggregate.Tick, amount func(dht.Site) uint64) *cluster {
	c := steady(t, narrowTop)
	c.traffic = func(site dht.Site, tick aggregate.Tick) (events []event) {
		for i := range 200 {
			events = append(events, event{fmt.Sprint(site, tick, "/", i), 100})
		}
		if tick >= epoch+from {
			events = append(events, event{"sudden", amount(site)})
		}
		return events
	}
	for _, zone := range []dht.Vertex{dht.Root, "east", "west"} {
		c.ask("east/a", "top", zone)
	}
	return c
}

func oneSiteHasMost(site dht.Site) uint64 {
	if site == "west/b" {
		return 40_000
	}
	return 500
}

func TestAKeyIsNarrowInTheTickInWhichItBecomesHeavy(t *testing.T) {
	c := busy(t, 10, oneSiteHasMost)
	c.run(10950 * time.Millisecond)
	for _, zone := range []dht.Vertex{dht.Root, "west"} {
		a := c.answer("top", zone)
		if a.Tick != epoch+10 || len(a.Top) != 1 || !a.WithinTolerance {
			t.Errorf("%s at %d lists %v, within tolerance %t", zone, a.Tick-epoch, a.Top, a.WithinTolerance)
		}
	}
}

func TestAnAmendmentThatNeverComesLeavesTheAnswerWholeAndCoarse(t *testing.T) {
	c := busy(t, 10, oneSiteHasMost)
	c.run(9950 * time.Millisecond)
	rank := c.nodes["east/a"].engine.View().Rank("top", "west")
	c.ask(rank[0], "top", "west")
	c.blocked = func(from, to dht.Site) bool { return from == rank[0] && to != "east/a" && to[0] == 'w' }
	c.run(time.Second)
	if a := c.answer("top", "west"); a.Tick != epoch+10 || a.Sites != 3 || len(a.Top) != 1 || a.WithinTolerance {
		t.Errorf("got %+v", a)
	}
}

func TestAQuietSitePaysOnceForEachKey(t *testing.T) {
	c := steady(t, narrowTop)
	c.traffic = func(site dht.Site, tick aggregate.Tick) []event {
		return []event{{"steady", 50}, {fmt.Sprint(site, tick), 100 + uint64(tick%7)}}
	}
	c.ask("east/a", "top", dht.Root)
	c.run(12 * time.Second)
	c.sent = nil
	c.run(10 * time.Second)
	for _, s := range c.sent {
		ofSite := slices.IndexFunc(s.Frame.Reports, func(r aggregate.Report) bool { return r.Height == 0 })
		if ofSite < 0 {
			continue
		}
		if r := s.Frame.Reports[ofSite]; len(r.Keys) != 1 || len(r.Unlisted)+len(r.Cells) > 0 {
			t.Fatalf("%s reports %+v, want just its new key", s.from, r)
		}
	}
	if a := c.answer("top", dht.Root); a.Values[0].Lo != a.Values[0].Hi {
		t.Errorf("the total is %+v, want an exact one", a.Values[0])
	}
}
