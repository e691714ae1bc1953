package querycmd

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
)

func TestPeriodShowsEveryGap(t *testing.T) {
	point := func(tick int64, afterGap bool) *treelinev1.Moment {
		return &treelinev1.Moment{AfterGap: afterGap, Answer: &treelinev1.Answer{Time: &timestamppb.Timestamp{Seconds: tick}, EveryS: 1}}
	}
	text := periodText(&treelinev1.HistoryResponse{
		Since: &timestamppb.Timestamp{}, Until: &timestamppb.Timestamp{Seconds: 600}, UnheardSites: 2, EndsInGap: true,
		Points: []*treelinev1.Moment{point(0, false), point(60, false), point(180, true)},
	})
	for _, want := range []string{
		"between 1970-01-01T00:01:00Z and 1970-01-01T00:03:00Z", "between 1970-01-01T00:03:00Z and 1970-01-01T00:10:00Z", "2 sites could not be asked",
	} {
		if !strings.Contains(text, want) || strings.Count(text, "GAP") != 2 || strings.Contains(text, "OLD") {
			t.Errorf("want %q, two gaps and nothing called old:\n%s", want, text)
		}
	}
}
