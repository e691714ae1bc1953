package rules_test

import (
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
)

func TestASitesLossHoldsBackItsZonesNot(t *testing.T) {
	program := parseABC(t, `DERIVE PRIVATE E(b.k) PATTERN B b;
		DERIVE D(a.k) PATTERN SEQ(A a, NOT E e) WHERE a.k = e.k WITHIN 10s ACROSS ZONE;
		DERIVE PRIVATE F(b.k) PATTERN B b;`)
	var derived []string
	runner := rules.NewRunner(program, rules.Options{Limits: rules.Limits{Derived: 2}}, func(ev *event.Event) {
		if !ev.Type.Private {
			derived = append(derived, brief(ev))
		}
	})
	for _, input := range []string{"A1@1 jp/a", "A2@1 us/a", "B9@2 jp/b", "B1@2 jp/b", "A3@3 jp/a"} {
		word, site, _ := strings.Cut(input, " ")
		ev := unbrief(t, program, word)
		ev.Fields[ev.Type.Place] = event.TextOf(site)
		if err := runner.Push(ev); err != nil {
			t.Fatal(err)
		}
	}
	runner.Advance(100 * event.Second)
	if got, want := strings.Join(derived, " "), "D2@11 D3@13"; got != want {
		t.Errorf("it derived %q, want %q", got, want)
	}
}

func TestARunnerRefusesWhatItCannotPlace(t *testing.T) {
	for source, want := range map[string]string{
		`DERIVE D(a.k) PATTERN A a;`:                  "sort the events",
		`DERIVE D(a.k) PATTERN A a ACROSS ZONE "jp";`: `needs a "site"`,
	} {
		program := parseABC(t, source)
		runner := rules.NewRunner(program, rules.Options{}, func(*event.Event) {})
		err := runner.Push(unbrief(t, program, "A1@2"))
		if err == nil {
			err = runner.Push(unbrief(t, program, "A1@1"))
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: the error is %v, want %q in it", source, err, want)
		}
	}
}

func TestARunnerDoesNotGatherADenseSecond(t *testing.T) {
	const n = 100_000
	program, emitted := parseABC(t, "DERIVE D(a.k) PATTERN A a;"), 0
	runner := rules.NewRunner(program, rules.Options{}, func(*event.Event) { emitted++ })
	for ev := unbrief(t, program, "A1@1"); ev.Time < event.Second+n; ev.Time++ {
		if err := runner.Push(ev); err != nil {
			t.Fatal(err)
		}
	}
	if emitted < n/2 {
		t.Errorf("it has emitted %d of %d", emitted, n)
	}
}
