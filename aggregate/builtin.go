package aggregate

import (
	"time"

	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/precision"
)

// DefaultWindow is the window of the built-in metrics.
const DefaultWindow = time.Minute

// Builtins returns the metrics that every node computes. They are ordinary specs.
func Builtins(window time.Duration) []Spec {
	fast, slow := time.Second, 5*time.Second
	if window%slow != 0 {
		slow = fast
	}
	signs := precision.Tolerance{Relative: 0.04}
	top := func(name string, key KeyKind, every time.Duration) Spec {
		return Spec{
			Name: name, Kind: Keyed, Every: every, Values: []string{"bytes"}, Units: []Unit{Bytes}, Key: key,
			Threshold: 0.001, Tolerance: precision.Tolerance{Share: 0.0001, Relative: 0.02},
		}
	}
	specs := []Spec{
		{
			Name: "traffic", Class: "critical", Kind: Sum, Every: fast, Values: []string{"bytes", "packets", "sessions"},
			Units: []Unit{Bytes}, Tolerance: precision.Tolerance{Relative: 0.02},
		},
		{
			Name: "rtt", Kind: Distribution, Every: slow, Values: []string{"rtt"}, Tolerance: signs,
			Unit: "ms", PerUnit: float64(time.Millisecond),
			FirstEdge: uint64(10 * time.Microsecond), Trim: summary.OnePercentTrim,
		},
		{Name: "fin_no_ack", Kind: Ratio, Every: slow, Values: []string{"unanswered", "ended"}, Tolerance: signs},
		{Name: "retransmits", Kind: Ratio, Every: slow, Values: []string{"resent", "sent"}, Tolerance: signs},
		{
			Name: "congested_sites", Class: "critical", Kind: Keyed, Every: fast, Key: BySite, Gauge: true,
			Values: []string{"severity"}, Units: []Unit{Severity},
		},
		top("top_dst", ByDestination, fast),
		top("top_src", BySource, slow),
		top("top_flows", ByFlow, slow),
		top("top_ports", ByServicePort, slow),
		top("top_dst_prefix", ByDestinationPrefix, slow),
	}
	for i := range specs {
		specs[i].Window = window
	}
	return specs
}
