package api

import (
	"fmt"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestAWatchOpenedAnewRepeatsNothingAndTellsWhatFellBetween(t *testing.T) {
	s := cursors{}
	for _, step := range []struct {
		reopened     bool
		at, gapAfter int64
		want         string
	}{
		{false, 10, 0, ""},
		{true, 10, 0, "repeat"},
		{false, 11, 0, ""},
		{true, 14, 0, "11 to 13"},
		{false, 15, 0, ""},
		{true, 18, 17, "15 to 0"},
		{false, 19, 17, "15 to 0"},
		{true, 20, 0, "15 to 19"},
		{false, 3, 2, "2 to 0"}, // the clock has been set back
	} {
		tick, got := &treelinev1.EventTick{Time: &timestamppb.Timestamp{Seconds: step.at}}, ""
		if step.gapAfter != 0 {
			tick.Gap = &treelinev1.Gap{After: &timestamppb.Timestamp{Seconds: step.gapAfter}}
		}
		if step.reopened {
			s.reopen()
		}
		if s.advance(tick) {
			got = "repeat"
		} else if tick.Gap != nil {
			got = fmt.Sprint(tick.Gap.GetAfter().GetSeconds(), " to ", tick.Gap.GetThrough().GetSeconds())
		}
		if got != step.want {
			t.Errorf("%+v: got %q", step, got)
		}
	}
}
