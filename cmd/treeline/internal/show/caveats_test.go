package show_test

import (
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show/showtest"
)

func TestWhatWidensAnAnswerIsSaid(t *testing.T) {
	for _, c := range []struct {
		answer       *treelinev1.Answer
		marks, lines string
	}{
		{&treelinev1.Answer{Confidence: new(1.0), WideBy: []string{"budget"}, Coverage: &treelinev1.Coverage{}}, "", ""},
		{
			&treelinev1.Answer{
				Confidence: new(0.999), WideBy: []string{"overlap", "budget", "sampling", "loss"}, Overlapping: []string{"a", "b"},
				Coverage: &treelinev1.Coverage{Sampled: 2, DroppedPackets: 1200, LagS: 60},
			},
			" OVERLAP SAMPLED LOSS (99.9% confidence, 60 s lag)",
			`OVERLAP: a, b see the same flows; "treeline serves" narrows the ranges
SAMPLED: the ranges allow for sampling at 2 sites
LOSS: the ranges allow for traffic that was lost before it was counted
LAG: exporters report traffic up to 60 s after it passed
`,
		},
		{
			&treelinev1.Answer{Coverage: &treelinev1.Coverage{Sampled: 2}}, " ESTIMATE",
			"ESTIMATE: an earlier release gave this answer, and did not allow for its samples, loss or long records\n",
		},
	} {
		a := c.answer
		a.Time, a.WithinTolerance, a.Coverage.Sites, a.Coverage.Expected = timestamppb.New(showtest.SampleTick), true, 2, 2
		marks, lines := show.CoverageMarks(a, showtest.SampleTick), show.CaveatLines(a, showtest.SampleTick)
		if showtest.Unstyled(marks) != "2 of 2 sites"+c.marks || showtest.Unstyled(lines) != c.lines {
			t.Errorf("got %s, and\n%s", marks, lines)
		}
	}
}
