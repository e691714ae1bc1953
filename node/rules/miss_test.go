package rules_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/rulestest"
)

func TestNoNotFiresOverAMissedStretch(t *testing.T) {
	// The file's first rule misses events through second 20. Of the last two matches,
	// the first looks at what that may have cost, and the second only just does not.
	for name, c := range map[string]struct{ source, events, want string }{
		"trailing": {unanswered, "A1@19.999999 A2@20", "D2@30"},
		"leading":  {"DERIVE D(a.k) PATTERN SEQ(NOT B, A a) WITHIN 10s;", "A1@30 A2@30.000001", "D2@30.000001"},
		"between":  {"DERIVE D(a.k) PATTERN SEQ(A a, NOT B, C) WITHIN 10s;", "A1@19.999999 A2@20 C@21", "D2@21"},
		"in AND":   {"DERIVE D(a.k) PATTERN AND(A a, NOT B) WITHIN 10s;", "A1@30 A2@30.000001", "D2@40.000001"},
		"of what another rule derives": {
			"DERIVE E(b.k) PATTERN SEQ(B b, C) WITHIN 5s; DERIVE F(e.k) PATTERN E e; DERIVE D(a.k) PATTERN SEQ(A a, NOT F) WITHIN 10s;",
			"A1@24.999999 A2@25", "D2@35",
		},
		"of what a missed context would have derived": {
			`INITIATE CONTEXT busy PATTERN C; CONTEXTS calm, busy;
			DERIVE E(b.k) PATTERN B b CONTEXT busy; DERIVE D(a.k) PATTERN SEQ(A a, NOT E) WITHIN 10s;`,
			"A1@19.999999 A2@20", "D2@30",
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, rules.Limits{}, c.source)
			first := 0
			if strings.HasPrefix(c.source, "INITIATE") {
				first = len(r.program.Rules) - 1 // rules that change contexts are put last
			}
			r.Miss(first, 20*event.Second)
			r.push(c.events)
			r.expect(100, c.want)
			if got := r.Counters().Withheld; got != 1 {
				t.Errorf("it withheld %d, want 1", got)
			}
		})
	}
}

func TestOnlyARuleThatWasAwakeDoubtsWhatItMissed(t *testing.T) {
	for events, want := range map[string]bool{"": false, "C@19": true, "C@20": false, "C@19 B@25": false, "C@19 B@30.5": true} {
		r := newRig(t, rules.Limits{}, `CONTEXTS calm, busy; INITIATE CONTEXT busy PATTERN C; TERMINATE CONTEXT busy PATTERN B;
			DERIVE D(a.k) PATTERN SEQ(A, A a) WITHIN 1m CONTEXT busy;`)
		r.Miss(0, 20*event.Second)
		r.push(events)
		r.Advance(31 * event.Second)
		if _, unsure := r.Missed(30 * event.Second); unsure != want {
			t.Errorf("after %q, unsure is %v", events, unsure)
		}
	}
}

func TestAMissLeavesOtherRulesAlone(t *testing.T) {
	r := newRig(t, rules.Limits{}, unanswered+strings.Replace(unanswered, "D(", "E(", 1)+"DERIVE F(a.k) PATTERN A a;")
	r.Miss(0, 20*event.Second)
	r.Miss(2, 20*event.Second)
	r.push("A1@1")
	r.expect(100, "F1@1 E1@11")
}

// forgets reports whether the effect of a missed event on a rule must pass. A context,
// or what CONSUME has left, can differ for ever.
func forgets(program *lang.Program, r *lang.Rule) bool {
	return r.In == 0 && !r.Consume && !slices.ContainsFunc(program.Rules, func(source *lang.Rule) bool {
		return rules.Reads(r, source.Derives) && !forgets(program, source)
	})
}

// onlyLoses reports whether missing events can lead a rule to a wrong match by a NOT
// alone. A count, or a selection, may also just come out otherwise.
func onlyLoses(program *lang.Program, r *lang.Rule) bool {
	for _, alternative := range r.Alternatives {
		for _, step := range alternative.Steps {
			for _, source := range program.Rules {
				if !step.Not && step.Type == source.Derives && !onlyLoses(program, source) {
					return false
				}
			}
		}
	}
	return forgets(program, r) && !r.Aggregated && r.Select == lang.Each
}

// invented returns an event that such a rule derived and the twin did not, if there is any.
func invented(c rulestest.Case, got, want []event.Event) string {
	left := map[string]int{}
	for _, line := range rulestest.Lines(want) {
		left[line]++
	}
	for i, line := range rulestest.Lines(got) {
		if left[line]--; left[line] < 0 && onlyLoses(c.Program, c.Program.Rules[got[i].Rule]) {
			return line
		}
	}
	return ""
}

func TestTinyLimitsLetNoWrongNotFire(t *testing.T) {
	var sum rules.Counters
	for seed := range *seeds / 3 {
		c := randomCase(seed)
		want := runTwin(c.Program, c.Events, c.End).derived
		for _, limits := range []rules.Limits{{Held: 8}, {HeldByOne: 2}, {Waiting: 1}, {Comparisons: 2}, {Derived: 2}, {Partitions: 1}} {
			got, counters := run(t, c, rules.Options{Limits: limits})
			if line := invented(c, got, want); line != "" {
				t.Fatalf("seed %d, %+v: it derived\n\t%s\n%v", seed, limits, line, c)
			}
			if d := difference(got, want); d != "" && counters.Losses() == 0 {
				t.Fatalf("seed %d, %+v: it counted no loss, but %s\n%v", seed, limits, d, c)
			}
			sum.Add(counters)
		}
	}
	if min(sum.Unheld, sum.CutShort, sum.Dropped, sum.Unswitched, sum.Withheld) == 0 {
		t.Errorf("some limit was never met: %+v", sum)
	}
}

func TestABrakeLetsNoWrongNotFire(t *testing.T) {
	var sum rules.Counters
	for seed := range *seeds / 3 {
		c := rulestest.New(seed, rulestest.Options{})
		var got []event.Event
		e, brake := engineFor(c.Program, rules.Limits{}, func(ev *event.Event) { got = append(got, *ev) }), &rules.Brake{Overdue: func() bool { return true }}
		e.SetBrake(brake)
		for i, ev := range c.Events {
			if i%16 == 0 { // so that it comes on at all sorts of places
				brake.Release()
				brake.Allows(rules.BrakeInterval - 1 - (i+int(seed))*37%2000)
			}
			e.Push(&ev)
		}
		e.Advance(c.End)
		want := runTwin(c.Program, c.Events, c.End).derived
		if line := invented(c, got, want); line != "" {
			t.Fatalf("seed %d: it derived\n\t%s\n%v", seed, line, c)
		}
		if d := difference(got, want); d != "" && e.Counters().Losses() == 0 {
			t.Fatalf("seed %d: it counted no loss, but %s\n%v", seed, d, c)
		}
		sum.Add(e.Counters())
	}
	if min(sum.CutShort, sum.Withheld, sum.Derived) == 0 {
		t.Errorf("the brake was never on, or always: %+v", sum)
	}
}

func TestAGapLetsNoWrongNotFireAndThenHeals(t *testing.T) {
	const from, through = 3 * event.Second, 5 * event.Second
	var withheld, healed int
	for seed := range *seeds / 3 {
		c := rulestest.New(seed, rulestest.Options{})
		var got []event.Event
		e := engineFor(c.Program, rules.Limits{}, func(ev *event.Event) { got = append(got, *ev) })
		for _, ev := range c.Events {
			if ev.Time < from || ev.Time > through {
				e.Push(&ev)
				continue
			}
			e.Advance(from - 1)
			for _, r := range c.Program.Rules {
				if rules.Reads(r, ev.Type) {
					e.Miss(r.Index, through)
				}
			}
		}
		e.Advance(c.End)
		want := runTwin(c.Program, c.Events, c.End).derived
		if line := invented(c, got, want); line != "" {
			t.Fatalf("seed %d: it derived\n\t%s\n%v", seed, line, c)
		}
		inDoubt := func(ev event.Event) bool {
			_, unsure := e.Missed(ev.Time - 1)
			return unsure || !forgets(c.Program, c.Program.Rules[ev.Rule])
		}
		got, want = slices.DeleteFunc(got, inDoubt), slices.DeleteFunc(want, inDoubt)
		if d := difference(got, want); d != "" {
			t.Fatalf("seed %d: once it is sure again, %s\n%v", seed, d, c)
		}
		withheld, healed = withheld+int(e.Counters().Withheld), healed+len(got)
	}
	if withheld == 0 || healed == 0 {
		t.Errorf("%d matches were withheld, and %d came after the doubt", withheld, healed)
	}
}
