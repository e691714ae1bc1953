package demo

import (
	"fmt"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/traffic"
)

// Calm describes a testnet on which nothing happens but steady traffic.
type Calm struct {
	Sites, Zones int
	Flows        float64 // new flows a second at each site
	Seed         uint64
}

// Plan deals the sites out to the zones, as zone1/site1, zone1/site2 and so on,
// each with its traffic from start on.
func (c Calm) Plan(start time.Time) ([]testnet.Site, error) {
	switch {
	case c.Sites < 1 || c.Sites > testnet.MaxSites:
		return nil, fmt.Errorf("bad --sites %d; give from 1 to %d", c.Sites, testnet.MaxSites)
	case c.Zones < 1 || c.Zones > c.Sites:
		return nil, fmt.Errorf("bad --zones %d; give from 1 to %d, the number of sites", c.Zones, c.Sites)
	case !(1 <= c.Flows && c.Flows <= traffic.MaxFlows):
		return nil, fmt.Errorf("bad --rate %g; give from 1 to %d new flows a second", c.Flows, traffic.MaxFlows)
	}
	// Numbers of one width sort as people expect.
	numbered := func(word string, n, of int) string { return fmt.Sprintf("%s%0*d", word, len(fmt.Sprint(of)), n+1) }
	sites := make([]testnet.Site, c.Sites)
	for i := range sites {
		settings := traffic.Steady(traffic.Calm(c.Flows))
		generator := traffic.New(traffic.Config{Seed: c.Seed, Site: i, Start: start, Settings: settings})
		name := numbered("zone", i*c.Zones/c.Sites, c.Zones) + "/" + numbered("site", i, c.Sites)
		sites[i] = testnet.Site{Name: dht.Site(name), Feed: generator.Feed}
	}
	return sites, nil
}
