package node

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/metric"
	"github.com/treeline-net/treeline/node/serve"
	"github.com/treeline-net/treeline/node/site/feed"
	"github.com/treeline-net/treeline/node/site/siterules"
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
		if err := n.playSince(ctx, since); !errors.Is(err, feed.ErrClockSet) {
			return err
		}
		n.config.Log.Warn("the clock has been set, so the site's windows start again")
		n.records.Clear()
		n.events.Clear()
		n.gossip.CheckClock(ctx)
		if err := errors.Join(n.overlay.RefreshMembership(ctx, n.gossip), n.overlay.Restart(ctx)); err != nil {
			return err
		}
		// The old windows may have taken up to a second's input in advance.
		since = n.config.Input.Start.Add(time.Second)
	}
}

func (n *Node) playSince(ctx context.Context, since time.Time) error {
	config, input := &n.config, n.config.Input
	rules := siterules.New(config.Site, n.rules.Current(), &n.events)
	rules.Resume(*n.checkpoint.Load(), config.Window)
	defer n.keepCheckpoint(rules)
	site, err := feed.NewSite(feed.Config{
		Site: config.Site, Window: config.Window, KeepDuplicates: config.KeepDuplicates,
		Since: aggregate.Tick(since.Add(time.Second - 1).Unix()), Baselines: *n.baselines.Load(),
		Metrics: func() []*metric.Metric { return n.catalog.Current().Metrics }, Owns: n.owns, Records: &n.records, Ends: rules,
	})
	if err != nil {
		return err
	}
	n.measured.Store(&serve.SiteStatus{Described: describeSite(site, input)})
	noted, blind := false, ""
	logged := 0 // notes on exports
	return feed.Play(ctx, input, site, config.Clock, func(tick aggregate.Tick, windows []*aggregate.Window) error {
		if ended, err := input.Ended(); ended && !noted {
			noteEnd(config.Log, input, err)
			noted = true
		}
		if now := input.Blind(); now != blind {
			noteSight(config.Log, input)
			blind = now
		}
		logged = noteExports(config.Log, input, logged)
		select {
		case done := <-n.relearn:
			site.Relearn()
			defer close(done)
		default:
		}
		n.baselines.Store(new(site.Baselines()))
		batches := n.runRules(rules, site, tick, windows)
		measured := describeSite(site, input)
		measured.Tick = timestamp(tick)
		n.measured.Store(&serve.SiteStatus{Described: measured, Rules: rules.Status()})
		if n.gossip.ClockSkewed() {
			return nil // its ticks are not the times that they name
		}
		defer n.readings.serve(config.Site, site, tick) // after the tree, which has a deadline
		return n.overlay.CloseTick(ctx, windows, batches...)
	})
}

// noteExports logs the notes after those that it has logged, and returns how many there are.
func noteExports(log *slog.Logger, input *feed.Input, logged int) int {
	if input.Exports() == nil {
		return 0
	}
	notes := input.Exports().Notes()
	for _, note := range notes[logged:] {
		level := slog.LevelInfo
		if note.Change != "" {
			level = slog.LevelWarn
		}
		log.Log(context.Background(), level, "flow exports", "note", note.String())
	}
	return len(notes)
}

func noteSight(log *slog.Logger, input *feed.Input) {
	if cause := input.Blind(); cause != "" {
		log.Warn("the site cannot see, so answers name it as missing", "input", input.Name, "cause", cause)
	} else {
		log.Info("the site can see", "input", input.Name)
	}
}

func noteEnd(log *slog.Logger, input *feed.Input, cause error) {
	if log = log.With("input", input.Name); cause != nil {
		log = log.With("cause", cause)
	}
	switch {
	case input.Failed():
		log.Error("the input is gone, so answers name this site as missing; restart the node with a working one")
	case cause != nil:
		log.Warn("the capture is cut short; the site is missing once its window has passed")
	default:
		log.Info("the capture has ended; the site is missing once its window has passed")
	}
}
