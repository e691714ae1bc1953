// Package builtin defines the metrics that every node computes. They are ordinary
// specs, so the simulator and the offline tools use them without a node.
package builtin

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/aggregate/summary"
	"github.com/treeline-net/treeline/node/metric/floodkey"
	"github.com/treeline-net/treeline/node/metric/flowkey"
	"github.com/treeline-net/treeline/precision"
)

// DefaultWindow is the window of the built-in metrics.
const DefaultWindow = time.Minute

// Traffic names the metric of all bytes, packets and sessions. Those that are mostly silent share its hosts.
const Traffic = "traffic"

// Direction names the metric of the bytes that run in and out. It is dormant while no site serves anything.
const Direction = "direction"

// These metrics list the sites, and the areas, that are in warning or congested.
const (
	CongestedSites = "congested_sites"
	CongestedAreas = "congested_areas"
)

// Floods names the metric of the targets whose unanswered traffic has risen. Package flood reads its answers.
const Floods = "floods"

// Rise is the value of Floods.
const Rise = "rise"

// Specs returns the built-in metrics for a window.
func Specs(window time.Duration) []aggregate.Spec {
	fast, slow := time.Second, 5*time.Second
	if window%slow != 0 {
		slow = fast
	}
	signs := precision.Tolerance{Relative: 0.04}
	ratio := func(name, part, whole string) aggregate.Spec {
		return aggregate.Spec{
			Name: name, Kind: aggregate.Ratio, Every: slow, Values: []string{part, whole}, Tolerance: signs,
		}
	}
	top := func(name string, key flowkey.Kind, every time.Duration) aggregate.Spec {
		return aggregate.Spec{
			Name: name, Kind: aggregate.Keyed, Every: every, Key: key,
			Values: []string{"bytes"}, Units: []aggregate.Unit{aggregate.Bytes},
			Threshold: 0.001, Tolerance: precision.Tolerance{Share: 0.0001, Relative: 0.02},
		}
	}
	states := func(name string, key aggregate.TextKind) aggregate.Spec {
		return aggregate.Spec{
			Name: name, Kind: aggregate.Keyed, Every: fast, Key: key, Gauge: true, HostedWith: Traffic,
			Values: []string{"severity"}, Units: []aggregate.Unit{aggregate.Severity},
		}
	}
	specs := []aggregate.Spec{
		{
			Name: Traffic, Kind: aggregate.Sum, Every: fast, Values: []string{"bytes", "packets", "sessions"},
			Units: []aggregate.Unit{aggregate.Bytes}, Tolerance: precision.Tolerance{Relative: 0.02}, CarriesFlows: true,
		},
		{
			Name: "rtt", Kind: aggregate.Distribution, Every: slow, Values: []string{"rtt"}, Tolerance: signs,
			Unit: "ms", PerUnit: float64(time.Millisecond),
			FirstEdge: uint64(10 * time.Microsecond), Trim: summary.OnePercentTrim,
		},
		ratio("fin_no_ack", "unanswered", "ended"),
		ratio("retransmits", "resent", "sent"),
		states(CongestedSites, aggregate.BySite),
		states(CongestedAreas, aggregate.ByArea),
		top("top_dst", flowkey.Destination, fast),
		top("top_src", flowkey.Source, slow),
		top("top_flows", flowkey.Flow, slow),
		top("top_ports", flowkey.ServicePort, slow),
		top("top_dst_prefix", flowkey.DestinationPrefix, slow),
		top(Direction, flowkey.ByDirection, slow),
	}
	for i := range specs {
		specs[i].Window = window
		specs[i].Traffic = !specs[i].ListsStates()
	}
	return append(specs, aggregate.Spec{
		Name: Floods, Kind: aggregate.Keyed, Window: fast, Every: fast, Key: floodkey.Kind{}, Gauge: true, Traffic: true,
		Values: []string{Rise}, Tolerance: precision.Tolerance{Relative: 0.04}, HostedWith: Traffic, Estimates: true,
	})
}

// Unserved is Specs for where no site will ever serve anything.
func Unserved(window time.Duration) []aggregate.Spec {
	return slices.DeleteFunc(Specs(window), func(spec aggregate.Spec) bool { return spec.Name == Direction })
}

// Class is the class of a built-in metric's queries when they claim none. It is
// empty for a metric that leaves them the default.
func Class(metric string) string {
	if metric == Traffic || metric == Floods || metric == CongestedSites || metric == CongestedAreas {
		return "critical"
	}
	return ""
}
