package sim

import (
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/precision"
	"github.com/treeline-net/treeline/testnet/sim/baseline"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
)

// A policy is either the production engine with a way to divide its budgets, or a baseline.
type policy struct {
	name     string
	budgets  precision.Policy
	baseline func(*baseline.Work) baseline.Baseline
}

// policies is all that a scenario of metrics can name. To try a precision.Policy, add a line.
var policies = []policy{
	{name: "treeline", budgets: precision.Tuned{}},
	{name: "even", budgets: precision.Even{}},
	{name: "manjhi", baseline: baseline.Manjhi},
	{name: "central", baseline: baseline.Central},
	{name: "sketch", baseline: baseline.Sketch},
	{name: "exact", baseline: baseline.Exact},
}

// PoliciesOf names those that can run a scenario.
func PoliciesOf(s *scenario.Scenario) (names []string) {
	if s.HasRules() {
		for _, p := range placement.Policies {
			names = append(names, p.Name())
		}
		return names
	}
	for _, p := range policies {
		if p.baseline == nil || !s.HasPackets() { // a baseline has no model of feeds
			names = append(names, p.name)
		}
	}
	return names
}

// Policies names the policies for metrics, in the order in which to show them.
func Policies() []string {
	var names []string
	for _, p := range policies {
		names = append(names, p.name)
	}
	return names
}
