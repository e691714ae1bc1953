package scenario

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet/sim/probe"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// Limits on feeds and paths.
const (
	MaxFeeds  = 1000
	MaxRoutes = 200_000

	maxSteady   = 1000
	maxSampling = 1 << 16
	maxTimeout  = Duration(30 * time.Minute)
)

// An exporter's timeouts, unless a feed gives others.
const defaultActive, defaultInactive = Duration(time.Minute), Duration(15 * time.Second)

// A Feed is probe.Config as a file gives it, for some sites. A later one replaces an earlier.
type Feed struct {
	Sites           string // as in a Fault
	By              probe.Kind
	Sampling        int
	Drops, Loss     Share
	ActiveTimeout   Duration `yaml:"active_timeout"`
	InactiveTimeout Duration `yaml:"inactive_timeout"`
}

// A Path takes a Share of the flows that begin at each site of From through some other sites too.
type Path struct {
	From    string // a site or a zone
	Through []string
	Share   Share
}

// HasPackets reports whether the flows are made packet by packet, and reach the nodes through probes.
func (s *Scenario) HasPackets() bool {
	return len(s.Feeds) > 0 || len(s.Paths) > 0 || s.Flows != nil && s.Flows.Steady > 0
}

// Routes are the ways that the workload takes through the sites.
func (s *Scenario) Routes() []workload.Route { return s.routes }

// Probes gives each site's, if the scenario has packets. A site with no feed captures all of them.
func (s *Scenario) Probes(seed uint64) []probe.Config {
	if !s.HasPackets() {
		return nil
	}
	rng, shape := rand.New(rand.NewPCG(seed, 4)), dht.NewShape(s.roster)
	probes := slices.Repeat([]probe.Config{Feed{}.config()}, len(s.roster.Sites()))
	for _, f := range s.Feeds {
		for _, site := range s.pick(f.Sites, false, shape, rng) {
			probes[site] = f.config()
		}
	}
	return probes
}

// MostLag is more seconds than any site can lag.
func (s *Scenario) MostLag() (seconds int) {
	for _, f := range s.Feeds {
		seconds = max(seconds, 2*int(f.config().Holds()/time.Second))
	}
	return seconds
}

func (f Feed) config() probe.Config {
	c := probe.Config{
		Kind: cmp.Or(f.By, probe.Capture), Sampling: cmp.Or(f.Sampling, 1), Drops: float64(f.Drops), Loss: float64(f.Loss),
	}
	if c.Kind.HasCache() {
		c.Active = time.Duration(cmp.Or(f.ActiveTimeout, defaultActive))
		c.Inactive = time.Duration(cmp.Or(f.InactiveTimeout, defaultInactive))
	}
	return c
}

func (c *checker) feeds() {
	if !c.HasPackets() {
		return
	}
	field := "feeds"
	if len(c.Feeds) == 0 {
		field = "paths"
	}
	if !c.require(c.Flows != nil, field, "%s go with the workload flows; give that, or remove them", field) {
		return
	}
	c.require(c.Flows.Surge == nil, "flows.surge", "a surge cannot go with feeds, paths or steady flows; remove it")
	c.require(len(c.Feeds) <= MaxFeeds, "feeds", "it has over %d feeds; give one feed a zone or a percentage", MaxFeeds)
	shape := dht.NewShape(c.roster)
	for i, f := range c.Feeds {
		field, config := fmt.Sprintf("feeds.%d.", i), f.config()
		c.selection(field+"sites", f.Sites, shape)
		c.oneOf(field+"by", "kind of feed", string(config.Kind), probe.Kinds())
		within(c, field+"sampling", config.Sampling, 1, maxSampling)
		within(c, field+"drops", f.Drops, 0, maxLoss)
		within(c, field+"loss", f.Loss, 0, maxLoss)
		exports := config.Kind != probe.Capture
		c.require(exports || config.Sampling == 1, field+"sampling", "a capture is not sampled; add by: sflow or by: ipfix")
		c.require(exports || f.Loss == 0, field+"loss", "a capture has no exports to lose; give drops instead")
		if !config.Kind.HasCache() {
			untimed := f.ActiveTimeout == 0 && f.InactiveTimeout == 0
			c.require(untimed, field+"by", "%s has no timeouts; remove them, or make it by: ipfix", config.Kind)
			continue
		}
		c.require(f.Drops == 0, field+"drops", "%s tells of no drops; give loss instead", config.Kind)
		within(c, field+"active_timeout", Duration(config.Active), Duration(time.Second), maxTimeout)
		within(c, field+"inactive_timeout", Duration(config.Inactive), Duration(time.Second), maxTimeout)
	}
}

// paths works out the routes.
func (c *checker) paths() {
	const rounding = 1e-9
	sites, shape := c.roster.Sites(), dht.NewShape(c.roster)
	c.routes = workload.OwnRoutes(len(sites))
	for i, p := range c.Paths {
		field := fmt.Sprintf("paths.%d.", i)
		from, err := dht.ParseZone(p.From)
		c.require(p.From != "" && err == nil && shape.Has(from), field+"from",
			"%q names no sites; give a site like %s, a zone, or / for all", p.From, sites[0])
		c.require(p.Share > 0, field+"share", "no flow takes this path; give it a share, like 30%%")
		through := c.through(field+"through", p.Through)
		for _, name := range shape.Sites(from) {
			origin, _ := slices.BinarySearch(sites, name)
			others := slices.DeleteFunc(slices.Clone(through), func(site int) bool { return site == origin })
			c.routes = append(c.routes, workload.Route{Sites: append([]int{origin}, others...), Share: float64(p.Share)})
			c.routes[origin].Share -= float64(p.Share)
			c.require(c.routes[origin].Share > -rounding, field+"share",
				"the paths take over 100%% of the flows of %s; lower their shares", name)
		}
		if !c.require(len(c.routes) <= MaxRoutes, field+"from", "the sites have over %d paths; remove some", MaxRoutes) {
			return
		}
	}
	if c.Flows != nil && c.Flows.Steady > 0 {
		for _, route := range c.routes {
			route.Steady = true
			c.routes = append(c.routes, route)
		}
	}
}

// through finds the sites of a path, each once.
func (c *checker) through(field string, names []string) (through []int) {
	sites := c.roster.Sites()
	c.require(len(names) > 0, field, "a path needs sites to go through, like through: [%s]", sites[0])
	for i, name := range names {
		site, _ := dht.ParseSite(name) // a bad name is on no roster
		place, found := slices.BinarySearch(sites, site)
		c.require(found, fmt.Sprint(field, ".", i), "%q is no site; give one like %s", name, sites[0])
		through = append(through, place)
	}
	slices.Sort(through)
	return slices.Compact(through)
}
