package rules_test

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/rulestest"
)

// A rig is an engine for some rules on the types A, B and C, which have one field, k.
type rig struct {
	*rules.Engine
	t       *testing.T
	program *lang.Program
	derived []string
}

func parseABC(t *testing.T, source string) *lang.Program {
	t.Helper()
	program, err := lang.Parse("test.rules", []byte("EVENT A(k int); EVENT B(k int); EVENT C(k int);"+source))
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func engineFor(program *lang.Program, limits rules.Limits, emit func(*event.Event)) *rules.Engine {
	return rules.NewEngine(rules.Compile(program, func(*lang.Rule) bool { return true }, rules.Options{Limits: limits}), "", emit)
}

func newRig(t *testing.T, limits rules.Limits, source string) *rig {
	t.Helper()
	r := &rig{t: t, program: parseABC(t, source)}
	r.Engine = engineFor(r.program, limits, func(ev *event.Event) { r.derived = append(r.derived, brief(ev)) })
	return r
}

// brief writes an event as its type, its first field and its second: A7@1.5.
func brief(ev *event.Event) string {
	return fmt.Sprintf("%s%v@%v", ev.Type.Name, ev.Fields[0], ev.Time.Seconds())
}

// unbrief undoes brief. With no number, k is absent.
func unbrief(t *testing.T, program *lang.Program, word string) *event.Event {
	t.Helper()
	number, at, _ := strings.Cut(word[1:], "@")
	second, err := strconv.ParseFloat(at, 64)
	if err != nil {
		t.Fatal(err)
	}
	ev := program.Type(word[:1]).New(event.Time(math.Round(second*1e6)), make([]event.Value, 2))
	if k, err := strconv.ParseInt(number, 10, 64); err == nil {
		ev = ev.Type.New(ev.Time, []event.Value{event.IntOf(k), {}})
	}
	return &ev
}

func (r *rig) push(events string) {
	r.t.Helper()
	for word := range strings.FieldsSeq(events) {
		r.Push(unbrief(r.t, r.program, word))
	}
}

// expect advances to a second, and compares what was derived since the last call.
func (r *rig) expect(second event.Time, want string) {
	r.t.Helper()
	r.Advance(second * event.Second)
	if got := strings.Join(r.derived, " "); got != want {
		r.t.Errorf("by second %d it derived %q, want %q", second, got, want)
	}
	r.derived = nil
}

func (r *rig) expectCounters(want rules.Counters) {
	r.t.Helper()
	if got := r.Counters(); got != want {
		r.t.Errorf("the counters are\n%+v, want\n%+v", got, want)
	}
}

const unanswered = "DERIVE D(a.k) PATTERN SEQ(A a, NOT B b) WHERE a.k = b.k WITHIN 10s;"

func TestALateEventIsDroppedCountedAndMissed(t *testing.T) {
	r := newRig(t, rules.Limits{}, unanswered)
	r.push("A1@1 A2@5")
	for _, word := range []string{"B1@4", "C1@4.999999"} {
		if r.Push(unbrief(t, r.program, word)) {
			t.Errorf("it took %s", word)
		}
	}
	r.expect(15, "D2@15")
	r.push("A3@15 A4@15.000001") // the instant that Advance named has closed
	r.expect(30, "D4@25.000001")
	r.expectCounters(rules.Counters{Events: 3, Derived: 2, Late: 3, Withheld: 1})
}

func TestWantsAndHoldingFollowTheContexts(t *testing.T) {
	const source = `; INITIATE CONTEXT busy PATTERN A; TERMINATE CONTEXT busy PATTERN A CONTEXT busy;
		DERIVE D(b.k) PATTERN B b CONTEXT busy; DERIVE E(c.k) PATTERN C c CONTEXT calm;`
	const calm, busy = lang.Default, lang.Default << 1
	type step struct {
		push, wants string
		holding     lang.Contexts
	}
	for contexts, steps := range map[string][]step{
		"CONTEXTS calm, busy":                {{"", "AC", calm}, {"A1@1", "AB", busy}, {"A2@2", "AC", calm}},
		"CONTEXTS calm, busy PARTITION BY k": {{"", "AC", calm}, {"A1@1 A@1", "ABC", busy}, {"A1@2", "ABC", busy}, {"A@3", "AC", calm}},
	} {
		r := newRig(t, rules.Limits{}, contexts+source)
		for second, s := range steps {
			r.push(s.push)
			r.Advance(event.Time(second) * event.Second)
			wants := ""
			for _, typ := range r.program.Types {
				if r.Wants(typ.ID) {
					wants += typ.Name
				}
			}
			if wants != s.wants || r.Holding() != s.holding {
				t.Errorf("%s: after %q it wants %s and holds %b, want %s and %b", contexts, s.push, wants, r.Holding(), s.wants, s.holding)
			}
		}
	}
}

func TestUnwantedEventsChangeNothing(t *testing.T) {
	skipped := 0
	for seed := range *seeds / 3 {
		c := rulestest.New(seed, rulestest.Options{})
		var got []event.Event
		e := engineFor(c.Program, rules.Limits{}, func(ev *event.Event) { got = append(got, *ev) })
		for _, ev := range c.Events {
			if e.Advance(ev.Time - 1); e.Wants(ev.Type.ID) {
				e.Push(&ev)
			} else {
				skipped++
			}
		}
		e.Advance(c.End)
		want, _ := run(t, c, rules.Options{})
		if d := difference(got, want); d != "" {
			t.Fatalf("seed %d: %s\n%v", seed, d, c)
		}
	}
	if skipped == 0 {
		t.Error("it wanted every event")
	}
}

func TestAPartitionIsForgottenOnlyWhenNoRuleCanTell(t *testing.T) {
	r := newRig(t, rules.Limits{}, `CONTEXTS calm, busy PARTITION BY k;
		INITIATE CONTEXT busy PATTERN C CONTEXT calm; TERMINATE CONTEXT busy PATTERN C CONTEXT busy;
		DERIVE D(a.k) PATTERN SEQ(A a, B b) WITHIN 10s CONTEXT calm;`)
	r.push("A1@1 A2@1 C1@1 C1@1.1 B1@11 B2@11")
	r.expect(11, "D2@11")
	r.expectCounters(rules.Counters{Events: 6, Derived: 1, Held: 2, Partitions: 1})
	r.expect(12, "")
	r.expectCounters(rules.Counters{Events: 6, Derived: 1})
}
