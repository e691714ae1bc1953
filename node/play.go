package node

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/serve"
	"github.com/treeline-net/treeline/node/site"
)

// play measures the site. When the clock is set, it starts again with empty
// windows, once the peers have said whether the new time is right.
func (n *Node) play(ctx context.Context) error {
	if err := n.awaitJoin(ctx); err != nil {
		return err
	}
	if exports := n.config.Input.Exports(); exports != nil && exports.Socket().Shortfall() != "" {
		n.config.Log.Warn("flow exports", "note", exports.Socket().Shortfall())
	}
	for since := n.config.Input.Start; ; {
		if err := n.playSince(ctx, since); !errors.Is(err, input.ErrClockSet) {
			return err
		}
		n.config.Log.Warn("the clock has been set, so the site's windows start again")
		n.inbox.Clear()
		n.gossip.CheckClock(ctx)
		if err := errors.Join(n.overlay.RefreshMembership(ctx, n.gossip), n.overlay.Restart(ctx)); err != nil {
			return err
		}
		// The old windows may have taken up to a second's input in advance.
		since = n.config.Input.Start.Add(time.Second)
	}
}

func (n *Node) playSince(ctx context.Context, since time.Time) error {
	config, in := &n.config, n.config.Input
	owns, err := config.compileOwns(in.Exports() != nil)
	if err != nil {
		return err
	}
	s, err := site.New(site.Config{
		Name: config.Site, Window: config.Window, KeepDuplicates: config.KeepDuplicates, Shards: in.Shards(),
		Since: aggregate.Tick(since.Add(time.Second - 1).Unix()), Memory: n.measured.Load().Memory,
		Metrics: n.metrics.Current().Metrics, Owns: owns, Rules: n.rules.Current(), Inbox: n.inbox,
	})
	if err != nil {
		return err
	}
	n.publish(s)
	defer n.publish(s) // with the last checkpoint
	defer s.Close()

	player, log := in.Play(s, config.Clock), inputLog{log: config.Log, in: in}
	for {
		tick, err := player.Next(ctx)
		if err != nil {
			return err
		}
		log.noteChanges()
		s.Follow(n.metrics.Current().Metrics, n.rules.Current())
		closed := s.Tick(tick)
		n.publish(s)
		// A skewed site's ticks are not the times that they name.
		if !n.gossip.ClockSkewed() {
			err = n.overlay.CloseTick(ctx, closed.Windows, closed.Batches...)
		}
		s.Reply() // after the trees, which have a deadline
		if err != nil {
			return err
		}
	}
}

// publish leaves the writing of a new checkpoint to keepSaving, so that no tick waits for the disk.
func (n *Node) publish(s *site.Site) {
	status := s.Status()
	described := describeSite(status, n.config.Input)
	if s.LastTick() != 0 {
		described.Tick = timestamppb.New(s.LastTick().Time())
	}
	before := n.measured.Swap(&serve.SiteStatus{Status: status, Described: described})
	if status.Memory.Checkpoint != before.Memory.Checkpoint {
		select {
		case n.checkpointed <- struct{}{}:
		default:
		}
	}
}

// Read waits until the site has closed a tick, and reads the window of a spec at it.
func (n *Node) Read(ctx context.Context, spec uint64, tick aggregate.Tick, keys []string) (aggregate.Report, error) {
	report, err := n.inbox.Read(ctx, spec, tick, keys)
	if n.gossip.ClockSkewed() {
		return aggregate.Report{}, errors.New("the site's clock is wrong")
	}
	return report, err
}
