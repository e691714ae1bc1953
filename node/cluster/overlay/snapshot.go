package overlay

import (
	"net/netip"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
)

// A Snapshot is what a node knows of its cluster at one moment. It is never changed.
type Snapshot struct {
	Site dht.Site
	// Membership goes by gossip alone, on which nodes come to agree.
	gossip.Membership
	// Agreed is the membership as a view, for choices that all nodes must make alike.
	Agreed dht.View
	// View is the engine's, in which hosts that it has found silent are down too.
	View dht.View
	// Specs are those of the engine's metrics.
	Specs []aggregate.Spec
	// Hashes has that of the spec of each of its trees, of a metric or of rules.
	Hashes map[aggregate.Tree]uint64

	grown    time.Time     // when the roster last gained a site
	replaced chan struct{} // closed by the next
}

// Snapshot returns the latest. It takes no lock.
func (o *Overlay) Snapshot() *Snapshot { return o.snapshot.Load() }

// Address is where a site's node serves gRPC. It is not valid if that is unknown.
func (o *Overlay) Address(site dht.Site) netip.AddrPort { return o.Snapshot().Addresses[site] }

// Spec returns the spec of a metric, or nil.
func (s *Snapshot) Spec(name string) *aggregate.Spec {
	for i := range s.Specs {
		if s.Specs[i].Name == name {
			return &s.Specs[i]
		}
	}
	return nil
}

// SpecHash is 0 for a metric that the engine lacks.
func (s *Snapshot) SpecHash(metric string) uint64 { return s.Hashes[aggregate.Tree{Metric: metric}] }

// publish replaces the snapshot by a changed copy. Only the engine's goroutine may.
func (o *Overlay) publish(change func(*Snapshot)) {
	last := o.Snapshot()
	next := *last
	change(&next)
	next.View, next.replaced = o.engine.View(), make(chan struct{})
	o.snapshot.Store(&next)
	close(last.replaced)
}

// publishView tells of the hosts that the engine has found silent, or heard again.
func (o *Overlay) publishView() {
	before, now := o.Snapshot().View, o.engine.View()
	if !slices.Equal(before.Down, now.Down) || !slices.Equal(before.Declined, now.Declined) {
		o.publish(func(*Snapshot) {})
	}
}
