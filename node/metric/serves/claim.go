// Package serves keeps the prefixes that each site serves, and gives every site the same
// Table of them for each second. It owns the ledger's entries of the kind Serves, and
// touches only the ledger. What a site does with a Table is left to package site.
//
// A change goes this way. A Catalog checks its claims and writes them under one date. They
// take effect Lead after that date, which gives gossip the time to spread them. So the ledger
// alone says which Table holds in any second, and each node works out that Schedule. A Table
// has a stamp. Sites whose stamps differ are not added up, and a site that finds that it has
// counted by the wrong one stays out until that has left its windows.
package serves

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/spelling"
)

// MaxPrefixes is the most that all the sites of a cluster serve together.
const MaxPrefixes = 150_000

var errTooMany = fmt.Errorf("a cluster's sites may serve %d prefixes; join neighbours into shorter ones", MaxPrefixes)

// A Claim is all that one site serves. With no prefixes, it says that the site serves nothing.
type Claim struct {
	Site     dht.Site
	Prefixes []netip.Prefix

	places []place // of the prefixes, if they come from files
}

// A place is a line of a file.
type place struct {
	file string
	line int
}

func (p place) String() string { return fmt.Sprintf("%s:%d", p.file, p.line) }

// Parse reads a claim as the API has it.
func Parse(message *treelinev1.Claim) (Claim, error) {
	site, err := dht.ParseSite(message.GetSite())
	if err != nil {
		return Claim{}, err
	}
	if message.GetNothing() == (len(message.GetPrefixes()) > 0) {
		return Claim{}, fmt.Errorf("give either the prefixes that %s serves, or say that it serves nothing", site)
	}
	claim := Claim{Site: site}
	for _, typed := range message.GetPrefixes() {
		prefix, err := spelling.ExactPrefix(typed)
		if err != nil {
			return Claim{}, fmt.Errorf("%s: %w", site, err)
		}
		claim.Prefixes = append(claim.Prefixes, prefix)
	}
	return claim, nil
}

// Message gives the claim as the API has it.
func (c Claim) Message() *treelinev1.Claim {
	message := &treelinev1.Claim{Site: string(c.Site), Nothing: len(c.Prefixes) == 0}
	for _, prefix := range c.Prefixes {
		message.Prefixes = append(message.Prefixes, prefix.String())
	}
	return message
}

// A mention is one prefix of a claim.
type mention struct {
	*Claim
	index int
}

func (m mention) prefix() netip.Prefix { return m.Prefixes[m.index] }

func (m mention) String() string {
	if m.places == nil {
		return fmt.Sprintf("%s of %s", m.prefix(), m.Site)
	}
	return fmt.Sprintf("%s of %s (%s)", m.prefix(), m.Site, m.places[m.index])
}

// mentions finds the prefixes that overlap.
type mentions struct{ bart.Table[mention] }

// add returns an earlier mention that overlaps m, if there is one.
func (all *mentions) add(m mention) (earlier mention, overlaps bool) {
	prefix := m.prefix()
	defer all.Insert(prefix, m)
	if !all.OverlapsPrefix(prefix) {
		return mention{}, false
	}
	for _, within := range all.Subnets(prefix) {
		return within, true
	}
	return all.LookupPrefix(prefix)
}

// Check says why claims cannot take the place of what their sites have among those that stand.
func Check(claims, standing []Claim) error {
	named, count := map[dht.Site]bool{}, 0
	for _, claim := range claims {
		if named[claim.Site] {
			return fmt.Errorf("%s is named twice; give all that it serves in one place", claim.Site)
		}
		named[claim.Site] = true
	}
	others := slices.DeleteFunc(slices.Clone(standing), func(c Claim) bool { return named[c.Site] })
	var all mentions
	for _, claim := range slices.Concat(others, claims) {
		count += len(claim.Prefixes)
		if count > MaxPrefixes && named[claim.Site] {
			return errTooMany
		}
		for i := range claim.Prefixes {
			m := mention{&claim, i}
			earlier, overlaps := all.add(m)
			if overlaps && named[claim.Site] {
				return overlapError(m, earlier, named[earlier.Site])
			}
		}
	}
	return nil
}

// overlapError is told whether the earlier mention is part of the same change.
func overlapError(m, earlier mention, sameChange bool) error {
	fix := "an address has one site, so remove or split one of them"
	switch {
	case m.Site == earlier.Site:
		fix = "remove the one that adds nothing"
	case !sameChange:
		fix = "to move it, apply one file that has both sites"
	}
	err := fmt.Errorf("%s overlaps %s; %s", m.prefix(), earlier, fix)
	if m.places == nil {
		return fmt.Errorf("%s: %w", m.Site, err)
	}
	return fmt.Errorf("%s: %w", m.places[m.index], err)
}

// CheckSites refuses a claim of a site that is not on the roster, which is likely a typo.
func CheckSites(claims []Claim, roster dht.Set) error {
	const mostSuggested = 1000
	for _, claim := range claims {
		if roster.Has(claim.Site) {
			continue
		}
		var names []string
		for _, site := range roster[:min(len(roster), mostSuggested)] {
			names = append(names, string(site))
		}
		return fmt.Errorf("there is no site %s on the roster, which a site joins when its node first starts; %.200s",
			claim.Site, spelling.Suggest(string(claim.Site), names))
	}
	return nil
}
