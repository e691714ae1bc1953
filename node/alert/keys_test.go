package alert

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/metric"
)

// A byCell is an alert on a metric whose key is the base station.
type byCell struct {
	*rule
	spec  aggregate.Spec
	state judge.State
	tick  aggregate.Tick
}

func newByCell(t *testing.T, spec *treelinev1.Spec, fields string) *byCell {
	t.Helper()
	spec.Name, spec.Key, spec.WindowS, spec.EveryS = "by_cell", "client_tunnel", 1, 1
	m, err := metric.Compile(spec)
	if err != nil {
		t.Fatal(err)
	}
	r, err := compile(mustRead(t, "{name: x, metric: by_cell, webhook: 'http://127.0.0.1:1/', "+fields+"}")[0])
	if err != nil {
		t.Fatal(err)
	}
	return &byCell{rule: r, spec: m.Spec}
}

// judge takes the counts of each cell's bands, and returns the notices that are new.
func (b *byCell) judge(t *testing.T, counts map[string][]uint64) (notices []notice) {
	t.Helper()
	b.tick++
	w := aggregate.NewWindow(b.spec, 0)
	for cell, bands := range counts {
		for i, n := range bands {
			w.AddKey([]byte(cell+aggregate.BandSeparator+b.spec.Bands[i].Name), n)
		}
	}
	w.Close(1)
	answer, err := aggregate.Combine(b.spec, dht.Root, 1, dht.Set{"a"}, []aggregate.Report{w.Read("a", nil)}, nil)
	if err != nil {
		t.Fatal(err)
	}
	answer.Tick = b.tick
	b.state.Judge(b.WithSpec(b.spec), answer)
	if _, err := json.Marshal(b.state); err != nil {
		t.Fatal(err)
	}
	for _, i := range b.state.Incidents {
		if latest(i).Tick == b.tick {
			notices = append(notices, b.notice(i, "a"))
		}
	}
	return notices
}

func (b *byCell) want(t *testing.T, counts map[string][]uint64, want string) []notice {
	t.Helper()
	notices, got := b.judge(t, counts), ""
	for _, n := range notices {
		summary, _, _ := strings.Cut(n.Summary, " (")
		got += fmt.Sprintf("%s %s: %s\n", n.Status, n.Labels["key"], summary)
	}
	if got = strings.TrimSpace(got); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	return notices
}

func rttByCell() *treelinev1.Spec {
	return &treelinev1.Spec{Values: []string{"rtt"}, Edges: []float64{50, 200, 500}}
}

func TestEachKeysPercentileIsJudged(t *testing.T) {
	b := newByCell(t, rttByCell(), "on: threshold, value: p95_ms, over: 200ms, when: certainly")
	b.want(t, map[string][]uint64{"a": {90, 5, 5, 0}, "b": {0, 100, 0, 0}}, "")
	b.want(t, map[string][]uint64{"a": {90, 4, 6, 0}, "b": {0, 100, 0, 0}},
		"firing a: p95_ms of by_cell for a in / is 200 ms to 500 ms, certainly over 200 ms")
	notices := b.want(t, map[string][]uint64{"a": {90, 4, 6, 0}, "b": {0, 0, 0, 100}},
		"firing b: p95_ms of by_cell for b in / is 500 ms or more, certainly over 200 ms")
	if text, err := json.Marshal(notices); err != nil || !strings.Contains(string(text), `"range":{"lo":500,"hi":null}`) {
		t.Errorf("got %s, %v", text, err)
	}
	b.want(t, map[string][]uint64{"a": {90, 10, 0, 0}, "b": {0, 0, 0, 100}},
		"resolved a: p95_ms of by_cell for a in / is 50 ms to 200 ms, not over 200 ms")
	b.want(t, map[string][]uint64{"a": {90, 10, 0, 0}}, "resolved b: b of by_cell in / has too little traffic to be listed")
}

func TestEachKeysRatioCanBeUnderALimit(t *testing.T) {
	spec := &treelinev1.Spec{Kind: "ratio", Values: []string{"ended", "sessions"}}
	b := newByCell(t, spec, "on: threshold, value: ratio, under: 50%, when: certainly")
	b.want(t, nil, "")
	b.want(t, map[string][]uint64{"a": {90, 100}, "b": {10, 100}},
		"firing b: ratio of by_cell for b in / is 10%, certainly under 50%")
	b.want(t, map[string][]uint64{"b": {10, 100}}, "")
	b.want(t, map[string][]uint64{"b": {75, 100}}, "resolved b: ratio of by_cell for b in / is 75%, not under 50%")
}

func TestALimitOnAPercentileMustSuitItsBands(t *testing.T) {
	for fields, want := range map[string]string{
		"on: threshold, value: p95_ms, over: 500ms": "<nil>",
		"on: threshold, value: p95_ms, over: 1s":    "reach from 50 to 500",
		"on: threshold, value: p95_ms, under: 50ms": "reach from 50 to 500",
		"on: threshold, value: p95, over: 200ms":    "p95_ms",
		"on: threshold, value: p95_ms, over: 5%":    "a time like 250ms",
		"on: heavy_hitter, over: 200ms":             "a threshold with a value like p95_ms",
	} {
		b := newByCell(t, rttByCell(), fields+", when: certainly")
		check := b.checkValue
		if b.On == judge.HeavyHitter {
			check = b.checkKeys
		}
		if got := fmt.Sprint(check(b.spec)); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}
