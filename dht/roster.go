package dht

import (
	"fmt"
	"slices"
	"strings"
)

// MaxSites is the most sites that a roster holds.
const MaxSites = 50_000

// A Roster is the sites that ought to report. A site stays on it when it dies,
// so that answers can name it as missing. The zero Roster is empty.
// Invariant: no name is both a site and a zone.
type Roster struct{ sites Set }

// NewRoster returns the roster of the given sites.
func NewRoster(sites ...Site) (Roster, error) {
	var roster Roster
	for _, site := range NewSet(sites...) {
		if err := roster.Admits(site); err != nil {
			return Roster{}, err
		}
		roster.sites = append(roster.sites, site)
	}
	return roster, nil
}

// Sites lists the roster.
func (r Roster) Sites() Set { return r.sites }

// With returns a roster that also holds site.
func (r Roster) With(site Site) (Roster, error) {
	if err := r.Admits(site); err != nil {
		return r, err
	}
	if r.sites.Has(site) {
		return r, nil
	}
	return Roster{r.sites.Union(Set{site})}, nil
}

// Admits says why site cannot be on the roster, or returns nil.
func (r Roster) Admits(site Site) error {
	switch {
	case r.sites.Has(site):
		return nil
	case !site.Valid():
		return fmt.Errorf("%q is no site name", site)
	case len(r.sites) >= MaxSites:
		return fmt.Errorf("no room for site %s: a cluster holds at most %d sites", site, MaxSites)
	}
	for zone := site.Vertex().enclosing(); zone != Root; zone = zone.enclosing() {
		if r.sites.Has(Site(zone)) {
			return clash(Site(zone), site)
		}
	}
	prefix := site + "/"
	i, _ := slices.BinarySearch(r.sites, prefix)
	if i < len(r.sites) && strings.HasPrefix(string(r.sites[i]), string(prefix)) {
		return clash(site, r.sites[i])
	}
	return nil
}

func clash(outer, inner Site) error {
	return fmt.Errorf("%s cannot be both a site and the zone of site %s; rename one of them", outer, inner)
}
