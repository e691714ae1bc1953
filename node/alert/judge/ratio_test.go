package judge

import (
	"testing"

	"github.com/treeline-net/treeline/aggregate"
)

func TestEachKeysRatioIsJudged(t *testing.T) {
	c, s := Condition{On: HeavyHitter, Share: true, Limit: 0.05}.WithSpec(aggregate.Spec{KeyRatio: true}), &State{}
	for tick, step := range []struct {
		ratios map[string]Range
		want   string
	}{
		{map[string]Range{"a": {0.04, 0.06}, "b": {0.01, 0.01}}, ""},
		{map[string]Range{"a": {0.06, 0.07}, "b": {0.01, 0.01}}, "+a"},
		{map[string]Range{"a": {0.04, 0.06}, "b": {0.5, 0.5}}, "+b"},
		{map[string]Range{"a": {0.01, 0.02}, "b": {0.5, 0.5}}, "-a"},
		{map[string]Range{"a": {0.01, 0.02}}, "-b"},
	} {
		a := answerOf(aggregate.Tick(1+tick), []string{"v=1000", "a:_sent=900", "floor=1"})
		for key, r := range step.ratios {
			ratio := aggregate.Value{Name: "ratio", Unit: aggregate.Fraction, Known: true, Lo: r.Lo, Hi: r.Hi}
			a.Distributions = append(a.Distributions, aggregate.KeyDistribution{Key: key, Values: []aggregate.Value{ratio}})
		}
		s.Judge(c, a)
		for _, i := range s.Incidents {
			if _, listed := step.ratios[i.Key]; i.Began.Unit != aggregate.Fraction || i.Withdrawn == listed {
				t.Errorf("tick %d: got %+v", tick, i)
			}
		}
		if got := deliver(s); got != step.want {
			t.Errorf("tick %d: got %q, want %q", tick, got, step.want)
		}
	}
}
