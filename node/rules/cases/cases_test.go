package cases_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/cases"
)

// echo has three lines.
const echo = "rules\nEVENT A(n int, s text); DERIVE PRIVATE P() PATTERN A;\nDERIVE M(a.n, a.s) PATTERN A a;\n"

func run(text string, options rules.Options) (cases.Result, error) {
	all, err := cases.Read("f", strings.NewReader(text), nil)
	if err != nil {
		return cases.Result{}, err
	}
	return all[0].Run(options)
}

func TestOnlyTheExactEventsPass(t *testing.T) {
	for body, want := range map[string]string{
		"1 A n=1\nexpect 1 M n=1":                           "[as expected 6]",
		"1 A n=1\nexpect 1 M":                               "[unexpected 0 missing 6]",
		"1 A\nexpect 2 M":                                   "[unexpected 0 missing 6]",
		"1 A site=a\nexpect 1 M":                            "[unexpected 0 missing 6]",
		"1 A\nexpect nothing":                               "[unexpected 0]",
		"1 A\n1 A\nexpect 1 M":                              "[as expected 7 unexpected 0]",
		"1 A\nexpect 1 M\nexpect 1 M":                       "[as expected 6 missing 7]",
		"1 A n=1\n1 A n=2\nexpect 1 M n=2\nexpect 1 M n=1":  "[as expected 8 out of order 7]",
		"1 A\n2 A\nexpect 1 P\nexpect 1 M\nexpect 2 M":      "[as expected 7 as expected 8 unexpected 0 as expected 9]",
		"1 A s=null\nexpect 1 M s=\"null\"":                 "[unexpected 0 missing 6]",
		"\t1\ta  N = 1.0 s=7 # so\nEXPECT: 1 m n=1 s=\"7\"": "[as expected 6]",
		`{"type": "A", "time": 1}` + "\nexpect 1 M -- so":   "[as expected 6]",
	} {
		result, err := run(echo+"case c\n"+body, rules.Options{})
		var got []any
		for _, row := range result.Rows {
			got = append(got, row.Mark, row.Line)
		}
		if err != nil || fmt.Sprint(got) != want || result.Passed() != (want == "[as expected 6]") {
			t.Errorf("%q gives %v, passed %v, and %v; want %s", body, got, result.Passed(), err, want)
		}
	}
}

func TestACaseThatMeetsALimitFails(t *testing.T) {
	const text = "rules\nDERIVE M() PATTERN SEQ(Tick, Session) WITHIN 1m;\ncase c\n1 Tick\n2 Tick\nexpect nothing"
	limits := rules.DefaultLimits
	for limits.Held = 1; limits.Held <= 2; limits.Held++ {
		if result, err := run(text, rules.Options{Limits: limits}); err != nil || result.Passed() != (limits.Held == 2) {
			t.Errorf("with room for %d events: %+v, %v", limits.Held, result, err)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"":                                "f has no cases",
		"-- later\n":                      "f has no cases",
		"DERIVE M() PATTERN Tick;":        "f:1: a file of cases starts with the rules",
		"case c\n1 Tick":                  "f:1: no rules come before",
		"rules\ncase c":                   "f:1: name a file",
		"rules a.rules\n1 Tick":           "f:2: this is outside any case",
		"\nrules\n\n# so\n DERIVE M() x;": "f:5:13: ",
		echo:                              "f:1: no case tests these rules",
		echo + "case":                     "f:4: the case needs a name",
		echo + "case c\nexpect nothing":   "f:4: the case has no events",
		echo + "case c\n1 A":              "f:4: the case does not say what it expects",
		echo + "case c\nexpects 1 M":      `f:5: a line cannot start with "expects"`,
		echo + "case c\nexpect M":         "f:5: write a time and an event",
		echo + "case c\nexpect 1 A":       "f:5: no rule derives A",
		echo + "case c\nexpect 1 M m=1":   `f:5: M has no field "m"`,
		echo + "case c\n1":                "f:5: a type must follow",
		echo + "case c\n1s A":             `f:5: "1s" is not a time`,
		echo + "case c\n1 M":              "f:5: M is derived",
		echo + "case c\n1 A s=a, n=1":     `f:5: cannot read "s=a, n=1"`,
		echo + "case c\n1 A s='a'":        "f:5: cannot read",
		echo + "case c\n1 A s=“a”":        "f:5: cannot read",
		echo + "case c\n1 A s= n=1":       "f:5: cannot read",
		echo + "case c\n1 A s=\"\\q\"":    "f:5: the text of \"s\" has a bad escape",
		echo + "case c\n1 A n=1 n=2":      `f:5: "n" is given twice`,
		echo + "case c\n1 A n=0x10":       `f:5: field "n" of A: it cannot be "0x10"`,

		echo + "case c\n2 A\n1 A\nexpect nothing":        "f:6: its time, 1, is earlier than the 2 before it",
		echo + "case c\n1 A\nexpect 1 M\nexpect nothing": "f:4: the case expects both",
		strings.Repeat("#\n", cases.MaxEvents+1):         "f:100001: the file has more than 100000 lines",
	} {
		if _, err := run(text, rules.Options{}); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%.200q: %v, want %s", text, err, want)
		}
	}
}
