package serves

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/gaissmai/bart"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// A Table says which site serves each address. It is never changed. The zero Table has no site.
type Table struct {
	// Sites are those that have said what they serve.
	Sites dht.Set
	// Stamp is the same at two nodes if they have the same claims. It is 0 until the first.
	Stamp uint64
	// Lacking says that the node knows of a claim, and does not have its prefixes.
	Lacking bool

	owners bart.Table[Owner]
}

// An Owner is a place in a Table's Sites, or Nobody.
type Owner int32

// Nobody owns a packet neither of whose ends is served.
const Nobody Owner = -1

// NewTable takes claims of different sites. Where they overlap, as two that were made at once
// can, the longer prefix wins, and then the site that is first by name.
func NewTable(claims []Claim) *Table {
	claims = slices.SortedFunc(slices.Values(claims), func(a, b Claim) int { return cmp.Compare(a.Site, b.Site) })
	t := &Table{Sites: make(dht.Set, len(claims))}
	for i, claim := range slices.Backward(claims) {
		t.Sites[i] = claim.Site
		for _, prefix := range claim.Prefixes {
			t.owners.Insert(prefix, Owner(i))
		}
	}
	return t
}

// Empty reports whether no site serves anything.
func (t *Table) Empty() bool { return t.owners.Size() == 0 }

// Place gives the owners of the packets from one address to another and of those that come
// back, and the direction of the first. A packet belongs to the site that serves its source,
// and else to the one that serves its destination.
func (t *Table) Place(from, to netip.Addr) (forth, back Owner, direction flowkey.Direction) {
	if t.Empty() {
		return Nobody, Nobody, 0
	}
	source, sourceServed := t.owners.Lookup(from.Unmap())
	destination, destinationServed := t.owners.Lookup(to.Unmap())
	switch {
	case sourceServed && destinationServed:
		return source, destination, flowkey.Internal
	case sourceServed:
		return source, source, flowkey.Out
	case destinationServed:
		return destination, destination, flowkey.In
	}
	return Nobody, Nobody, flowkey.Transit
}
