package ledger

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// A ClusterID tells clusters apart, even those that share a secret. It is never 0.
//
// A new store is a cluster of one, with a random ID. When nodes with two IDs meet, they
// swap profiles, and both work out from those whether one follows the other by taking
// its ID. A node may follow only if no cluster loses by it:
//
//   - It has no sites of its own: the other's roster has them all, at the same
//     addresses. So a wiped node is taken back.
//   - Its cluster has no settings, and a --join led from one to the other. So new nodes
//     form one cluster in any order. It leaves its former ID in the ledger, which does
//     for the rest of its cluster what the --join did for it.
//   - It has never met another node, and calls the --join that it already had when it
//     took its first setting. Its settings were meant for that cluster.
//   - Both come from stores of format 1, which had no ID, and those had a site at the
//     same address. They were one cluster all along.
//   - Another node of its cluster has followed for one of these reasons, and has taken
//     the settings along.
//
// If neither may follow, they stay apart. A node moves alone and leaves its roster
// behind, so one that was wrong about its cluster cannot draw the others after it.
type ClusterID uint64

func (id ClusterID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// withSettings is the value of a Former entry whose node brought settings.
const withSettings = "with settings"

// An identity is what a store holds of its cluster, beside the entries.
type identity struct {
	ID      ClusterID `json:"id"`
	Settled bool      `json:"settled,omitempty"` // the cluster has settings, though they may not have arrived
	Seeds   string    `json:"seeds,omitempty"`   // the node's, when it last started without settings
	// Level is the last minute in which the node ran and was not Behind, in Unix seconds.
	Level int64 `json:"level,omitempty"`
}

func (o Owner) seeds() string { return strings.Join(slices.Sorted(slices.Values(o.Seeds)), " ") }

// found gives an ID to a store that has none. Those of format 1 that have the same
// roster come to the same ID, and the others find each other by their origins.
func (l *Ledger) found() {
	l.cluster.ID = ClusterID(1 + rand.Uint64N(math.MaxUint64))
	origins := originsOf(slices.Collect(maps.Values(l.entries)))
	for _, e := range origins {
		l.replace(e.Key(), e)
	}
	if len(origins) > 0 {
		l.cluster.ID = ClusterID(xxhash.Sum64String(origins[0].Name) | 1)
	}
}

// originsOf returns the Origin entries, in order, for a ledger of format 1.
func originsOf(entries []Entry) []Entry {
	var origins []Entry
	for _, site := range roster(entries) {
		origins = append(origins, mark(Origin, fmt.Sprintf("%016x", xxhash.Sum64String(site.Name+" "+site.Value))))
	}
	slices.SortFunc(origins, func(a, b Entry) int { return cmp.Compare(a.Name, b.Name) })
	return origins
}

// mark is an entry that is the same whoever writes it.
func mark(kind Kind, name string) Entry { return Entry{Kind: kind, Name: name, Version: 1} }

// roster picks the Site entries of the sites that are not retired.
func roster(entries []Entry) []Entry {
	retired := Profile{Entries: entries}.values(Retired)
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool {
		_, isRetired := retired[e.Name]
		return e.Kind != Site || e.Deleted || isRetired
	})
}

// Cluster is the cluster to which the ledger belongs.
func (l *Ledger) Cluster() ClusterID {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cluster.ID
}

// A Profile is what a node tells one of another cluster. It holds no setting.
type Profile struct {
	Cluster ClusterID
	Site    string
	Settled bool    // its cluster has settings
	Joining bool    // it has called the other node as a seed
	Waiting bool    // it has never met another node, and has had these seeds since before its settings
	Entries []Entry // its roster, origins and former IDs
}

// Profile describes the ledger's cluster, for a call to a seed or for any other.
func (l *Ledger) Profile(joining bool) Profile {
	l.mu.Lock()
	defer l.mu.Unlock()
	all := slices.Collect(maps.Values(l.entries))
	p := Profile{Cluster: l.cluster.ID, Site: l.owner.Site, Settled: l.cluster.Settled, Joining: joining}
	p.Entries = roster(all)
	if !p.Lists(p.Site) {
		p.Entries = append(p.Entries, Entry{Kind: Site, Name: p.Site, Version: 1, Value: l.owner.Address})
	}
	p.Waiting = l.cluster.Seeds == l.owner.seeds()
	for _, e := range all {
		if e.Kind == Origin || e.Kind == Former {
			p.Entries = append(p.Entries, e)
		}
		if e.Kind == Site && e.Name != p.Site {
			p.Waiting = false
		}
	}
	return p
}

func (p Profile) values(kind Kind) map[string]string {
	values := map[string]string{}
	for _, e := range p.Entries {
		if e.Kind == kind && !e.Deleted {
			values[e.Name] = e.Value
		}
	}
	return values
}

// Lists reports whether a site of this name is on the roster.
func (p Profile) Lists(site string) bool {
	_, found := p.values(Site)[site]
	return found
}

// Sites is the size of the roster.
func (p Profile) Sites() int { return len(p.values(Site)) }

func overlap(a, b map[string]string) bool {
	for name := range a {
		if _, found := b[name]; found {
			return true
		}
	}
	return false
}

func (p Profile) sharesOrigin(other Profile) bool {
	return overlap(p.values(Origin), other.values(Origin))
}

func (p Profile) ids() map[string]string {
	ids := p.values(Former)
	ids[p.Cluster.String()] = ""
	return ids
}

// within reports whether the other's roster has all of p's sites, at the same addresses.
func (p Profile) within(other Profile) bool {
	addresses := other.values(Site)
	for site, address := range p.values(Site) {
		if addresses[site] != address {
			return false
		}
	}
	return true
}

// mayFollow reports whether p's node can go over to the other's cluster with no harm to either.
func (p Profile) mayFollow(other Profile) bool {
	invited := p.Joining || other.Joining || overlap(p.ids(), other.ids())
	moved := other.values(Former)[p.Cluster.String()] == withSettings
	return p.within(other) || invited && !p.Settled || p.Waiting && p.Joining || p.sharesOrigin(other) || moved
}

// Follows reports whether p's node is the one to go over. It is never true both ways.
func (p Profile) Follows(other Profile) bool {
	if !p.mayFollow(other) || !other.mayFollow(p) {
		return p.mayFollow(other)
	}
	// The first of these that tells them apart decides. They spare the more
	// established cluster the move, and end on one that all nodes of both see alike.
	for _, yields := range [][2]bool{
		{!p.Settled, !other.Settled},
		{p.within(other), other.within(p)},
		{p.Sites() == 1, other.Sites() == 1},
		{len(p.values(Origin)) == 0, len(other.values(Origin)) == 0},
		{p.Sites() == 1 && p.Joining, other.Sites() == 1 && other.Joining}, // many may be calling one seed
	} {
		if yields[0] != yields[1] {
			return yields[0]
		}
	}
	return p.Cluster > other.Cluster
}

// Follow moves the ledger to the other's cluster, if it is still as its own profile says.
func (l *Ledger) Follow(own, other Profile) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cluster.ID != own.Cluster || l.cluster.Settled != own.Settled || other.Cluster == 0 {
		return
	}
	// A profile is not signed, so where sites are, it cannot talk a cluster with settings out of its roster.
	if !own.sharesOrigin(other) && !other.within(own) && (l.trust == nil || !own.Settled) {
		for key, e := range l.entries {
			if e.Kind == Origin || (e.Kind == Site || e.Kind == Left) && e.Name != own.Site {
				l.replace(key, Entry{})
			}
		}
	}
	l.cluster = identity{ID: other.Cluster, Settled: own.Settled || other.Settled}
	former := mark(Former, own.Cluster.String())
	if own.Settled {
		former.Value = withSettings
	}
	l.take(former)
	l.unspread = append(l.unspread, former)
	for _, e := range other.Entries {
		if e.Kind == Site && e.Version == 1 && e.Proof == "" && l.trust != nil {
			continue // it stands in for the entry that the other has yet to write
		}
		l.take(e)
	}
}
