package builtin_test

import (
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

func TestBuiltinsSuitEveryWindow(t *testing.T) {
	for seconds := range aggregate.MaxWindowTicks {
		specs := builtin.Specs(time.Duration(seconds+1) * time.Second)
		if _, err := aggregate.NewEngine(aggregate.Config{Site: "a", Specs: specs}); err != nil {
			t.Fatal(err)
		}
	}
}

// Nodes add up only equal specs, and history finds its answers by their hashes.
func TestHashesAreThoseThatWereReleased(t *testing.T) {
	released := slices.DeleteFunc(builtin.Unserved(time.Minute), func(s aggregate.Spec) bool { return s.Name == builtin.CongestedAreas || s.Name == builtin.Floods })
	if got := aggregate.Digest(released); got != 0x7a795d4a64e7a8de {
		t.Errorf("the digest is %#x", got)
	}
}
