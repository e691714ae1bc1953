package rules_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
)

func TestEachLimitRefusesCountsAndRecovers(t *testing.T) {
	const pairs = "DERIVE D(a.k) PATTERN SEQ(A a, B b) WITHIN 10s;"
	const counts = "DERIVE E(count(*) AS n) PATTERN C WITHIN 10s;"
	for _, c := range []struct {
		name         string
		limits       rules.Limits
		source       string
		events, want string
		counters     rules.Counters
	}{
		{
			"Held", rules.Limits{Held: 2}, pairs + counts,
			"A1@1 C1@1 A2@2 C1@2 B1@3  A3@60 C1@60 B1@61", "E1@1 D1@3 E1@60 D3@61", rules.Counters{Unheld: 2},
		},
		{
			"HeldByOne", rules.Limits{HeldByOne: 2}, pairs + counts,
			"A1@1 A2@1 A3@1 C1@2 C1@2 C1@2 B1@3  A4@60 A5@60 B1@61", "E1@2 E2@2 D1@3 D2@3 D4@61 D5@61", rules.Counters{Unheld: 2},
		},
		{
			"Text", rules.Limits{Text: 1}, "DERIVE E(count(*) AS n) PATTERN C c GROUP BY c.k WITHIN 10s;",
			"C1@1 C2@2  C3@60", "E1@1 E1@60", rules.Counters{Unheld: 1},
		},
		{
			"Held, of what NOT looks for", rules.Limits{Held: 1}, unanswered,
			"A1@1 B2@2 B1@3  A3@60 B2@61", "D3@70", rules.Counters{Unheld: 1, Withheld: 1},
		},
		{
			"Waiting", rules.Limits{Waiting: 2}, unanswered,
			"A1@1 A2@1 A3@1  A4@60 A5@60", "D1@11 D2@11 D4@70 D5@70", rules.Counters{Unheld: 1},
		},
		{
			"Comparisons", rules.Limits{Comparisons: 3}, pairs,
			"A1@1 A2@1 B1@2.1 B1@2.2 B1@3.1", "D1@2.1 D2@2.1 D2@2.2 D1@3.1 D2@3.1", rules.Counters{CutShort: 1},
		},
		{
			"Comparisons, for a NOT", rules.Limits{Comparisons: 1}, "DERIVE D(a.k) PATTERN SEQ(NOT B b, A a) WHERE b.k > a.k WITHIN 10s;",
			"B9@1 B0@1 A1@2  B0@60 A2@61", "D2@61", rules.Counters{CutShort: 1},
		},
		{
			"Derived", rules.Limits{Derived: 2}, "DERIVE D(a.k) PATTERN A a;",
			"A1@1 A2@1 A3@1 A4@2 A5@2", "D1@1 D2@1 D4@2 D5@2", rules.Counters{Dropped: 1},
		},
		{
			"Derived, by one event", rules.Limits{Derived: 2}, pairs,
			"A1@1 A2@1 A3@1 B1@2", "D2@2 D3@2", rules.Counters{CutShort: 1},
		},
		{
			"Partitions", rules.Limits{Partitions: 2},
			`CONTEXTS calm, busy PARTITION BY k; INITIATE CONTEXT busy PATTERN A; SWITCH CONTEXT calm PATTERN C;
			DERIVE D(b.k) PATTERN B b CONTEXT busy; DERIVE E(a.k) PATTERN AND(A a, NOT D d) WITHIN 5s;`,
			"A1@1 A2@1 A3@2 B1@2 B2@2 B3@3 C1@4  A3@60 B3@61", "D1@2 D2@2 D3@61", rules.Counters{Unswitched: 1, Withheld: 1, Partitions: 2},
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.limits, c.source)
			r.push(c.events)
			r.expect(100, c.want)
			c.counters.Events, c.counters.Derived = uint64(len(strings.Fields(c.events))), uint64(len(strings.Fields(c.want)))
			r.expectCounters(c.counters)
			if _, unsure := r.Missed(0); !unsure || r.Counters().Losses() == 0 {
				t.Error("it does not own to a loss")
			}
		})
	}
}

func TestLongTextsAreHeldOnlyUpToTheirLimit(t *testing.T) {
	r := newRig(t, rules.Limits{Text: 3000}, "EVENT T(k int, note text); DERIVE D(t.k) PATTERN SEQ(T t, B) WITHIN 10s;")
	for _, second := range []event.Time{1, 60} {
		for k := range int64(5) {
			r.Push(new(r.program.Type("T").New(second*event.Second, []event.Value{event.IntOf(k), event.TextOf(strings.Repeat("x", 1000)), {}})))
		}
		r.push(fmt.Sprint("B0@", int(second+1)))
		r.expect(second+1, fmt.Sprintf("D0@%d D1@%[1]d D2@%[1]d", second+1))
	}
}

// Each of these would compare every event with all before it, if the engine let it.
func TestSearchesStayLinear(t *testing.T) {
	const n = 2000 // events of each type, in one second
	for name, c := range map[string]struct {
		source string
		absent bool
		want   uint64
	}{
		"an equality":              {source: "PATTERN SEQ(A a, B b) WHERE a.k = b.k WITHIN 1s", want: n},
		"an equality by a third":   {source: "PATTERN SEQ(A a, B b, C c) WHERE a.k = b.k AND b.k = c.k WITHIN 1s", want: n},
		"an equality under NOT":    {source: "PATTERN SEQ(NOT C c, A a) WHERE a.k = c.k WITHIN 1s", want: n},
		"absent keys":              {source: "PATTERN SEQ(A a, B b) WHERE a.k = b.k WITHIN 1s", absent: true},
		"LAST":                     {source: "PATTERN SEQ(A a, B b) WITHIN 1s SELECT LAST", want: n},
		"FIRST":                    {source: "PATTERN SEQ(A a, B b) WITHIN 1s SELECT FIRST", want: n},
		"CONSUME":                  {source: "PATTERN SEQ(A a, B b) WITHIN 1s CONSUME", want: n},
		"FIRST in a short WITHIN":  {source: "PATTERN SEQ(A a, B b) WITHIN 1ms SELECT FIRST", want: n},
		"FIRST in a young context": {source: "PATTERN SEQ(B a, C b) WITHIN 1s SELECT FIRST CONTEXT on", want: n},
	} {
		r := newRig(t, rules.Limits{Comparisons: 4 * n},
			"CONTEXTS off, on; SWITCH CONTEXT on PATTERN A; SWITCH CONTEXT off PATTERN C; DERIVE D(a.k) "+c.source+";")
		for i := range 3 * n {
			k := fmt.Sprint(i / 3)
			if c.absent {
				k = ""
			}
			r.push(fmt.Sprintf("%c%s@0.%04d", 'A'+i%3, k, i+1))
		}
		r.Advance(event.Second)
		if got := r.Counters(); got.CutShort > 0 || got.Derived != c.want {
			t.Errorf("%s: %+v, want %d derived and none cut short", name, got, c.want)
		}
	}
}

func TestTextCountsWhereverAnEventIsKept(t *testing.T) {
	for name, source := range map[string]string{
		"in a match that waits": "DERIVE D(t.k) PATTERN SEQ(T t, NOT B) WITHIN 10s;",
		"as the partition of a derived event": `PARTITION BY note;
			DERIVE PRIVATE E(t.k) PATTERN T t; DERIVE D(e.k) PATTERN SEQ(E e, E) WITHIN 10s;`,
	} {
		r := newRig(t, rules.Limits{Text: 3000}, "EVENT T(k int, note text);"+source)
		for round, second := range []event.Time{1, 60} {
			for k := range int64(5) {
				r.Push(new(r.program.Type("T").New(second*event.Second, []event.Value{event.IntOf(k), event.TextOf(strings.Repeat("x", 1000)), {}})))
			}
			r.Advance(second * event.Second)
			if c := r.Counters(); c.Held+c.Waiting != 3 || c.Unheld != 2*uint64(round+1) {
				t.Errorf("%s, at second %d: %+v", name, second, c)
			}
		}
	}
}

func TestWideSumsCountAsText(t *testing.T) {
	r := newRig(t, rules.Limits{Text: 2000}, "EVENT T(x float); DERIVE D(sum(t.x) AS all) PATTERN T t WITHIN 10s;")
	push := func(second event.Time, values ...float64) rules.Counters {
		for _, x := range values {
			r.Push(new(r.program.Type("T").New(second*event.Second, []event.Value{event.FloatOf(x), {}})))
		}
		r.Advance(second * event.Second)
		return r.Counters()
	}
	if c := push(1, 1e300, 1, 1e-300, 1, 1, 1, 1, 1, 1); c.Held != 7 || c.Unheld != 2 {
		t.Errorf("floats far apart: %+v", c)
	}
	if c := push(60, 0.1, 0.2, 0.3, 1, 1, 1, 1, 1, 1); c.Held != 9 || c.Unheld != 2 {
		t.Errorf("usual floats, after those have left: %+v", c)
	}
}
