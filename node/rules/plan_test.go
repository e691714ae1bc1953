package rules_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/rulestest"
)

var seeds = flag.Uint64("seeds", 120, "how many random files of rules are held to the twin")

var everyPlan = []rules.Options{{}, {NoPushDown: true}, {NoSharing: true}, {NoPushDown: true, NoSharing: true}}

func randomCase(seed uint64) rulestest.Case {
	options := rulestest.Options{Across: seed%4 >= 2, Private: true, Start: event.Time(seed%3) * 900_000_000 * event.Second}
	if seed%8 >= 3 {
		options.Sites = []string{"jp/kanto/a", "jp/kanto/b", "jp/c", "jpn"}[:2+seed%5/2]
	}
	return rulestest.New(seed, options)
}

func run(t *testing.T, c rulestest.Case, options rules.Options) (derived []event.Event, _ rules.Counters) {
	t.Helper()
	runner := rules.NewRunner(c.Program, options, func(ev *event.Event) { derived = append(derived, *ev) })
	for _, ev := range c.Events {
		if err := runner.Push(&ev); err != nil {
			t.Fatal(err)
		}
	}
	runner.Advance(c.End)
	return derived, runner.Counters()
}

// difference shows where two lists of events part, or is empty.
func difference(gotEvents, wantEvents []event.Event) string {
	got, want := append(rulestest.Lines(gotEvents), "no more"), append(rulestest.Lines(wantEvents), "no more")
	for i := range got {
		if got[i] != want[i] {
			return fmt.Sprintf("derived event %d is\n\t%s\nwant\n\t%s", i, got[i], want[i])
		}
	}
	return ""
}

func holdToTwin(t *testing.T, seed uint64, c rulestest.Case) *twin {
	t.Helper()
	twin := runTwin(c.Program, c.Events, c.End)
	for _, options := range everyPlan {
		got, counters := run(t, c, options)
		if d := difference(got, twin.derived); d != "" {
			t.Fatalf("seed %d, %+v: %s\n%v", seed, options, d, c)
		}
		if counters.Losses()+counters.Withheld+counters.Late > 0 || counters.Waiting > 0 {
			t.Fatalf("seed %d, %+v: %+v", seed, options, counters)
		}
	}
	return twin
}

// A plan could easily get these wrong, and random files seldom have them.
const rareShapes = `
	EVENT A(id int, k int, v int, x float, t text, p int);
	EVENT B(id int, k int, v int, x float, t text, p int);
	EVENT C(id int, k int, v int, x float, t text, p int);
	-- Alike but for when they empty their windows.
	DERIVE Two(count(*) AS n) PATTERN A WITHIN 3s HAVING count(*) = 2 CONSUME;
	DERIVE Three(count(*) AS n) PATTERN A WITHIN 3s HAVING count(*) = 3 CONSUME;
	-- That both equal an event under NOT does not make a and c equal.
	DERIVE Apart(a.id, c.id AS last) PATTERN SEQ(A a, NOT B b, C c) WHERE a.k = b.k AND b.k = c.k WITHIN 2s;
	-- One type in every part, each with an index of its own.
	DERIVE Own(a.id, b.id AS last) PATTERN AND(A a, A b, NOT A n) WHERE a.k = b.v AND n.t = a.t WITHIN 1s CONSUME;
	DERIVE Nots(b.id) PATTERN SEQ(NOT A m, B b, NOT C n, NOT A o) WHERE m.k = b.k AND n.k = b.k AND o.t = b.t WITHIN 500ms;
	DERIVE Long(a.id, e.id AS last) PATTERN SEQ(AND(A a, B b), NOT C n, AND(SEQ(B c, C d), A e))
		WHERE a.k = c.k AND c.k = e.k AND n.t = d.t WITHIN 2s SELECT FIRST CONSUME;`

func TestEveryPlanDerivesRareShapesAsTheTwinDoes(t *testing.T) {
	program, err := lang.Parse("rare.rules", []byte(rareShapes))
	if err != nil {
		t.Fatal(err)
	}
	fired := map[int]bool{}
	for seed := range max(*seeds/20, 6) {
		c := rulestest.New(seed, rulestest.Options{})
		c.Source, c.Program = rareShapes, program
		for i, ev := range c.Events {
			c.Events[i] = program.Type(ev.Type.Name).New(ev.Time, ev.Fields)
		}
		for _, ev := range holdToTwin(t, seed, c).derived {
			fired[ev.Rule] = true
		}
	}
	if len(fired) < len(program.Rules) {
		t.Errorf("only these rules fired: %v", fired)
	}
}

func TestEveryPlanDerivesWhatTheTwinDoes(t *testing.T) {
	seen := map[string]uint64{} // in how many cases
	for seed := range *seeds {
		for feature := range holdToTwin(t, seed, randomCase(seed)).seen {
			seen[feature]++
		}
	}
	for _, feature := range features {
		t.Logf("%5d %s", seen[feature], feature)
		if seen[feature] < *seeds/50 {
			t.Errorf("only %d of %d cases have this: %s", seen[feature], *seeds, feature)
		}
	}
}

// features must each have an effect in some cases, or the twin agrees about nothing.
var features = strings.Split(`a leading NOT blocks
a leading NOT stands
a NOT between blocks
a NOT between stands
a trailing NOT blocks
a trailing NOT stands
a NOT in AND blocks
a NOT in AND stands
a waiting match fires
a waiting match is undone
a window closes on a waiting match
SEQ and AND nest
a later alternative
an equality of two events
a match within one instant
a match just as long as WITHIN
a derived event matches
EACH
FIRST
LAST
CONSUME
an aggregate
an aggregate in groups
an aggregate that consumes
INITIATE
TERMINATE
SWITCH
contexts overlap
a rule like another but for its contexts
a partition
an absent partition
an absent output
across a named zone
across each zone
a match of two sites`, "\n")

func (m match) kindOfNot(step int) string {
	switch before, after := m.neighbours(step); {
	case before && after:
		return "a NOT between"
	case before:
		return "a trailing NOT"
	case after:
		return "a leading NOT"
	}
	return "a NOT in AND"
}

func (t *twin) noteFired(m match) {
	var ordered, unordered bool
	for i, a := range m.bound {
		if a == nil {
			t.note(m.kindOfNot(i)+" stands", true)
			continue
		}
		t.note("a derived event matches", a.Type.Origin == event.Derived)
		for j, b := range m.bound[:i] {
			if b != nil {
				ordered, unordered = ordered || m.follows(i, j), unordered || !m.follows(i, j)
				t.note("a match within one instant", a.Time == b.Time)
				t.note("a match just as long as WITHIN", a.Time == b.Time+m.Within)
				t.note("a match of two sites", a.Place() != b.Place())
			}
		}
	}
	t.note("SEQ and AND nest", ordered && unordered)
	t.note("a later alternative", m.alternative != &m.Alternatives[0])
	t.note("an equality of two events", slices.ContainsFunc(m.alternative.Where, func(x *lang.Expr) bool {
		return x.Op == lang.Equal && x.Steps()&(x.Steps()-1) != 0
	}))
	t.note("an aggregate", m.Aggregated)
	t.note("an aggregate in groups", m.alternative.GroupBy != nil)
	t.note("an aggregate that consumes", m.Aggregated && m.Consume)
	t.note("a rule like another but for its contexts", m.Within > 0 && slices.ContainsFunc(t.program.Rules, func(r *lang.Rule) bool {
		return r.In != m.In && r.Scope == m.Scope && r.Within == m.Within && slices.Equal(r.Alternatives[0].Steps, m.Alternatives[0].Steps)
	}))
	t.note("a partition", m.partition != absent)
	t.note("an absent partition", m.partition == absent && t.program.PartitionBy != "")
	t.note("an absent output", m.Derives != nil && slices.Contains(m.values(m.alternative.Outputs[:m.Derives.Place]), absent))
	t.note("across a named zone", m.Scope.Zone != "")
	t.note("across each zone", m.Scope.Across && m.Scope.Zone == "")
}
