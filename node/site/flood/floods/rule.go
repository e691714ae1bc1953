package floods

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/site/flood"
)

// All stands in place of a prefix in the rule for all targets.
const All = "all"

const (
	bitsPerByte = 8
	// Under these, a site's own chance rises would be floods.
	lowestPackets, lowestBits = 100, 1e6
	highestRate               = 1e15
)

// Parse checks a rule.
func Parse(m *treelinev1.FloodRule) (rule flood.Rule, err error) {
	rule.Prefix, err = parsePrefix(m.GetPrefix())
	if err != nil {
		return rule, err
	}
	outside := func(rate *float64, lowest float64) bool {
		return rate != nil && !(lowest <= *rate && *rate <= highestRate)
	}
	rule.Exempt = m.GetExempt()
	rule.Least[floodkey.Packets], rule.Least[floodkey.SYNs] = m.GetPacketsPerS(), m.GetSynsPerS()
	rule.Least[floodkey.Bytes] = m.GetBitsPerS() / bitsPerByte
	switch hasRates := (rule.Least != flood.Rates{}); {
	case outside(m.PacketsPerS, lowestPackets) || outside(m.SynsPerS, lowestPackets) || outside(m.BitsPerS, lowestBits):
		err = errors.New("give rates from 100 packets or SYNs a second, and from 1 Mbit/s, up to 1e15")
	case rule.Exempt && hasRates:
		err = errors.New("it is exempt and has a rate; choose one")
	case rule.Exempt && !rule.Prefix.IsValid():
		err = errors.New("to find no floods at all, exempt 0.0.0.0/0 and ::/0")
	case !rule.Exempt && !hasRates:
		err = errors.New("give a rate of packets, bits or SYNs")
	}
	if err != nil {
		return rule, fmt.Errorf("%s: %w", nameOf(rule.Prefix), err)
	}
	return rule, nil
}

func parsePrefix(typed string) (netip.Prefix, error) {
	if spelling.Tidy(typed) == All {
		return netip.Prefix{}, nil
	}
	return spelling.ExactPrefix(spelling.Tidy(typed))
}

func nameOf(prefix netip.Prefix) string {
	if !prefix.IsValid() {
		return All
	}
	return floodkey.TargetText(prefix)
}

func messageOf(rule flood.Rule) *treelinev1.FloodRule {
	given := func(rate float64) *float64 {
		if rate == 0 {
			return nil
		}
		return &rate
	}
	return &treelinev1.FloodRule{
		Prefix: nameOf(rule.Prefix), Exempt: rule.Exempt, PacketsPerS: given(rule.Least[floodkey.Packets]),
		BitsPerS: given(bitsPerByte * rule.Least[floodkey.Bytes]), SynsPerS: given(rule.Least[floodkey.SYNs]),
	}
}

// SettingsOf gives the settings that a node has listed.
func SettingsOf(list *treelinev1.FloodRules) *flood.Settings {
	var rules []flood.Rule
	for _, m := range list.GetRules() {
		if rule, err := Parse(m); err == nil {
			rules = append(rules, rule)
		}
	}
	return flood.NewSettings(rules...)
}
