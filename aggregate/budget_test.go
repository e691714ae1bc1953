package aggregate

import (
	"testing"
	"time"

	"github.com/treeline-net/treeline/precision"
)

func TestNoFactorMakesAGrantUnsound(t *testing.T) {
	for _, spec := range append(Builtins(time.Minute), Spec{Tolerance: precision.Tolerance{Relative: 0.25}}) {
		l := newLayout(spec)
		if grant := l.scale(l.allowance(), mostFactor); !validAllowance(grant) || grant.Coarse > l.Threshold*(1+1e-9) {
			t.Errorf("%s: %+v", spec.Name, grant)
		}
	}
}

func TestKeyInFocusIsNarrowWhereNoChildListsIt(t *testing.T) {
	l := newLayout(Spec{Kind: Keyed, Values: []string{"bytes"}, Threshold: 0.1, Tolerance: precision.Tolerance{Share: 0.001}})
	up, sum := newUplink(l), newState(l)
	up.focus, sum.cells[0] = setOf([]string{"elsewhere"}), precision.Exactly(1_000_000)
	if r := up.revise(l, &sum); len(r.Keys) != 1 || r.Keys[0].Hi > 1000 || *r.Floor <= 1000 {
		t.Errorf("got %+v", r)
	}
}
