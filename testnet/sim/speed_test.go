package sim

import (
	"testing"

	"github.com/treeline-net/treeline/testnet/sim/scenario"
)

// BenchmarkScenario runs one policy on one built-in scenario, for a profile.
func BenchmarkScenario(b *testing.B) {
	for _, name := range scenario.Builtins() {
		s, err := scenario.Load(name)
		if err != nil {
			b.Fatal(err)
		}
		for _, policy := range PoliciesOf(s) {
			b.Run(name+"/"+policy, func(b *testing.B) {
				s.Policies = []string{policy}
				for b.Loop() {
					if _, err := (Trial{Scenario: s, Seed: 1}).Run(b.Context(), nil); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
