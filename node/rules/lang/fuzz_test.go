package lang

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules/event"
)

func FuzzParse(f *testing.F) {
	f.Add(cleanFile)
	f.Add(`DERIVE X(sum(s.upload_bytes) / count(t) AS n) PATTERN Session s OR Tick t WITHIN 1m GROUP BY t.lo WHERE s.client IN "::/0"`)
	for _, s := range scripts(f) {
		f.Add(s.source)
		for line := range strings.Lines(s.source) {
			f.Add(line)
		}
	}
	f.Fuzz(func(t *testing.T, source string) {
		p, err := Parse("f", []byte(source))
		if err == nil {
			checkInvariants(t, p)
			return
		}
		m, ok := errors.AsType[*Mistake](err)
		if !ok || p != nil || m.Line < 1 || m.Column < 1 || strings.Contains(m.Message, "\n") || !strings.ContainsAny(m.Message, ";") {
			t.Fatalf("not a mistake with a place and a fix: %v", err)
		}
	})
}

type assertion func(holds bool, what string)

// checkInvariants holds a program to the comments on its types.
func checkInvariants(t *testing.T, p *Program) {
	t.Helper()
	must := func(holds bool, what string) {
		if !holds {
			t.Fatalf("broken invariant: %s", what)
		}
	}
	for id, typ := range p.Types {
		must(typ.ID == id && typ.Fields[typ.Place].Kind == event.Text, "a type has its ID and a place")
	}
	for i, r := range p.Rules {
		must(r.Index == i && (r.Derives != nil) == (r.Action == Derive) && (r.Target == 0) == (r.Action == Derive), "a rule has its index and its object")
		must(len(r.Alternatives) > 0 && len(r.Alternatives) <= MaxAlternatives, "alternatives are in their limit")
		for _, alt := range r.Alternatives {
			for _, step := range alt.Steps {
				must(!slices.ContainsFunc(p.Rules[i:], func(later *Rule) bool { return later.Derives == step.Type }), "a rule follows what it reads")
				must(p.PartitionBy == "" || (step.Type.Partition < 0) == (step.Type.Origin == event.Derived), "inputs have the partition")
			}
			checkAlternative(must, r, &alt)
		}
	}
}

func checkAlternative(must assertion, r *Rule, alt *Alternative) {
	var nots Steps
	for i, step := range alt.Steps {
		must(step.After>>i == 0, "a step is after earlier ones only")
		if step.Not {
			nots |= 1 << i
		}
	}
	must(len(alt.Steps) <= MaxSteps && nots != 1<<len(alt.Steps)-1, "a step is not a NOT")
	must(r.Within > 0 || len(alt.Steps) == 1 && !r.Aggregated, "WITHIN is there where it is needed")
	must(r.Aggregated == (len(alt.Aggregates) > 0) && len(alt.Aggregates) == len(r.Alternatives[0].Aggregates), "aggregates are alike")
	for _, x := range alt.Where {
		named := x.Steps() & nots
		must(x.Kind == event.Bool && named&(named-1) == 0, "a condition names one NOT at most")
	}
	all := slices.Concat(alt.Where, alt.GroupBy, alt.Outputs, each(alt.Aggregates, func(a Aggregate) *Expr { return a.Of }))
	if alt.Having != nil {
		all = append(all, alt.Having)
	}
	for _, x := range all {
		must(x.depth() <= MaxNesting && alt.Format(x) != "", "an expression is in its limit")
		checkKinds(must, alt, x)
	}
	if r.Derives == nil {
		return
	}
	must(len(alt.Outputs) == len(r.Derives.Fields) && alt.Format(alt.Outputs[r.Derives.Place]) == "NULL", "each field has an output")
	for i, x := range alt.Outputs {
		must(x.Kind == r.Derives.Fields[i].Kind && x.Steps()&nots == 0, "an output fits its field")
	}
}

func checkKinds(must assertion, alt *Alternative, x *Expr) {
	for _, arg := range x.Args {
		must(arg.Kind == x.Args[0].Kind && len(x.Args) <= 2, "arguments are of one kind")
		checkKinds(must, alt, arg)
	}
	switch x.Op {
	case Literal:
		must(x.Kind != event.Null && (x.Value == event.Value{} || x.Value.Kind() == x.Kind), "a literal has its kind")
	case FieldOf:
		must(x.Kind == alt.Steps[x.Step].Type.Fields[x.Index].Kind, "a field has its kind")
	case ToFloat, Remainder:
		must(x.Args[0].Kind == event.Int, "ToFloat and % take ints")
	case Divide:
		must(x.Args[0].Kind == event.Float, "/ takes floats")
	case Negate, Add, Subtract, Multiply:
		must(isNumber(x) && x.Kind == x.Args[0].Kind, "arithmetic keeps its kind")
	case Not, And, Or:
		must(x.Args[0].Kind == event.Bool, "logic takes bools")
	}
}
