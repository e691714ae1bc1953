package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// signature is equal for rules that can share an operator. Names, and the order
// of the parts of WHERE, make no difference.
func signature(r *lang.Rule) string {
	var b strings.Builder
	fmt.Fprint(&b, r.Within, r.Select, r.Aggregated, r.Consume)
	if r.Consume || r.Select == lang.First {
		// Under CONSUME, what is left to match depends on all that has fired. FIRST
		// searches from the oldest event, so it cannot afford those of an older window.
		fmt.Fprint(&b, " in ", r.In)
	}
	for _, a := range r.Alternatives {
		for _, s := range a.Steps {
			fmt.Fprint(&b, " step ", s.Type.ID, s.Not, s.After)
		}
		fmt.Fprint(&b, " where ", slices.Sorted(slices.Values(spellEach(a.Where, true))), " by ", spellEach(a.GroupBy, true))
		for _, aggregate := range a.Aggregates {
			fmt.Fprint(&b, " aggregate ", aggregate.Function, spell(aggregate.Of, true))
		}
		if r.Consume && a.Having != nil {
			fmt.Fprint(&b, " having ", spell(a.Having, true))
		}
	}
	return b.String()
}

// spell is equal for equal expressions. Without steps, it is so for those that
// say the same of one event each.
func spell(x *lang.Expr, steps bool) string {
	return string(appendSpelling(nil, x, steps))
}

func appendSpelling(b []byte, x *lang.Expr, steps bool) []byte {
	b = append(b, byte(x.Op), byte(x.Kind))
	if steps {
		b = append(b, byte(x.Step))
	}
	b = x.Value.Append(event.IntOf(int64(x.Index)).Append(b))
	if x.Op == lang.InZone || x.Op == lang.InPrefix {
		b = fmt.Appendf(b, "%q %v;", x.Zone, x.Prefix)
	}
	for _, arg := range x.Args { // the op says how many there are
		b = appendSpelling(b, arg, steps)
	}
	return b
}

func spellEach(xs []*lang.Expr, steps bool) (spelt []string) {
	for _, x := range xs {
		spelt = append(spelt, spell(x, steps))
	}
	return spelt
}
