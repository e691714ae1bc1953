package query

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/config/priority"
)

func TestAWatchGetsEachTickAfterItsStartWhateverTheClockSays(t *testing.T) {
	clocktest.Run(t, watchByClocks)
}

func watchByClocks(t *testing.T) {
	for name, c := range map[string]struct {
		clock         aggregate.Tick
		before, after []aggregate.Tick
		want          string
	}{
		"a sound clock":          {99, []aggregate.Tick{98, 99, 100}, []aggregate.Tick{101, 103}, "100 101 gap 103"},
		"a fast one":             {4000, []aggregate.Tick{98, 99, 100}, []aggregate.Tick{101, 102}, "100 101 102"},
		"a slow one":             {10, []aggregate.Tick{98, 99, 100}, []aggregate.Tick{101, 102}, "100 101 102"},
		"set back as it runs":    {99, []aggregate.Tick{99, 100}, []aggregate.Tick{50, 51, 52}, "100 gap 50 gap 51 52"},
		"set back before it ran": {99, []aggregate.Tick{900, 901, 99, 100}, []aggregate.Tick{101}, "100 101"},
	} {
		cache := startCache(t)
		file := cache.rules.Current().Files[0]
		topic := aggregate.Topic{Rules: file.Name, Zone: dht.Root}
		_, err := cache.join(topic, priority.Critical, true)
		check(t, err)
		publishTicks := func(ticks []aggregate.Tick) {
			for _, tick := range ticks {
				publish(cache, &aggregate.Answer{Topic: topic, Spec: file.Hash, Tick: tick})
			}
		}
		publishTicks(c.before)
		var got []string
		s, err := cache.SubscribeEvents(EventQuery{Rules: file.Name, Zone: dht.Root})
		check(t, err)
		s.began.tick = c.clock
		err = s.Run(t.Context(), func(tick EventTick) error {
			if len(got) == 0 {
				publishTicks(c.after)
			}
			if tick.Message().Gap != nil {
				got = append(got, "gap")
			}
			at := tick.Message().GetTime().GetSeconds()
			got = append(got, fmt.Sprint(at))
			if slices.Index(c.after, aggregate.Tick(at)) == len(c.after)-1 {
				return io.EOF
			}
			return nil
		})
		if !errors.Is(err, io.EOF) || strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q and %v, want %q", name, got, err, c.want)
		}
	}
}
