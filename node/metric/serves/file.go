package serves

import (
	"fmt"
	"io"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/prefixfile"
)

// Nothing stands in a file in place of a prefix, for a site that serves none.
const Nothing = "nothing"

const form = `write lines like "192.0.2.0/24 jp/chubu/nagaoka", or "nothing jp/core"`

// Read reads lines of a prefix and its site. The claims remember their lines, for Check.
func Read(name string, source io.Reader) ([]Claim, error) {
	var claims []Claim
	indices, count := map[dht.Site]int{}, 0
	err := prefixfile.Read(name, source, Nothing, func(line prefixfile.Line) error {
		if line.Name == "" {
			return fmt.Errorf("it names no site; %s", form)
		}
		site, err := dht.ParseSite(line.Name)
		if err != nil {
			return err
		}
		i, known := indices[site]
		if !known {
			i, indices[site] = len(claims), len(claims)
			claims = append(claims, Claim{Site: site})
		}
		claim := &claims[i]
		count++
		switch {
		case count > MaxPrefixes+dht.MaxSites:
			return errTooMany
		case known && line.Prefix.IsValid() != (len(claim.Prefixes) > 0):
			return fmt.Errorf("%s cannot serve both nothing and a prefix; remove one of its lines", site)
		case line.Prefix.IsValid():
			claim.Prefixes = append(claim.Prefixes, line.Prefix)
			claim.places = append(claim.places, place{name, line.Number})
		}
		return nil
	})
	if err == nil && len(claims) == 0 {
		err = fmt.Errorf("%s names no site; %s", name, form)
	}
	return claims, err
}
