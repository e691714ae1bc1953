package lang

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules/event"
)

func parse(t *testing.T, source string) *Program {
	t.Helper()
	p, err := Parse("f", []byte(source))
	if err != nil {
		t.Fatalf("%s\n%v", source, err)
	}
	checkInvariants(t, p)
	return p
}

// alternative is the first of a file's first rule.
func alternative(t *testing.T, source string) *Alternative {
	t.Helper()
	return &parse(t, source).Rules[0].Alternatives[0]
}

func same(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %v\nwant %v", what, got, want)
	}
}

// formatted writes one part of each of a rule's alternatives.
func formatted(r *Rule, part func(Alternative) []*Expr) []string {
	return each(r.Alternatives, func(alt Alternative) string { return strings.Join(each(part(alt), alt.Format), "; ") })
}

func TestSteps(t *testing.T) {
	// "!c>ab" is NOT c, after a and b.
	for pattern, want := range map[string]string{
		"SEQ(E a, E b, E c)":                               "a b>a c>ab",
		"E a AND E b AND NOT E c":                          "a b !c",
		"SEQ(NOT E a, E b, NOT E c)":                       "!a b>a !c>ab",
		"SEQ(E a, AND(E b, NOT E c), E d)":                 "a b>a !c>a d>abc",
		"AND(SEQ(E a, E b), SEQ(E c, NOT E d, E e))":       "a b>a c !d>c e>cd",
		"SEQ(E a, AND(E b, SEQ(E c, E d)))":                "a b>a c>a d>ac",
		"SEQ(E a OR SEQ(E b, NOT E c), OR(E d, E e))":      "a d>a | a e>a | b !c>b d>bc | b !c>b e>bc",
		"(E a OR E b) AND E c":                             "a c | b c",
		"E a OR E b AND E c":                               "a | b c",
		"SEQ(E a, E b AND E c) OR SEQ(E b, E a)":           "a b>a c>a | b a>b",
		"AND(E a, E b, E c, E d, E e, E f, SEQ(E g, E h))": "a b c d e f g h>g",
	} {
		rule := parse(t, "EVENT E(); DERIVE X() WITHIN 1s PATTERN "+pattern).Rules[0]
		same(t, pattern, strings.Join(each(rule.Alternatives, drawSteps), " | "), want)
	}
}

func drawSteps(alt Alternative) string {
	return strings.Join(each(alt.Steps, func(step Step) string {
		text := step.Name + ">"
		if step.Not {
			text = "!" + text
		}
		for i, before := range alt.Steps {
			if step.After&(1<<i) != 0 {
				text += before.Name
			}
		}
		return strings.TrimSuffix(text, ">")
	}), " ")
}

func TestRulesFollowWhatTheyRead(t *testing.T) {
	p := parse(t, `INITIATE CONTEXT busy PATTERN C;
		DERIVE C() PATTERN B;
		DERIVE B() PATTERN Tick;
		SWITCH CONTEXT calm PATTERN Tick CONTEXT busy, calm;
		DERIVE B() PATTERN A;
		DERIVE A() PATTERN Tick;
		DERIVE D() PATTERN Tick;
		TERMINATE CONTEXT busy PATTERN D;
		CONTEXTS calm, busy`)
	got := each(p.Rules, func(r *Rule) string { return fmt.Sprint(r.Line, " ", r.Name()) })
	same(t, "order", got, []string{"3 B", "6 A", "5 B", "2 C", "7 D", "1 INITIATE busy", "4 SWITCH calm", "8 TERMINATE busy"})
	same(t, "target", p.ContextNames(p.Rules[5].Target), []string{"busy"})
	same(t, "contexts", p.ContextNames(p.Rules[6].In), []string{"calm", "busy"})
}

func TestEachAlternativeGetsWhatItHas(t *testing.T) {
	r := parse(t, `EVENT A(n int); EVENT B(m int, n int); EVENT C(n int);
		DERIVE X(a.n, b.m + 0.5 AS m) PATTERN (A a OR B b) AND C c WITHIN 1s
		WHERE a.n = c.n AND (b.n > 1 AND c.n > 2) AND 1 < 2`).Rules[0]
	same(t, "where", formatted(r, func(alt Alternative) []*Expr { return alt.Where }),
		[]string{"a.n = c.n; c.n > 2; 1 < 2", "b.n > 1; c.n > 2; 1 < 2"})
	same(t, "outputs", formatted(r, func(alt Alternative) []*Expr { return alt.Outputs }),
		[]string{"a.n; NULL + 0.5; NULL", "NULL; b.m + 0.5; NULL"})

	shared := parse(t, "EVENT A(n int); EVENT B(m int, n int); DERIVE X(x.n) PATTERN A x OR B x").Rules[0]
	same(t, "a shared name's field", each(shared.Alternatives, func(alt Alternative) int { return alt.Outputs[0].Index }), []int{0, 1})
}

func TestAggregates(t *testing.T) {
	r := parse(t, `DERIVE X(count(s) AS n, count(*) AS all, sum(s.upload_bytes) AS bytes, mean(t.window_s) AS w)
		PATTERN Session s OR Tick t WITHIN 1m GROUP BY s.client HAVING COUNT( S ) IN (3, 4) AND count(t.lo) > 0`).Rules[0]
	same(t, "type", signature(r.Derives), "X(n int, all int, bytes int, w float, site text)")
	of := func(alt Alternative) []*Expr { return each(alt.Aggregates, func(a Aggregate) *Expr { return a.Of }) }
	same(t, "arguments", formatted(r, of), []string{"1; 1; s.upload_bytes; NULL; NULL", "NULL; 1; NULL; t.window_s; t.lo"})
	same(t, "groups", formatted(r, func(alt Alternative) []*Expr { return alt.GroupBy }), []string{"s.client", "NULL"})
	same(t, "having", r.Alternatives[0].Format(r.Alternatives[0].Having), "(count(*) = 3 OR count(*) = 4) AND count(NULL) > 0")
}

func TestPlacesAndPartitions(t *testing.T) {
	p := parse(t, `PARTITION BY client;
		EVENT Login(client text); EVENT Logout(site text, client text); EVENT Unread();
		DERIVE Own(l.site, l.client) PATTERN Login l;
		DERIVE PRIVATE Wide(o.site) PATTERN Own o ACROSS ZONE " JP/";
		DERIVE Again(w.zone, w.site) PATTERN Wide w ACROSS ZONE "jp";
		DERIVE Each() PATTERN Session ACROSS ZONE;
		DERIVE All() PATTERN Session ACROSS ZONE "/"`)
	got := each(p.Types[len(event.Builtins()):], func(t *event.Type) string { return fmt.Sprint(signature(t), " ", t.Place, t.Partition, t.Private) })
	same(t, "types", got, []string{
		"Login(client text, site text) 1 0 false", "Logout(site text, client text) 0 1 false", "Unread(site text) 0 -1 false",
		"Own(site text, client text) 0 -1 false", "Wide(site text, zone text) 1 -1 true", "Again(zone text, site text) 0 -1 false",
		"Each(zone text) 0 -1 false", "All(zone text) 0 -1 false",
	})
	same(t, "a built-in's partition", p.Type("SESSION").Partition, 1)
	same(t, "scopes", each(p.Rules, func(r *Rule) Scope { return r.Scope }), []Scope{{}, {true, "jp"}, {true, "jp"}, {true, ""}, {true, "/"}})
}

func TestWithin(t *testing.T) {
	for text, want := range map[string]event.Time{
		"1 m": 60e6, "90s": 90e6, "1m30s": 90e6, "1 M 30 S": 90e6, "1.5s": 1.5e6, ".25ms": 250, "2h": 7200e6,
	} {
		same(t, text, parse(t, "DERIVE X() PATTERN Tick AND Tick WITHIN "+text+" CONSUME").Rules[0].Within, want)
	}
}

func TestFewWordsAreReserved(t *testing.T) {
	words := slices.Concat(clauseWords, statementWords, selectionWords, functionNames, []string{"zone", "key", "name", "in", "not", "as", "null"})
	for _, w := range words {
		parse(t, strings.ReplaceAll("EVENT A(# int); PARTITION BY #; DERIVE X(a.#) PATTERN A a WHERE a.# > 0; DERIVE Y(1 AS #) PATTERN A", "#", w))
	}
	for _, w := range slices.Concat(statementWords, selectionWords, functionNames, []string{"seq", "private", "zone", "default"}) {
		parse(t, strings.ReplaceAll("CONTEXTS #; DERIVE #(1 AS n) PATTERN Tick; DERIVE X(#.n) CONTEXT # PATTERN # # WHERE #.n > 0", "#", w))
	}
}

const cleanFile = `EVENT Login(client text, ok bool);
CONTEXTS calm, busy PARTITION BY client;
INITIATE CONTEXT busy PATTERN Session s WHERE s.site = "jp/a" WITHIN 90s HAVING count(s) != 3 CONSUME;
DERIVE Odd(l.client, l.time AS at) PATTERN SEQ(Login l, NOT Session s) WHERE l.ok = TRUE WITHIN 1s SELECT LAST CONTEXT busy;
`

func TestMessyFilesMeanTheSame(t *testing.T) {
	want := parse(t, cleanFile)
	same(t, "policies", []any{want.Rules[0].Select, want.Rules[0].Consume, want.Rules[1].Select, want.Rules[1].Consume}, []any{Last, false, Each, true})
	for name, source := range map[string]string{
		"Windows":     byteOrderMark + strings.ReplaceAll(cleanFile, "\n", "\r\n") + "\r\n\r\n",
		"old Mac":     strings.ReplaceAll(cleanFile, "\n", " -- a note\r"),
		"tabs":        strings.ReplaceAll(cleanFile, " ", "\t \t"),
		"wide spaces": strings.ReplaceAll(cleanFile, " ", "\u00a0\u3000"),
		"no last ;":   strings.TrimSuffix(cleanFile, ";\n"),
		"spare ;":     strings.ReplaceAll(cleanFile, ";", ";;"),
		"typed freely": `event Login ( CLIENT Text, Ok BOOL, ); -- it's "here"; really
			partition by Client; contexts CALM, Busy;
			initiate context BUSY consume having COUNT(*) <> 3 within 1m 30s where S.Site == '/JP/a' pattern session S;
			derive Odd(L.Client as client, l.TIME as AT) reuse context busy select last pattern seq(LOGIN L, not SESSION s) where (l.ok = true) within 1000MS`,
	} {
		same(t, name, parse(t, source), want)
	}
	spaced := parse(t, "\n \n"+strings.ReplaceAll(cleanFile, "\n", "\n\n"))
	spaced.Rules[0].Line, spaced.Rules[1].Line = 4, 3
	same(t, "blank lines", spaced, want)
}
