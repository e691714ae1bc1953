package node

import (
	"context"
	"errors"
	"maps"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/serves"
	"github.com/treeline-net/treeline/node/serve"
	"github.com/treeline-net/treeline/node/site"
)

// A Replay is a node that runs in capture time, with no deadlines and a fixed
// roster. All the nodes of a replay must Play the same ticks.
type Replay struct {
	name     dht.Site
	specs    []aggregate.Spec
	schedule *serves.Schedule
	input    *input.Input
	site     *site.Site
	overlay  *overlay.Overlay
	kept     *kept.Import // nil if it keeps no flows
	lastRead aggregate.Tick
	listener net.Listener
	broken   context.Context // done, with the cause, once a stream is lost

	lose context.CancelCauseFunc

	mu      sync.Mutex
	answers []*aggregate.Answer
}

// Progress is where a site stands after some ticks.
type Progress struct {
	Answers []*aggregate.Answer // of the zones that it hosts
	Drained bool                // all its windows are empty
	Next    time.Time           // of its next packet or timer; zero if there is none
	// LastRead is the last tick that began with some of its capture still to be read.
	LastRead aggregate.Tick
}

// NewReplay binds a free port on loopback, which Run releases. Of the config it
// uses the site, window, duplicates, input, KeepIn and log.
// The claims, if any, are of the replay's sites.
func NewReplay(config Config, claims ...serves.Claim) (*Replay, error) {
	if err := CheckWindow(config.Window); err != nil {
		return nil, err
	}
	r := &Replay{name: config.Site, specs: builtin.Specs(config.Window), input: config.Input}
	schedule := serves.Always(claims)
	if schedule.At(0).Empty() {
		r.specs = builtin.Unserved(config.Window)
	}
	r.schedule = schedule
	var err error
	var keeper site.Keeper
	if config.KeepIn != "" {
		r.kept, err = kept.NewImport(config.KeepIn)
		if err != nil {
			return nil, err
		}
		keeper = r.kept.Begin()
	}
	// A site counts as silent before its first packet, so it is never warming.
	r.site, err = site.New(site.Config{
		Name: config.Site, Metrics: metric.Plain(r.specs), Window: config.Window, KeepDuplicates: config.KeepDuplicates,
		Since: -aggregate.MaxWindowTicks, Serves: schedule, Roster: schedule.At(0).Sites, Keeper: keeper,
	})
	if err != nil {
		return nil, err
	}
	r.overlay, err = overlay.New(overlay.Config{Site: config.Site, Specs: r.specs, Log: config.Log})
	if err != nil {
		return nil, err
	}
	r.overlay.Observe(r.take)
	r.broken, r.lose = context.WithCancelCause(context.Background())
	r.listener, err = net.Listen("tcp", "127.0.0.1:0")
	return r, err
}

// Address is where the other nodes of the replay reach this one.
func (r *Replay) Address() netip.AddrPort { return addressOf(r.listener) }

// Run serves the other nodes until ctx is done. It goes on after Play has
// failed, so that they do not take this node for the cause.
func (r *Replay) Run(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return r.overlay.Run(ctx) })
	group.Go(func() error { return serve.RunLinks(ctx, r.overlay, r.listener) })
	return group.Wait()
}

// Begin fixes the roster. Every node must have begun before any plays.
func (r *Replay) Begin(ctx context.Context, addresses map[dht.Site]netip.AddrPort) error {
	roster, err := dht.NewRoster(slices.Collect(maps.Keys(addresses))...)
	if err != nil {
		return err
	}
	if err := r.overlay.SetMembership(ctx, gossip.Membership{Roster: roster, Addresses: addresses}); err != nil {
		return err
	}
	r.site.FollowServes(r.schedule, roster.Sites())
	view := r.overlay.Snapshot().View
	for _, spec := range r.specs {
		for _, zone := range view.Zones() {
			host, _ := view.Host(spec.Name, zone)
			topic := aggregate.Topic{Metric: spec.Name, Zone: zone}
			if err := r.overlay.Ask(ctx, topic, func() bool { return host == r.name }); err != nil {
				return err
			}
		}
	}
	return nil
}

// Play closes the ticks from first to last. It closes each only once it has the
// grants of the one before, so the answers do not depend on any node's speed.
// It fails once a stream has been lost.
func (r *Replay) Play(ctx context.Context, first, last aggregate.Tick) (Progress, error) {
	for tick := first; tick <= last; tick++ {
		if err := r.playTick(ctx, tick); err != nil {
			return Progress{}, err
		}
	}
	progress := Progress{Drained: r.site.Idle() || r.input.Outlived(r.site), LastRead: r.lastRead}
	for _, upcoming := range []func() (int64, bool){r.input.Peek, r.site.NextTimer} {
		if at, ok := upcoming(); ok && (progress.Next.IsZero() || at < progress.Next.UnixNano()) {
			progress.Next = time.Unix(0, at)
		}
	}
	// Grants come down from the root, so every vertex above this site has settled.
	r.mu.Lock()
	defer r.mu.Unlock()
	progress.Answers, r.answers = r.answers, nil
	return progress, context.Cause(r.broken)
}

func (r *Replay) playTick(ctx context.Context, tick aggregate.Tick) error {
	if _, more := r.input.Peek(); more {
		r.lastRead = tick
	}
	for !r.input.Fill(r.site, tick) {
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	r.input.LookAtCaptured(r.site, tick)
	granted, err := r.overlay.ReplayTick(ctx, r.site.Tick(tick).Windows)
	if err != nil {
		return err
	}
	select {
	case <-granted:
		return nil
	case <-r.broken.Done():
		return context.Cause(r.broken)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Finish puts the flows that the site has kept in their folder.
func (r *Replay) Finish() error {
	if r.kept == nil {
		return nil
	}
	return errors.Join(r.kept.Commit(), r.kept.Close())
}

func (r *Replay) take(update overlay.Update) {
	if update.Lost != nil {
		r.lose(update.Lost)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.answers = append(r.answers, update.Answers...)
}
