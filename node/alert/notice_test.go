package alert

import (
	"strings"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/alert/judge"
)

func TestANoticeIsInTheUnitOfItsAnswer(t *testing.T) {
	r := &rule{Condition: judge.Condition{On: judge.Threshold, Value: "retransmits", Limit: 0.25}}
	for unit, want := range map[aggregate.Unit]string{
		aggregate.Count:        "is 5, certainly over 0.25 (",
		aggregate.Fraction:     "is 500%, certainly over 25% (",
		aggregate.Milliseconds: "is 5 ms, certainly over 0.25 ms (",
	} {
		var state judge.State
		state.Judge(r.Condition, &aggregate.Answer{Tick: 1, Sites: 1, Expected: 1, Values: []aggregate.Value{
			{Name: "other", Unit: aggregate.Bytes}, {Name: "retransmits", Unit: unit, Known: true, Lo: 5, Hi: 5},
		}})
		if n := r.notice(state.Incidents[0], "jp/a"); !strings.Contains(n.Summary, want) || n.Unit != unit {
			t.Errorf("%q in %q, want %q in %q", n.Summary, n.Unit, want, unit)
		}
	}
}
