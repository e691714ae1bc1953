package aggregate

import (
	"testing"

	"github.com/treeline-net/treeline/precision"
)

func TestNoFactorMakesAGrantUnsound(t *testing.T) {
	for _, spec := range []Spec{
		{Name: "sum", Tolerance: precision.Tolerance{Relative: 0.02}},
		{Name: "wide", Tolerance: precision.Tolerance{Relative: 0.25}},
		{Name: "ratio", Kind: Ratio, Tolerance: precision.Tolerance{Relative: 0.04}},
		{Name: "distribution", Kind: Distribution, Tolerance: precision.Tolerance{Relative: 0.04}},
		{Name: "exact", Kind: Keyed},
		{Name: "top", Kind: Keyed, Threshold: 0.001, Tolerance: precision.Tolerance{Share: 0.0001, Relative: 0.02}},
	} {
		l := newLayout(spec)
		if grant := l.scale(l.allowance(), mostFactor); !validAllowance(grant) || grant.Coarse > l.Threshold*(1+1e-9) {
			t.Errorf("%s: %+v", spec.Name, grant)
		}
	}
}

func TestKeyInFocusIsNarrowWhereNoChildListsIt(t *testing.T) {
	l := newLayout(Spec{Kind: Keyed, Values: []string{"bytes"}, Threshold: 0.1, Tolerance: precision.Tolerance{Share: 0.001}})
	up, sum := newUplink(l), newState(l)
	up.focus, sum.cells[0] = focusOf([]KeyWidth{{"elsewhere", EvenWidth}}), precision.Exactly(1_000_000)
	if r := up.revise(l, &sum, false); len(r.Keys) != 1 || r.Keys[0].Hi > 1000 || *r.Floor <= 1000 {
		t.Errorf("got %+v", r)
	}
}
