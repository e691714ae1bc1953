package alert

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/secret"
	"github.com/treeline-net/treeline/dht"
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

// trafficOf is 800 to 820 Mbit/s, 50 to 51 kpps and 100 to 102 sessions a second.
func trafficOf(window time.Duration) *aggregate.Answer {
	total := func(name string, unit aggregate.Unit, lo, hi float64) aggregate.Value {
		return aggregate.Value{Name: name, Unit: unit, Total: true, Known: true, Lo: lo * window.Seconds(), Hi: hi * window.Seconds()}
	}
	return &aggregate.Answer{
		Tick: 1, Window: window, Sites: 2, Expected: 2, Confidence: 1, Causes: []aggregate.Cause{aggregate.ByBudget},
		Values: []aggregate.Value{
			total("bytes", aggregate.Bytes, 100e6, 102.5e6), total("packets", aggregate.Count, 50e3, 51e3), total("sessions", aggregate.Count, 100, 102),
		},
	}
}

// noticeOf applies an alert on traffic, and gives what it makes of an answer, or nil if it does not fire.
func noticeOf(t *testing.T, fields string, answer *aggregate.Answer) *notice {
	t.Helper()
	rules := mustRead(t, "{name: x, on: threshold, metric: traffic, webhook: 'http://127.0.0.1:1/', "+fields+"}")
	s := newService(t)
	if _, err := s.Apply(secret.Credential{}, rules); err != nil {
		t.Fatal(err)
	}
	for _, stored := range s.snapshot().rules {
		var state judge.State
		state.Judge(stored.rule.Condition, answer)
		if len(state.Incidents) > 0 {
			return new(stored.rule.notice(state.Incidents[0], "jp/a"))
		}
	}
	return nil
}

func TestLimitsOnRates(t *testing.T) {
	for fields, want := range map[string]string{
		"value: bytes, when: certainly, over: 799Mbit/s":       "bytes of traffic in / is 800 Mbit/s to 820 Mbit/s, certainly over 799 Mbit/s (2 of 2 sites)",
		"value: bytes, when: certainly, over: 800Mbit/s":       "",
		"value: bytes, when: possibly, over: 0.819Gbps":        "possibly over 819 Mbit/s",
		"value: bytes, when: possibly, over: 102.5MB/s":        "",
		"value: bytes, when: certainly, under: 821Mbit/s":      "certainly under 821 Mbit/s",
		"value: bytes, when: certainly, over: 60MB":            " bytes (800 Mbit/s to 820 Mbit/s), certainly over 60000000 bytes",
		"value: packets, when: certainly, over: 49.9kpps":      "is 50 kpps to 51 kpps, certainly over 49.9 kpps",
		"value: packets, when: certainly, over: 50000/s":       "",
		"value: sessions, when: certainly, over: 99/s":         "is 100 sessions/s to 102 sessions/s, certainly over 99/s",
		"value: sessions, when: possibly, over: 99 sessions/s": "certainly over 99 sessions/s",
	} {
		for _, window := range []time.Duration{10 * time.Second, time.Minute} {
			n := noticeOf(t, fields, trafficOf(window))
			if (n == nil) != (want == "") || n != nil && !strings.Contains(n.Summary, want) {
				t.Errorf("%s over %v: got %+v, want %q", fields, window, n, want)
			}
		}
	}
}

func TestARateOverAPartOfTheWindowHasNoUpperBound(t *testing.T) {
	warming := trafficOf(time.Minute)
	warming.Warming = 1
	if n := noticeOf(t, "value: bytes, when: certainly, under: 1Gbit/s", warming); n != nil {
		t.Errorf("got %+v", n)
	}
	n := noticeOf(t, "value: bytes, when: possibly, under: 1Gbit/s", warming)
	if !strings.Contains(n.Summary, "is 800 Mbit/s or more, possibly under 1 Gbit/s") || n.Rate.Hi != nil {
		t.Errorf("got %+v", n)
	}
}

func TestANoticeSaysHowSureItIs(t *testing.T) {
	const fields = "value: bytes, when: certainly, over: 1Mbit/s"
	calm, doubtful := trafficOf(time.Minute), trafficOf(time.Minute)
	doubtful.Confidence, doubtful.Lag, doubtful.Overlapping = 0.999, 30, dht.Set{"jp/a", "jp/b"}
	doubtful.Causes = []aggregate.Cause{aggregate.ByOverlap, aggregate.ByBudget, aggregate.BySampling}
	for answer, wanted := range map[*aggregate.Answer][]string{
		calm: {
			`(2 of 2 sites)"`, `"rate":{"lo":800000000,"hi":820000000,"unit":"bit/s"}`, `"certain":"true"`,
			`"certain":true,"confidence":1,"wide_by":["budget"],"overlapping":[]`,
		},
		doubtful: {
			"(2 of 2 sites, 99.9% confidence, 30 s lag, wide by overlap and sampling); jp/a, jp/b see the same flows", "treeline serves",
			`"lag_s":30`, `"certain":false,"confidence":0.999`, `"overlapping":"jp/a,jp/b"`, `"wide_by":"overlap,budget,sampling"`,
		},
	} {
		n := noticeOf(t, fields, answer)
		text, err := json.Marshal([]any{n, n.annotations()})
		for _, want := range wanted {
			if !strings.Contains(string(text), want) {
				t.Errorf("%s lacks %s: %v", text, want, err)
			}
		}
	}
	if noticeOf(t, fields, calm).ID != noticeOf(t, fields, doubtful).ID {
		t.Error("a change of confidence makes another alert")
	}
}
