// Package scenario reads the YAML files that describe a simulation: sites and
// zones, links, workload, metrics or rules, and timed faults. It owns their format
// and its checks, reads only a scenario and the files that it names, and runs nothing.
package scenario

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/testnet/sim/network"
	"github.com/treeline-net/treeline/testnet/sim/probe"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// A Scenario is one file. After changing a field, call Recheck.
type Scenario struct {
	Name string `yaml:"-"`
	// Base names a built-in scenario, which supplies all that the file leaves out.
	Base     string
	Duration Duration
	Window   Duration

	// Sites are spread evenly over Zones, which is their square root if 0. Names
	// or captures take the place of both.
	Sites, Zones int
	Names        []string

	// FullNodes is how many of the sites gossip, or 0 for all. The others dial out.
	FullNodes int `yaml:"full_nodes"`

	Links Link
	// MembershipLag is the longest that a node takes to learn who is up.
	MembershipLag Duration `yaml:"membership_lag"`

	// The workload is one of these four.
	Flows    *Flows
	Walks    *Walks
	Captures string // a folder
	Events   []Events

	// With either of these, the flows are made packet by packet, and every node runs a whole site.
	Feeds []Feed
	Paths []Path

	Rules string // for the events, in place of metrics

	Metrics  []Metric
	Faults   []Fault
	Policies []string

	// What the check works out.
	roster    dht.Roster
	captures  map[dht.Site]string
	routes    []workload.Route
	specs     []aggregate.Spec
	rulesTree aggregate.Tree
	program   *lang.Program
	arrivals  []workload.Arrivals
	origin    origin
}

// DialOut gives the sites that dial out. The full nodes are spread evenly among them.
func (s *Scenario) DialOut() (sites dht.Set) {
	all := s.roster.Sites()
	full := cmp.Or(min(s.FullNodes, len(all)), len(all))
	for i, site := range all {
		if i*full%len(all) >= full {
			sites = append(sites, site)
		}
	}
	return sites
}

// Flows is workload.Flows as a file gives it.
type Flows struct {
	Rate         float64
	SiteSkew     float64 `yaml:"site_skew"`
	Keys         int
	Zipf         float64
	Local        Share
	Pareto       float64
	Smallest     Size
	Largest      Size
	HeavySites   Share `yaml:"heavy_sites"`
	HeavyLargest Size  `yaml:"heavy_largest"`
	Speed        Speed
	Steady       int
	Surge        *Surge
}

// A Surge makes a new key jump to a share of the window's total, in the second that begins At.
type Surge struct {
	At    Duration
	Share Share
}

// Walks is workload.Walks as a file gives it.
type Walks struct {
	Start, Step float64
	Volatile    int
	Factor      float64
}

// A Metric names a metric of the workload. The other fields override its settings.
type Metric struct {
	Name      string
	Tolerance *Tolerance
	Threshold *Share
	Depth     *int
}

// Tolerance is precision.Tolerance as a file gives it.
type Tolerance struct {
	Absolute        float64
	Share, Relative Share
}

// A Link is a preset, and the figures in which it differs from that.
type Link struct {
	Preset        string
	Delay, Jitter *Duration
	Bandwidth     *Bandwidth
	Loss          *Share
}

const defaultPreset = "backbone"

// Name is the preset, marked if l differs from it.
func (l Link) Name() string {
	if l != (Link{Preset: l.Preset}) {
		return cmp.Or(l.Preset, defaultPreset) + ", changed"
	}
	return cmp.Or(l.Preset, defaultPreset)
}

// Figures gives the link that l describes.
func (l Link) Figures() network.Link {
	link := network.Presets[cmp.Or(l.Preset, defaultPreset)]
	override(&link.Delay, (*time.Duration)(l.Delay))
	override(&link.Jitter, (*time.Duration)(l.Jitter))
	override(&link.Bandwidth, (*float64)(l.Bandwidth))
	override(&link.Loss, (*float64)(l.Loss))
	return link
}

func override[T any](value, with *T) {
	if with != nil {
		*value = *with
	}
}

// Roster is the sites.
func (s *Scenario) Roster() dht.Roster { return s.roster }

// Specs is the metrics.
func (s *Scenario) Specs() []aggregate.Spec { return s.specs }

// Trees names the tree of each metric, or else that of the rules.
func (s *Scenario) Trees() (trees []aggregate.Tree) {
	if s.Rules != "" {
		return []aggregate.Tree{s.rulesTree}
	}
	for i := range s.specs {
		trees = append(trees, s.specs[i].Tree())
	}
	return trees
}

// Source starts the workload. The caller must Close it.
func (s *Scenario) Source(seed uint64) (workload.Source, error) {
	sites := s.roster.Sites()
	if s.Walks != nil {
		return workload.NewWalks(workload.Walks(*s.Walks), len(sites), seed), nil
	}
	f := s.Flows
	if f == nil {
		return workload.NewCaptures(sites, s.captures, s.specs)
	}
	flows := workload.Flows{
		Rate: f.Rate, SiteSkew: f.SiteSkew, Keys: f.Keys, Zipf: f.Zipf, Local: float64(f.Local),
		Pareto: f.Pareto, Smallest: float64(f.Smallest), Largest: float64(f.Largest),
		HeavySites: float64(f.HeavySites), HeavyLargest: float64(f.HeavyLargest), Speed: float64(f.Speed),
		Steady: f.Steady,
	}
	if s.HasPackets() {
		packets := workload.NewPackets(flows, s.routes, s.specs, len(sites), seed)
		return probe.Attach(packets, s.routes, s.Probes(seed), seed), nil
	}
	if f.Surge != nil {
		flows.SurgeAt, flows.SurgeShare = f.Surge.At.Seconds()+1, float64(f.Surge.Share)
	}
	return workload.NewFlows(flows, s.specs, len(sites), seed), nil
}

// offered lists the metrics that the workload can feed.
func (s *Scenario) offered() []aggregate.Spec {
	window := time.Duration(s.Window)
	if s.Walks != nil {
		return []aggregate.Spec{workload.Level(window)}
	}
	return slices.DeleteFunc(builtin.Unserved(window), func(spec aggregate.Spec) bool {
		unaudited := spec.Name == builtin.CongestedAreas || spec.Name == builtin.Floods
		return unaudited || s.Flows != nil && spec.Name != "traffic" && spec.Name != "top_dst"
	})
}

// numberedSites names sites like z2/s08, and deals them out to the zones.
func numberedSites(count, zones int) []dht.Site {
	zones = min(cmp.Or(zones, int(math.Round(math.Sqrt(float64(count))))), count)
	sites := make([]dht.Site, count)
	for i := range sites {
		sites[i] = dht.Site(fmt.Sprintf("z%0*d/s%0*d", len(strconv.Itoa(zones)), i%zones+1, len(strconv.Itoa(count)), i+1))
	}
	return sites
}

// Clone returns a copy that can be changed.
func (s *Scenario) Clone() *Scenario {
	c := *s
	c.Metrics, c.Faults, c.Events = slices.Clone(s.Metrics), slices.Clone(s.Faults), slices.Clone(s.Events)
	c.Feeds, c.Paths = slices.Clone(s.Feeds), slices.Clone(s.Paths)
	if s.Flows != nil {
		c.Flows = new(*s.Flows)
	}
	return &c
}

// ScaleTime multiplies the duration, the window, and the times of the faults and
// the surge. Ticks, exporters' timeouts and the membership's lag stay as they are.
func (s *Scenario) ScaleTime(factor float64) {
	scale := func(d Duration) Duration { return Duration(float64(d) * factor) }
	whole := func(d Duration) Duration {
		return Duration(max(time.Duration(scale(d)).Round(time.Second), time.Second))
	}
	s.Duration, s.Window = whole(s.Duration), whole(s.Window)
	for i := range s.Faults {
		f := &s.Faults[i]
		f.At, f.For, f.Spread = scale(f.At), scale(f.For), scale(f.Spread)
	}
	if s.Flows != nil && s.Flows.Surge != nil {
		s.Flows.Surge = &Surge{whole(s.Flows.Surge.At), s.Flows.Surge.Share}
	}
}

// ScaleTolerance multiplies every part of every metric's tolerance.
func (s *Scenario) ScaleTolerance(factor float64) {
	for i, spec := range s.specs {
		t := spec.Tolerance
		s.Metrics[i].Tolerance = &Tolerance{t.Absolute * factor, Share(t.Share * factor), Share(t.Relative * factor)}
	}
}
