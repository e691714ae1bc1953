// Package showtest has sample answers for the tests of what commands print.
package showtest

import (
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// SampleTick is the time of the sample answers.
var SampleTick = time.Date(2012, 8, 2, 10, 31, 5, 0, time.UTC)

// Unstyled is text as it is printed to a file.
func Unstyled(text string) string {
	var plain strings.Builder
	_ = show.Printf(&plain, "%s", text)
	return plain.String()
}

// KeyedAnswer is whole and fresh at sampleTick.
func KeyedAnswer(metric, value string, keys ...*treelinev1.Key) *treelinev1.Answer {
	return &treelinev1.Answer{
		Metric: metric, Zone: "jp", Time: timestamppb.New(SampleTick), WindowS: 60, Host: new("jp/kanto/tokyo"),
		Coverage: &treelinev1.Coverage{Sites: 12, Expected: 12}, WithinTolerance: true,
		Values: []*treelinev1.Value{{Name: value, Unit: value, Range: &treelinev1.Range{Lo: 990e6, Hi: 1008e6}}},
		Keyed:  true, Top: keys, Floor: new(uint64(0)),
	}
}
