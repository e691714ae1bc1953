package history

import (
	"math/rand/v2"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
)

// play keeps an answer of so many sites for each of some seconds, and returns them by tick.
func play(t *testing.T, s *Store, from, seconds int64, sites int) map[int64]*aggregate.Answer {
	random, given := rand.New(rand.NewPCG(uint64(from), uint64(sites))), map[int64]*aggregate.Answer{}
	var tracker Tracker
	for tick := from; tick < from+seconds; tick++ {
		given[tick] = randomAnswer(random, tick, 1)
		given[tick].Sites = sites
		s.Add(tracker.Row(given[tick]))
	}
	check(t, s.Flush())
	return given
}

func recall(t *testing.T, s *Store, since, until, step int64) []*Row {
	t.Helper()
	rows, err := s.Recall(&peerv1.RecallRequest{Metric: topic.Metric, Zone: "jp", Since: since, Until: until, Step: step})
	check(t, err)
	return rows
}

// wantAll holds each second of a period to the answer that was given.
func wantAll(t *testing.T, s *Store, given map[int64]*aggregate.Answer, since, until int64) {
	t.Helper()
	moments := momentsOf(recall(t, s, since, until, 1), since, until, 1)
	if int64(len(moments)) != until-since+1 {
		t.Fatalf("%d answers are kept from %d to %d", len(moments), since, until)
	}
	for _, m := range moments {
		wantTrue(t, m.GetAnswer(), given[m.GetAnswer().GetTime().GetSeconds()])
	}
}

func TestAClockSetBackOverwritesNothing(t *testing.T) {
	for _, sites := range []int{2, 3, 4} {
		s := openStore(t, t.TempDir(), MinLimit)
		first := play(t, s, epoch+5, 25, 3)
		second := play(t, s, epoch, 40, sites)
		wantAll(t, s, first, epoch+5, epoch+29)
		wantAll(t, s, second, epoch+30, epoch+39)
		if coarse := recall(t, s, epoch, epoch+600, 60); tickOf(coarse[0]) > epoch+5 {
			t.Errorf("the minute begins with %v", coarse[0])
		}
	}
}

func TestAClockSetBackHidesNoThinnedAnswer(t *testing.T) {
	s := openStore(t, t.TempDir(), MinLimit)
	first := play(t, s, epoch, 3000, 3)
	play(t, s, epoch, 1, 5)
	wantAll(t, s, first, epoch, epoch)
}

func TestAFullFileLosesItsOldestHoweverTheClockJumps(t *testing.T) {
	const filling, more = 3000, 100
	for _, jump := range []int64{-1e8, -86400, -filling - more, 86400, 1e8} {
		s := openStore(t, t.TempDir(), MinLimit)
		before := play(t, s, epoch, filling, 5)
		after := play(t, s, epoch+filling+jump, more, 5)
		wantAll(t, s, before, epoch+filling-more, epoch+filling-1)
		wantAll(t, s, after, epoch+filling+jump, epoch+filling+jump+more-1)
	}

	// Set back into what is kept, past a stretch in which the node was down.
	s := openStore(t, t.TempDir(), 3*MinLimit)
	play(t, s, epoch, 3000, 5)
	latest := play(t, s, epoch+5000, 300, 5)
	play(t, s, epoch+4000, 600, 5)
	wantAll(t, s, latest, epoch+5000, epoch+5299)
}
