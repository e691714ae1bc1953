package site

import (
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/site/flow"
)

func TestDroppedFramesWidenWhatTheyCanAndLeaveTheRestMissing(t *testing.T) {
	const window, first, dropped = 3, 1000, 1010
	s, err := New(Config{Name: "a", Metrics: metric.Plain(builtin.Specs(window * time.Second)), Window: window * time.Second})
	if err != nil {
		t.Fatal(err)
	}
	missing := map[string][]aggregate.Tick{}
	for tick := aggregate.Tick(first); tick < dropped+20; tick++ {
		if tick == dropped {
			s.DropFrames(10, 9000, dropped+1, "the ring was full")
		}
		var lost float64
		if dropped <= tick && tick <= dropped+window {
			lost = 10
		}
		for _, w := range s.Tick(tick).Windows {
			a := w.Answer("a")
			if a.Sites == 0 {
				missing[a.Metric] = append(missing[a.Metric], tick-dropped)
			}
			if a.Metric == "traffic" && (a.Values[0].Hi != 9000*lost || a.Values[1].Hi != lost || !a.Certain()) {
				t.Errorf("at %d, traffic is %+v", tick, a.Values)
			}
			if a.Metric == "top_dst" && float64(a.Floor) != 9000*lost {
				t.Errorf("at %d, the floor is %d", tick, a.Floor)
			}
		}
		if told := s.Drops(tick) != ""; told != (dropped <= tick && tick < dropped+14) {
			t.Errorf("at %d, the site says %q", tick, s.Drops(tick))
		}
	}
	for name, ticks := range map[string]int{"traffic": 0, "top_dst": 0, "rtt": 4, "retransmits": 4, "fin_no_ack": 14} {
		if got := missing[name]; len(got) != ticks || ticks > 0 && slices.Min(got) != 0 {
			t.Errorf("the site is missing from %s at %v, want %d ticks", name, got, ticks)
		}
	}
}

func TestRulesReadTheRangeOfTheTraffic(t *testing.T) {
	// 7.6 samples of the greatest weight may have gone unseen, and the frames that were dropped.
	program, err := lang.Parse("r", []byte(`DERIVE Wide(t.lo AS lo) PATTERN Tick t
		WHERE t.metric == "traffic" AND t.name == "bytes" AND t.lo == 0 AND t.hi == 7601 + 90000;`))
	if err != nil {
		t.Fatal(err)
	}
	derived := 0
	runner := rules.NewRunner(program, rules.Options{}, func(*event.Event) { derived++ })
	s, err := New(Config{Name: "a", Metrics: metric.Plain(builtin.Specs(time.Second)), Runner: runner})
	if err != nil {
		t.Fatal(err)
	}
	s.Doubt(flow.Doubt{Bytes: flow.Bound{Weight: 1000}}, firstTick)
	s.DropFrames(10, 9000, firstTick, "")
	s.Tick(firstTick)
	s.Tick(firstTick + 1)
	if derived != 1 {
		t.Errorf("the rule fired %d times", derived)
	}
}
