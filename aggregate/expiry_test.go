package aggregate

import (
	"testing"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// At the tick at which a site turns exact, its list may still leave light keys under a floor.
func TestImpliedTotalHoldsTheKeysUnderAFloor(t *testing.T) {
	l := newLayout(Spec{
		Name: "top", Kind: Keyed, Window: 4 * time.Second, Every: time.Second, Values: []string{"amount"},
		Key: BySite, Threshold: 0.05, Tolerance: precision.Tolerance{Share: 0.01},
	})
	actual := newState(l)
	actual.coverage, actual.exact, actual.floor, actual.cells[0] = dht.Set{"a"}, true, 10, precision.Exactly(105)
	actual.keys = listOf([]KeyRange{{"heavy", precision.Exactly(100)}, {"light", precision.Exactly(5)}})
	child := newUplink(l)
	child.exact, child.tick = true, 1
	report := child.revise(l, &actual, false)

	parent := newState(l)
	new(expiry).apply(l, &parent, &report)
	if parent.cells[0] != actual.cells[0] || child.promised.cells[0] != actual.cells[0] {
		t.Errorf("the parent has a total of %v, and the child has promised %v", parent.cells[0], child.promised.cells[0])
	}
}
