// Package feed runs a live site: it plays the input into it by the wall clock, hands each tick to
// the overlay, and keeps in the store what the site has learnt. It owns the site's goroutine.
// Others read the Status that it publishes after each tick, and write to the site's Inbox.
package feed

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/field"
	"github.com/treeline-net/treeline/node/metric/serves"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/site/flood/floods"
)

// Config sets up a Feed.
type Config struct {
	Site           dht.Site
	Window         time.Duration
	KeepDuplicates bool
	Judging        site.Judging
	Owns           *field.Predicate
	Input          *input.Input
	Memory         site.Memory        // from Recall
	Keeper         func() site.Keeper // for each start of the site; it may give nil

	Metrics *metric.Catalog
	Rules   *catalog.Catalog
	Serves  *serves.Catalog
	Floods  *floods.Catalog
	Overlay *overlay.Overlay
	Gossip  *gossip.Gossip
	Ledger  *ledger.Ledger
	Store   *store.Store // nil to keep nothing
	Folder  string       // of the store
	Clock   *clock.Clock
	Log     *slog.Logger
}

// A Feed is a live site with its input. It is safe for concurrent use.
type Feed struct {
	Config
	Inbox *site.Inbox

	status       atomic.Pointer[Status]
	saveFailure  atomic.Pointer[error] // of the last write to the store
	checkpointed chan struct{}         // tells of a new checkpoint of the site's rules

	saving sync.Mutex
	saved  learnt // what the store has
}

// Status is the site as of one tick. It is never changed.
type Status struct {
	site.Status
	// Described is the site's part of a node's status. It is nil until the feed runs.
	Described *treelinev1.StatusResponse
}

// New returns a feed that has read nothing yet.
func New(config Config) *Feed {
	f := &Feed{Config: config, Inbox: site.NewInbox(config.Site, config.Clock.Now), checkpointed: make(chan struct{}, 1)}
	f.saved.memory = config.Memory
	f.status.Store(&Status{Status: site.Status{Memory: config.Memory}})
	return f
}

// Status returns the latest. It takes no lock.
func (f *Feed) Status() *Status { return f.status.Load() }

// Run measures the site until ctx is done. When the clock is set, it starts again with
// empty windows, once the peers have said whether the new time is right.
func (f *Feed) Run(ctx context.Context) error {
	if exports := f.Input.Exports(); exports != nil && exports.Socket().Shortfall() != "" {
		f.Log.Warn("flow exports", "note", exports.Socket().Shortfall())
	}
	for since := f.Input.Start; ; {
		if err := f.playSince(ctx, since); !errors.Is(err, input.ErrClockSet) {
			return err
		}
		f.Log.Warn("the clock has been set, so the site's windows start again")
		f.Inbox.Clear()
		f.Gossip.CheckClock(ctx)
		if err := errors.Join(f.Overlay.RefreshMembership(ctx, f.Gossip), f.Overlay.Restart(ctx)); err != nil {
			return err
		}
		// The old windows may have taken up to a second's input in advance.
		since = f.Input.Start.Add(time.Second)
	}
}

func (f *Feed) playSince(ctx context.Context, since time.Time) error {
	in := f.Input
	s, err := site.New(site.Config{
		Name: f.Site, Window: f.Window, KeepDuplicates: f.KeepDuplicates, Shards: in.Shards(),
		Since: aggregate.Tick(since.Add(time.Second - 1).Unix()), Memory: f.Status().Memory,
		Serves: f.Serves.Current(), Roster: f.Overlay.Snapshot().Roster.Sites(),
		Metrics: f.Metrics.Current().Metrics, Owns: f.Owns, Rules: f.Rules.Current(), Inbox: f.Inbox,
		Floods: f.Floods.Current().Settings, FlowKey: uint64(f.Ledger.Cluster()), Keeper: f.Keeper(), Judging: f.Judging,
	})
	if err != nil {
		return err
	}
	f.publish(s)
	defer f.publish(s) // with the last checkpoint
	defer s.Close()

	player, log := in.Play(s, f.Clock), inputLog{log: f.Log, in: in}
	for {
		tick, err := player.Next(ctx)
		if err != nil {
			return err
		}
		log.noteChanges()
		s.FollowServes(f.Serves.Current(), f.Overlay.Snapshot().Roster.Sites())
		// They are refreshed one after the other, and no rule may hear of keys from under another mask.
		if metrics, rules := f.Metrics.Current(), f.Rules.Current(); metrics.Mask == rules.Mask {
			s.Follow(metrics.Metrics, rules)
		}
		s.FollowFloods(f.Floods.Current().Settings, f.Floods.Flooded())
		s.SetFlowKey(uint64(f.Ledger.Cluster()))
		if err := f.Overlay.BeginTick(ctx); err != nil {
			return err
		}
		closed := s.Tick(tick)
		f.publish(s)
		// A skewed site's ticks are not the times that they name.
		if !f.Gossip.ClockSkewed() {
			err = f.Overlay.CloseTick(ctx, closed.Windows, closed.Batches...)
		}
		s.Reply() // after the trees, which have a deadline
		if err != nil {
			return err
		}
	}
}

// publish leaves the writing of a new checkpoint to KeepSaving, so that no tick waits for the disk.
func (f *Feed) publish(s *site.Site) {
	status := s.Status()
	described := describeSite(status, f.Input)
	if s.LastTick() != 0 {
		described.Tick = timestamppb.New(s.LastTick().Time())
	}
	before := f.status.Swap(&Status{Status: status, Described: described})
	if status.Memory.Checkpoint != before.Memory.Checkpoint {
		select {
		case f.checkpointed <- struct{}{}:
		default:
		}
	}
}

// Read waits until the site has closed a tick, and reads the window of a spec at it.
func (f *Feed) Read(ctx context.Context, spec uint64, tick aggregate.Tick, keys []string) (aggregate.Report, error) {
	report, err := f.Inbox.Read(ctx, spec, tick, keys)
	if f.Gossip.ClockSkewed() {
		return aggregate.Report{}, errors.New("the site's clock is wrong")
	}
	return report, err
}
