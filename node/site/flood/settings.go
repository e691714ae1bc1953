package flood

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"

	"github.com/treeline-net/treeline/node/metric/floodkey"
)

// Rates are packets, bytes and SYNs a second, by floodkey.Measure.
type Rates [floodkey.Measures]float64

// DefaultLeast has the least rates of a flood, unless an operator sets others.
var DefaultLeast = Rates{floodkey.Packets: 5000, floodkey.Bytes: 100e6 / 8, floodkey.SYNs: 2000}

// or fills in the rates that are 0.
func (r Rates) or(other Rates) Rates {
	for m := range r {
		r[m] = cmp.Or(r[m], other[m])
	}
	return r
}

func (r Rates) plus(other Rates, times float64) Rates {
	for m := range r {
		r[m] += times * other[m]
	}
	return r
}

func (r Rates) times(factor float64) Rates { return Rates{}.plus(r, factor) }

// against gives the measure in which r is the greatest multiple of other, and that multiple.
func (r Rates) against(other Rates) (by floodkey.Measure, multiple float64) {
	for m := range floodkey.Measures {
		if r[m] > multiple*other[m] {
			by, multiple = m, r[m]/other[m]
		}
	}
	return by, multiple
}

// A Rule is an operator's word on the targets within a prefix.
type Rule struct {
	Prefix netip.Prefix // the zero Prefix stands for all targets
	Least  Rates        // those that are 0 come from the next shorter prefix
	Exempt bool
}

// Settings are a cluster's rules. They are never changed, and nil has the defaults.
type Settings struct {
	least Rates
	rules bart.Table[Rule]
	// exempting has the rules that decide what is exempt, with no rates, in order.
	exempting []Rule
}

// NewSettings takes rules for different prefixes.
func NewSettings(rules ...Rule) *Settings {
	s := &Settings{}
	for _, rule := range rules {
		if rule.Prefix.IsValid() {
			s.rules.Insert(rule.Prefix, rule)
		} else {
			s.least = rule.Least
		}
	}
	for prefix, rule := range s.rules.AllSorted() {
		if rule.Exempt || slices.ContainsFunc(s.exempting, func(r Rule) bool { return r.Prefix.Overlaps(prefix) }) {
			s.exempting = append(s.exempting, Rule{Prefix: prefix, Exempt: rule.Exempt})
		}
	}
	return s
}

func (s *Settings) exemptsSame(other *Settings) bool {
	return s == other || slices.Equal(cmp.Or(s, &Settings{}).exempting, cmp.Or(other, &Settings{}).exempting)
}

// Least gives the rates from which a rise at a target is a flood.
func (s *Settings) Least(target netip.Prefix) (least Rates) {
	if s == nil {
		return DefaultLeast
	}
	for _, rule := range s.rules.Supernets(target) {
		least = least.or(rule.Least)
	}
	return least.or(s.least).or(DefaultLeast)
}

// Exempts reports whether the longest prefix that has a rule for an address exempts it.
func (s *Settings) Exempts(address netip.Addr) bool {
	if s == nil || len(s.exempting) == 0 {
		return false
	}
	rule, _ := s.rules.Lookup(address)
	return rule.Exempt
}
