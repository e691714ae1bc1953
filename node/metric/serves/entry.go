package serves

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/registry"
)

// A claim may be larger than an entry of the ledger, so it is stored in parts. The first has
// the site's name, and the others that name with "#1", "#2" and so on. They are written under
// one date, so of two claims that are made at once, one wins every part.

// format is that of the ledger's entries.
const format registry.Format = 1

// partSize is how many prefixes fit an entry, if each is as long as a prefix can be.
const partSize = 1400

type part struct {
	Parts    int            `json:"parts"`
	Digest   uint64         `json:"digest"` // of the whole claim
	Prefixes []netip.Prefix `json:"prefixes,omitempty"`
}

func partName(site dht.Site, i int) string {
	if i == 0 {
		return string(site)
	}
	return fmt.Sprintf("%s#%d", site, i)
}

func isFirstPart(name string) bool { return !strings.Contains(name, "#") }

// encode gives the entries of a claim whose prefixes are sorted.
func encode(claim Claim) ([]ledger.Entry, error) {
	hash := xxhash.New()
	for _, prefix := range claim.Prefixes {
		_, _ = hash.WriteString(prefix.String() + " ") // a hash takes every write
	}
	entries := make([]ledger.Entry, max((len(claim.Prefixes)+partSize-1)/partSize, 1))
	for i := range entries {
		rest := claim.Prefixes[i*partSize:]
		value, err := format.Seal(part{len(entries), hash.Sum64(), rest[:min(len(rest), partSize)]})
		if err != nil {
			return nil, err
		}
		entries[i] = ledger.Entry{Kind: ledger.Serves, Name: partName(claim.Site, i), Value: value}
	}
	return entries, nil
}

// deletions removes the parts of a site that stored has, from the given one on.
func deletions(site dht.Site, first int, stored map[string]string) (entries []ledger.Entry) {
	for i := first; stored[partName(site, i)] != ""; i++ {
		entries = append(entries, ledger.Entry{Kind: ledger.Serves, Name: partName(site, i), Deleted: true})
	}
	return entries
}

var errIncomplete = errors.New("some of its prefixes have not reached this node; if that lasts, apply them again")

// decode reads a claim from the values of the ledger's entries, by name.
func decode(site dht.Site, stored map[string]string) (*Claim, error) {
	var first part
	if err := format.Open(stored[partName(site, 0)], &first); err != nil {
		return nil, err
	}
	claim := &Claim{Site: site, Prefixes: first.Prefixes}
	for i := 1; i < first.Parts; i++ {
		var next part
		if format.Open(stored[partName(site, i)], &next) != nil || next.Digest != first.Digest {
			return nil, errIncomplete
		}
		claim.Prefixes = append(claim.Prefixes, next.Prefixes...)
	}
	claim.Prefixes = slices.Clip(claim.Prefixes)
	return claim, nil
}
