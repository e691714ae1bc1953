package builtin_test

import (
	"fmt"
	"testing"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric/builtin"
)

func TestOnlyTotalsHaveRates(t *testing.T) {
	wanted := map[string]string{
		"traffic": `["bit/s" "packets/s" "sessions/s"]`, "top_dst": `["bit/s"]`, "retransmits": `["" "resent/s" "sent/s"]`,
		"rtt": `["" "" "" "" ""]`, "congested_sites": `[""]`, "congested_areas": `[""]`,
	}
	for _, spec := range builtin.Specs(builtin.DefaultWindow) {
		var rates []aggregate.Unit
		for _, v := range aggregate.NewWindow(spec, 0).Answer("a").Values {
			rates = append(rates, v.RateUnit())
		}
		if want, listed := wanted[spec.Name]; listed && fmt.Sprintf("%q", rates) != want {
			t.Errorf("%s has rates in %q, want %s", spec.Name, rates, want)
		}
	}
}
