package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/precision"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/sim/network"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// Limits on a scenario, besides dht.MaxSites.
const (
	MaxDuration = Duration(24 * time.Hour)
	MaxSkew     = Duration(time.Minute)
	MaxFaults   = 1000
	// MaxFlows is the most new flows a second, at all sites together.
	MaxFlows = 5_000_000

	maxDelay = Duration(time.Minute)
	maxLoss  = 0.9
	maxSize  = 1e12
)

// A checker keeps the first mistake.
type checker struct {
	*Scenario
	blame blame
	err   error
}

// A blame words a mistake in a field.
type blame func(field, format string, args ...any) error

// require notes a mistake in a field unless ok, and reports whether there has been none yet.
func (c *checker) require(ok bool, field, format string, args ...any) bool {
	if !ok && c.err == nil {
		c.err = c.blame(field, format, args...)
	}
	return c.err == nil
}

func within[T cmp.Ordered](c *checker, field string, value, least, most T) bool {
	name := field[strings.LastIndex(field, ".")+1:]
	inRange := least <= value && value <= most
	return c.require(inRange, field, "%s is %v; set it to a value from %v to %v", name, value, least, most)
}

func (c *checker) oneOf(field, what, value string, choices []string) bool {
	known := slices.Contains(choices, value)
	return c.require(known, field, "unknown %s %q; %s", what, value, spelling.Suggest(value, choices))
}

// Recheck takes in changed fields, or says what is wrong with them. It names no
// line, since the file was right.
func (s *Scenario) Recheck() error {
	return s.check(func(_, format string, args ...any) error { return fmt.Errorf(format, args...) })
}

// check finds the first mistake. If there is none, it works out the roster and the specs.
func (s *Scenario) check(blame blame) error {
	c := &checker{Scenario: s, blame: blame}
	job := c.metrics
	if s.HasRules() {
		job = c.rules
	}
	for _, check := range []func(){c.times, c.sites, c.workload, c.feeds, c.paths, job, c.faults} {
		check()
		if c.err != nil {
			return c.err
		}
	}
	c.link("links", s.Links)
	return c.err
}

// CheckPolicies says whether the scenario names a policy that is not among those known.
func (s *Scenario) CheckPolicies(known []string) error {
	c := &checker{Scenario: s, blame: s.origin.mistake}
	for i, name := range s.Policies {
		c.oneOf(fmt.Sprint("policies.", i), "policy", name, known)
	}
	return c.err
}

func (c *checker) times() {
	const second = Duration(time.Second)
	within(c, "window", c.Window, second, aggregate.MaxWindowTicks*second)
	c.require(c.Window%second == 0, "window", "the window is %v; make it whole seconds", c.Window)
	c.require(c.Duration > c.Window, "duration",
		"costs are counted after the first window; set a duration of over %v", c.Window)
	c.require(c.Duration%second == 0, "duration", "the duration is %v; make it whole seconds", c.Duration)
	within(c, "duration", c.Duration, second, MaxDuration)
	within(c, "membership_lag", c.MembershipLag, 0, MaxDuration)
}

func (c *checker) sites() {
	c.require(c.FullNodes >= 0, "full_nodes", "full_nodes is %d; give a number of sites, or 0 for all", c.FullNodes)
	var sites []dht.Site
	field := "sites"
	switch {
	case c.Captures != "":
		field = "captures"
		unnamed := c.Sites == 0 && c.Zones == 0 && c.Names == nil
		c.require(unnamed, field, "the captures name the sites; leave out sites, zones and names")
		captures, err := testnet.FindCaptures(c.Captures)
		c.require(err == nil, field, "%v", err)
		c.captures = map[dht.Site]string{}
		for _, capture := range captures {
			sites = append(sites, capture.Site)
			c.captures[capture.Site] = capture.Path
		}
	case len(c.Names) > 0:
		field = "names"
		c.require(c.Sites == 0 && c.Zones == 0, field, "the names fix the sites and zones; leave out sites and zones")
		named := map[dht.Site]bool{}
		for i, name := range c.Names {
			site, err := dht.ParseSite(name)
			c.require(err == nil, fmt.Sprint("names.", i), "%v", err)
			c.require(!named[site], fmt.Sprint("names.", i), "%s is named twice; remove one", site)
			sites = append(sites, site)
			named[site] = true
		}
	case within(c, "sites", c.Sites, 1, dht.MaxSites) && within(c, "zones", c.Zones, 0, dht.MaxSites):
		sites = numberedSites(c.Sites, c.Zones)
	}
	var err error
	c.roster, err = dht.NewRoster(sites...)
	c.require(err == nil, field, "%v", err)
}

func (c *checker) workload() {
	kinds := 0
	for _, given := range []bool{c.Flows != nil, c.Walks != nil, c.Captures != "", c.HasRules()} {
		if given {
			kinds++
		}
	}
	c.require(kinds == 1, "walks", "it has %d workloads; give one of flows, walks, captures and events", kinds)
	sites := len(c.roster.Sites())
	if w := c.Walks; w != nil {
		within(c, "walks.start", w.Start, 0, maxSize)
		within(c, "walks.step", w.Step, 0, 1e6)
		within(c, "walks.volatile", w.Volatile, 0, sites)
		within(c, "walks.factor", w.Factor, min(float64(w.Volatile), 1), 1e4)
	}
	f := c.Flows
	if f == nil {
		return
	}
	within(c, "flows.rate", f.Rate, 0.001, float64(MaxFlows/sites))
	within(c, "flows.site_skew", f.SiteSkew, 0, 10)
	within(c, "flows.keys", f.Keys, 1, workload.MaxKeys)
	within(c, "flows.zipf", f.Zipf, 0, 10)
	within(c, "flows.pareto", f.Pareto, 0.1, 100)
	within(c, "flows.smallest", f.Smallest, 1, maxSize)
	within(c, "flows.largest", f.Largest, f.Smallest, maxSize)
	if f.HeavySites > 0 {
		within(c, "flows.heavy_largest", f.HeavyLargest, f.Smallest, maxSize)
	}
	within(c, "flows.speed", f.Speed, 1000, 1e10)
	within(c, "flows.steady", f.Steady, 0, maxSteady)
	if f.Surge != nil {
		within(c, "flows.surge.at", f.Surge.At, 0, c.Duration-Duration(time.Second))
		within(c, "flows.surge.share", f.Surge.Share, 1e-6, 0.99)
		c.require(slices.ContainsFunc(c.Metrics, func(m Metric) bool { return m.Name == "top_dst" }),
			"flows.surge", "a surge shows in top_dst; add that to the metrics")
	}
}

func (c *checker) metrics() {
	offered := c.offered()
	var names []string
	for _, spec := range offered {
		names = append(names, spec.Name)
	}
	if len(c.Metrics) == 0 {
		for _, name := range names {
			c.Metrics = append(c.Metrics, Metric{Name: name})
		}
	}
	c.specs = nil
	for i, m := range c.Metrics {
		field := fmt.Sprint("metrics.", i)
		if !c.oneOf(field+".name", "metric for this workload", m.Name, names) {
			return
		}
		c.require(!slices.ContainsFunc(c.Metrics[:i], func(other Metric) bool { return other.Name == m.Name }),
			field, "%s is listed twice; remove one", m.Name)
		spec := offered[slices.Index(names, m.Name)]
		keyed := spec.Kind == aggregate.Keyed
		c.require(m.Threshold == nil || keyed, field+".threshold", "%s has no keys; remove its threshold", m.Name)
		if t := m.Tolerance; t != nil {
			spec.Tolerance = precision.Tolerance{Absolute: t.Absolute, Share: float64(t.Share), Relative: float64(t.Relative)}
		}
		override(&spec.Threshold, (*float64)(m.Threshold))
		spec.Depth = m.Depth
		err := spec.Validate()
		c.require(err == nil, field, "%v", err)
		c.specs = append(c.specs, spec)
	}
}

func (c *checker) link(field string, l Link) {
	if l.Preset != "" && !c.oneOf(field+".preset", "kind of link", l.Preset, slices.Sorted(maps.Keys(network.Presets))) {
		return
	}
	link := l.Figures()
	within(c, field+".delay", Duration(link.Delay), 0, maxDelay)
	within(c, field+".jitter", Duration(link.Jitter), 0, maxDelay)
	within(c, field+".bandwidth", link.Bandwidth, 1000, 1e15)
	within(c, field+".loss", link.Loss, 0, maxLoss)
}
