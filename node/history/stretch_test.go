package history

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/api/peerv1"
)

// The host misses no tick. But a keeper lacks its answers while its disk is full, or
// while the copies go to another.
func TestWhatAKeeperLacksIsAGap(t *testing.T) {
	const leaves, returns, end = epoch + 120, epoch + 720, epoch + 840
	for _, kept := range []struct{ every, step int64 }{{1, 1}, {1, 5}, {1, 10}, {5, 10}, {6, 10}, {60, 10}} {
		keeper, standIn := openStore(t, t.TempDir(), 10*MinLimit), openStore(t, t.TempDir(), 10*MinLimit)
		keeper.Site, standIn.Site = "jp/a", "jp/b" // neither is the host
		random, tracker := rand.New(rand.NewPCG(1, 1)), Tracker{}
		for tick := int64(epoch); tick <= end; tick += kept.every {
			switch row := tracker.Row(randomAnswer(random, tick, kept.every)); {
			case tick%kept.step >= kept.every:
			case leaves <= tick && tick < returns:
				standIn.Add(row)
			default:
				keeper.Add(row)
			}
		}
		gaps := func(request *peerv1.RecallRequest, stores ...*Store) (before []int64, whole bool) {
			var rows []*Row
			for _, s := range stores {
				check(t, s.Flush())
				found, err := s.Recall(request)
				check(t, err)
				rows = selectRows(append(rows, found...), request)
			}
			for _, m := range momentsOf(rows, epoch, end, 1) {
				if m.GetAfterGap() {
					before = append(before, m.GetAnswer().GetTime().GetSeconds())
				}
			}
			return before, gapless(rows, request, later)
		}
		for _, step := range []int64{1, 60} {
			period := &peerv1.RecallRequest{Metric: topic.Metric, Zone: "jp", Since: epoch, Until: end, Step: step}
			if got, whole := gaps(period, keeper); whole || !slices.Equal(got, []int64{returns}) {
				t.Errorf("%v by %d s: the keeper has gaps before %v, want %d", kept, step, got, returns)
			}
			if got, whole := gaps(period, standIn); whole || !slices.Equal(got, []int64{leaves}) {
				t.Errorf("%v by %d s: its stand-in has gaps before %v, want %d", kept, step, got, leaves)
			}
		}
		period := &peerv1.RecallRequest{Metric: topic.Metric, Zone: "jp", Since: epoch, Until: end, Step: 1}
		if got, whole := gaps(period, keeper, standIn); !whole {
			t.Errorf("%v: the two together have gaps before %v", kept, got)
		}
		period.Around = new(int64(returns - 100))
		if _, found := gaps(period, keeper); found {
			t.Errorf("%v: an answer from minutes before stands for a time that another keeper has", kept)
		}
	}
}
