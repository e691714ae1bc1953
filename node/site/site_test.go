package site

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site/congestion"
	"github.com/treeline-net/treeline/node/site/packet/packettest"
)

func countingSite(t *testing.T, shards int, window time.Duration, values ...string) *Site {
	spec := aggregate.Spec{Name: "m", Values: values, Window: window, Every: time.Second}
	site, err := New(Config{Name: "a", Metrics: metric.Plain([]aggregate.Spec{spec}), Window: window, KeepDuplicates: true, Shards: shards})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(site.Close)
	return site
}

// counted gives a window's first value, or -1 if the site is missing.
func counted(w *aggregate.Window) int {
	if v := w.Answer("a").Values[0]; v.Known {
		return int(v.Lo)
	}
	return -1
}

func TestSpecThatNoSiteCanFeed(t *testing.T) {
	spec := builtin.Specs(time.Minute)[0]
	spec.Values = []string{"bytes", "rtt"}
	if _, err := New(Config{Name: "a", Metrics: metric.Plain([]aggregate.Spec{spec})}); !strings.Contains(fmt.Sprint(err), `no value "rtt"`) {
		t.Errorf("got %v", err)
	}
}

func TestASiteIsMissingFromEveryWindowThatLacksOrMisplacesFrames(t *testing.T) {
	const first = aggregate.Tick(1000)
	for name, c := range map[string]struct {
		atSecond func(*Site)
		want     string // of each tick, whether the site is covered
	}{
		"lost in the open second":   {func(s *Site) { s.Lose(first+1, "") }, "+---+++"},
		"lost in the next two, too": {func(s *Site) { s.Lose(first+3, "") }, "+-----+"},
		"a second late":             {func(s *Site) { s.Overdue(first) }, "+++-+++"},
		"over a window late":        {func(s *Site) { s.Overdue(first - 9) }, "+---+++"},
	} {
		site, got := countingSite(t, 1, 3*time.Second, "packets"), ""
		for tick := first; tick < first+7; tick++ {
			if tick == first+1 {
				c.atSecond(site)
				site.sight.closeSecond(tick)
				if site.sight.sawAll() {
					t.Errorf("%s: the rules are not told", name)
				}
			}
			got += map[bool]string{true: "+", false: "-"}[counted(site.Tick(tick).Windows[0]) >= 0]
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestAFINWhoseAnswerMayHaveBeenLostIsNotUnanswered(t *testing.T) {
	first := aggregate.Tick(packettest.Start/1e9 + 1)
	for _, c := range []struct {
		shards int
		lost   bool
	}{{1, false}, {1, true}, {2, false}, {2, true}} {
		site, unanswered := countingSite(t, c.shards, time.Second, "unanswered"), 0
		frames := packettest.Downloads(9)
		for tick := first; tick < first+20; tick++ {
			for ; len(frames) > 0 && frames[0].Time < tick.Time().UnixNano(); frames = frames[1:] {
				site.Add(&frames[0])
			}
			if c.lost && tick == first+7 {
				site.Lose(tick, "")
			}
			unanswered += max(counted(site.Tick(tick).Windows[0]), 0)
		}
		if (unanswered == 0) != c.lost {
			t.Errorf("%+v: %d are unanswered", c, unanswered)
		}
	}
}

func TestEveryCountThatAMetricMayNameIsMeasured(t *testing.T) {
	if got := slices.Sorted(maps.Keys(flowValues)); !slices.Equal(got, metric.Counts()) {
		t.Errorf("a site has %q, and a spec may name %q", got, metric.Counts())
	}
}

func TestASiteIsIdleOnceItsFlowsHaveLeftEveryWindow(t *testing.T) {
	for shards := 1; shards <= 2; shards++ {
		site := countingSite(t, shards, time.Minute, "packets")
		for _, f := range packettest.Downloads(9) {
			site.Add(&f)
		}
		site.Tick(firstTick + 10)
		if _, pending := site.NextTimer(); !pending || site.Idle() {
			t.Errorf("with %d shards, it is idle just after its packets", shards)
		}
		const century = 100 * 365 * 86400
		site.Tick(firstTick + century)
		site.Tick(firstTick + century + 60)
		if _, pending := site.NextTimer(); pending || !site.Idle() || site.Congestion().State != congestion.NoData {
			t.Errorf("with %d shards, a century later: %+v", shards, site.Status())
		}
	}
}
