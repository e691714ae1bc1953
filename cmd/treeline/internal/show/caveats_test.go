package show

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestWhatAFeedCouldNotSeeIsMarked(t *testing.T) {
	answer := &treelinev1.Answer{
		Time: timestamppb.Now(), WithinTolerance: true,
		Coverage: &treelinev1.Coverage{Sites: 2, Expected: 2, DroppedPackets: 1200, Sampled: 2, Overlong: 1},
	}
	want := []Caveat{
		{"DROPPED", "at least 1,200 packets of the window could not be counted"},
		{"SAMPLED", "the counts of 2 sites are estimates, scaled up from samples"},
		{"OVERLONG", "flow records at 1 site span more than the window, and count whole in it"},
	}
	if got := CaveatsOf(answer, answer.GetTime().AsTime()); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
