package query

import (
	"context"
	"log/slog"
	"net/netip"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/site/flood/floods"
	"github.com/treeline-net/treeline/node/sleep"
)

// hostCheck is how often a node looks whether it has become the root's host, or ceased to be.
const hostCheck = time.Second

// A FloodRelay tells the sites of floods that only their sum shows. It works at the host of the root,
// where the answers cost nothing, and writes to the ledger only when an attack begins or ends.
type FloodRelay struct {
	Site   dht.Site
	Cache  *Cache
	Floods *floods.Catalog
	Log    *slog.Logger
}

// Run relays while this node is the host, until ctx is done.
func (r *FloodRelay) Run(ctx context.Context) error {
	for {
		if r.isHost() {
			r.relay(ctx)
		}
		if !sleep.For(ctx, hostCheck) {
			return nil
		}
	}
}

func (r *FloodRelay) isHost() bool {
	host, _ := r.Cache.overlay.Snapshot().View.Host(builtin.Floods, dht.Root)
	return host == r.Site
}

// relay returns once this node is no longer the host, or the answers fail.
func (r *FloodRelay) relay(ctx context.Context) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	var tracker *flood.Tracker
	topic := aggregate.Topic{Metric: builtin.Floods, Zone: dht.Root}
	_ = r.Cache.Follow(ctx, topic, priority.Critical, func(a *aggregate.Answer) { // Run tries again
		if !r.isHost() {
			stop()
			return
		}
		if tracker == nil || a.Tick < tracker.Tick() { // the clock has been set back
			tracker = r.resume(a)
		}
		tracker.Observe(a, r.Floods.Current().Settings)
		r.tell(tracker.Open())
	})
}

func (r *FloodRelay) tell(attacks []flood.Attack) {
	var targets []netip.Prefix
	for _, attack := range attacks {
		targets = append(targets, attack.Target)
	}
	if err := r.Floods.SetFlooded(targets); err != nil {
		r.Log.Warn("the sites cannot be told of a flood", "cause", err)
	}
}

// resume takes up the attacks that the last host told of.
func (r *FloodRelay) resume(a *aggregate.Answer) *flood.Tracker {
	tracker := &flood.Tracker{}
	for _, target := range r.Floods.Flooded() {
		tracker.Resume(flood.Attack{Flood: flood.Flood{Target: target}, Raised: a.Tick, Seen: a.Tick})
	}
	return tracker
}
