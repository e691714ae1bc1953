package rules_test

import (
	"runtime"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
)

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryIsGivenBackAfterABurst(t *testing.T) {
	const burst = 20_000
	for name, source := range map[string]string{
		"held events and matches": "DERIVE D(a.k) PATTERN SEQ(A a, B b) WITHIN 10s;",
		"waiting matches":         unanswered,
		"one group":               "DERIVE D(sum(a.k) AS k) PATTERN A a WITHIN 10s HAVING count(*) = 0;",
		"many groups":             "DERIVE D(sum(a.k) AS k) PATTERN A a WITHIN 10s GROUP BY a.k;",
		"partitions":              "CONTEXTS calm, busy PARTITION BY k; INITIATE CONTEXT busy PATTERN A; TERMINATE CONTEXT busy PATTERN C;",
		"a suspended rule":        "CONTEXTS on, off; SWITCH CONTEXT off PATTERN C; DERIVE D(a.k) PATTERN SEQ(A a, B b) WITHIN 10s CONTEXT on;",
	} {
		program := parseABC(t, source)
		e := engineFor(program, rules.Limits{}, func(*event.Event) {})
		push := func(name string, second event.Time, count int64) {
			for k := range count {
				ev := program.Type(name).New(second*event.Second, []event.Value{event.IntOf(k), {}})
				e.Push(&ev)
			}
		}
		before := liveBytes()
		push("A", 1, burst)
		push("B", 2, 1)
		push("C", 3, burst)
		peak := liveBytes() - before
		for second := range event.Time(30) { // a trickle, so that no table gets empty
			push("A", 5+5*second, 1)
		}
		if after := liveBytes() - before; peak < 40*burst || after > 3*burst {
			t.Errorf("%s: the burst took %d bytes, and %d are still in use", name, peak, after)
		}
		if c := e.Counters(); c.Losses() > 0 || c.Held+c.Waiting+c.Partitions > 3 {
			t.Errorf("%s: %+v", name, c)
		}
	}
}
