package rules_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/rulestest"
)

func explainAll(program *lang.Program, options rules.Options) []rules.OperatorView {
	return rules.Compile(program, func(*lang.Rule) bool { return true }, options).Explain()
}

func TestExplainShowsThePlanThatRuns(t *testing.T) {
	program, err := lang.Parse("x", []byte(`CONTEXTS a, b, c;
		SWITCH CONTEXT b PATTERN Tick CONTEXT a;
		DERIVE N(t.lo) PATTERN Tick t CONTEXT b;`))
	if err != nil {
		t.Fatal(err)
	}
	for options, want := range map[rules.Options]string{
		{}:                 "[[a b] 2]",
		{NoSharing: true}:  "[[b] 1 [a] 1]",
		{NoPushDown: true}: "[[] 2]",
	} {
		var got []any
		for _, op := range explainAll(program, options) {
			got = append(got, op.Window, len(op.Rules))
		}
		if fmt.Sprint(got) != want {
			t.Errorf("with %+v, the windows and their numbers of rules are %v, want %s", options, got, want)
		}
	}
}

func TestExplainedPatternsMeanTheSame(t *testing.T) {
	order := func(a lang.Alternative) (steps []string) {
		for _, s := range a.Steps {
			steps = append(steps, fmt.Sprint(s.Type.Name, s.Not, s.After))
		}
		return steps
	}
	for seed := range *seeds / 5 {
		c := rulestest.New(seed, rulestest.Options{Events: 1})
		for i, op := range explainAll(c.Program, rules.Options{NoSharing: true}) {
			for k, branch := range op.Branches {
				// A lone event could have no WITHIN, so each pattern gets one more.
				source := c.Source + "\nDERIVE Again() PATTERN AND(" + branch.Pattern + ", A) WITHIN 1s;"
				again, err := lang.Parse("again", []byte(source))
				if err != nil {
					t.Fatalf("%v\n%s", err, source)
				}
				added := again.Rules[slices.IndexFunc(again.Rules, func(r *lang.Rule) bool { return r.Name() == "Again" })]
				if got, want := order(added.Alternatives[0]), order(c.Program.Rules[i].Alternatives[k]); !slices.Equal(got[:len(got)-1], want) {
					t.Fatalf("%s is %v, want %v\n%s", branch.Pattern, got, want, c.Source)
				}
			}
		}
	}
}
