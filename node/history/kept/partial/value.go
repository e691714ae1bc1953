package partial

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/treeline-net/treeline/node/config/spelling"
)

// A Kind says how a value comes from what is counted.
type Kind uint8

// The kinds of value.
const (
	Sum Kind = iota
	Ratio
	Percentile // of handshake RTTs
	DistinctKeys
)

// A Value is what a question asks for.
type Value struct {
	Name    string // in its usual spelling, which ParseValue takes
	Kind    Kind
	Counts  []string // of a Sum, or the part and the whole of a Ratio
	Percent float64  // of a Percentile
	Of      string   // the key of DistinctKeys; several are joined by commas
}

// Sums are the values that are simply added up.
var Sums = []string{"bytes", "packets", "flows", "sessions", "ended", "unanswered", "sent", "resent"}

var ratios = map[string][]string{"fin_no_ack": {"unanswered", "ended"}, "retransmits": {"resent", "sent"}}

// ParseValue reads a value's name, in any letter case: one of Sums, fin_no_ack, retransmits,
// rtt for the median, rtt_p95 and the like, or distinct:KEY. It does not check that key.
func ParseValue(text string) (Value, error) {
	name := strings.ReplaceAll(spelling.Tidy(text), " ", "")
	if key, ok := strings.CutPrefix(name, "distinct"); ok {
		key = strings.Trim(key, ":_()")
		if key == "" {
			return Value{}, fmt.Errorf("%.40q does not say of what; write it like distinct:src", text)
		}
		return Value{Name: "distinct:" + key, Kind: DistinctKeys, Of: key}, nil
	}
	name = strings.ReplaceAll(name, "-", "_")
	if digits, ok := strings.CutPrefix(name, "rtt_p"); ok {
		percent, err := strconv.ParseFloat(digits, 64)
		valid := err == nil && 0 < percent && percent <= 100
		if !valid {
			return Value{}, fmt.Errorf("%.40q is no percentile; give one over 0 and up to 100, like rtt_p95", text)
		}
		return Value{Name: name, Kind: Percentile, Percent: percent}, nil
	}
	for ratio, counts := range ratios {
		if name == ratio || name == strings.Join(counts, "/") {
			return Value{Name: ratio, Kind: Ratio, Counts: counts}, nil
		}
	}
	switch {
	case name == "rtt":
		return Value{Name: name, Kind: Percentile, Percent: 50}, nil
	case slices.Contains(Sums, name):
		return Value{Name: name, Counts: []string{name}}, nil
	}
	return Value{}, fmt.Errorf("unknown value %.40q; give one of %s, fin_no_ack, retransmits, rtt, "+
		"a percentile like rtt_p95, or a count like distinct:src", text, strings.Join(Sums, ", "))
}
