package query

import (
	"slices"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

func TestKeysFromSitesGoOnlyToSitesOnTheSameSpec(t *testing.T) {
	b := &breakdown{targets: dht.Set{"jp/a", "jp/masked"}, readings: []aggregate.Report{{Edge: aggregate.Edge{Child: "jp/a"}}}}
	if !slices.Equal(b.readers(), dht.Set{"jp/a"}) {
		t.Error("only a site that has given a reading may be told the keys of others")
	}
}

func TestOnlyTheBudgetIsWorthAnotherRound(t *testing.T) {
	a := &aggregate.Answer{Top: []aggregate.KeyRange{{Key: "k", Range: precision.Range{Lo: 1, Hi: 9}}}}
	for cause, want := range map[aggregate.Cause]bool{aggregate.ByBudget: false, aggregate.BySampling: true} {
		a.Causes = []aggregate.Cause{cause}
		if exactKeys(a) != want {
			t.Errorf("keys that are wide by %s are done with: %v", cause, !want)
		}
	}
}
