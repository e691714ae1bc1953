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
