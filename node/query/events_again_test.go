package query

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock/clocktest"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/config/priority"
)

// A host that hears of both changes at once keeps its tree, and sends its recent ticks again.
func TestAWatchGetsNoTickTwiceOfAFileThatIsDeletedAndAppliedAgain(t *testing.T) {
	clocktest.Run(t, func(t *testing.T) {
		cache := startCache(t)
		file := cache.rules.Current().Files[0]
		topic, began := aggregate.Topic{Rules: file.Name, Zone: dht.Root}, cache.now()
		hostSends := func(seconds ...aggregate.Tick) {
			_, err := cache.join(topic, priority.Critical, true)
			check(t, err)
			for _, second := range seconds {
				publish(cache, &aggregate.Answer{Topic: topic, Spec: file.Hash, Tick: began.tick + second})
			}
		}
		var got []aggregate.Tick
		s, err := cache.SubscribeEvents(EventQuery{Zone: dht.Root})
		check(t, err)
		hostSends(1)
		go func() {
			_ = s.Run(t.Context(), func(tick EventTick) error {
				got = append(got, tick.Answer.Tick-began.tick)
				return nil
			})
		}()
		synctest.Wait()
		time.Sleep(2*time.Second + newFileInterval/2)
		hostSends(2)
		synctest.Wait()
		cache.Take(overlay.Update{Deleted: []aggregate.Tree{topic.Tree()}})
		hostSends(1, 2, 3)
		time.Sleep(newFileInterval)
		synctest.Wait()
		if want := []aggregate.Tick{1, 2, 3}; !slices.Equal(got, want) {
			t.Errorf("it got the seconds %v, want %v", got, want)
		}
	})
}
