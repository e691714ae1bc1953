package input

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/site"
	"github.com/treeline-net/treeline/node/sleep"
)

// ErrClockSet ends a Player when the clock jumps. The site's windows then hold input
// under the wrong ticks, so the next one needs a new site.
var ErrClockSet = errors.New("the clock has been set")

// NoFeed is why a site with no input is missing from the metrics of traffic.
const NoFeed = "the node has no feed; give it --interface, --flows or --read"

// A Player feeds a site by the wall clock.
type Player struct {
	in   *Input
	to   *site.Site
	tick aggregate.Tick // the last that Next gave
}

// Play returns a player whose first tick follows the input's Start.
func (in *Input) Play(to *site.Site, wall *clock.Clock) *Player {
	in.wall = wall
	to.Begin(tickOf(wall.Now().UnixNano()))
	return &Player{in: in, to: to, tick: aggregate.Tick(min(in.Start.Unix(), wall.Now().Unix()))}
}

// Next gives the site its next second, and returns a short grace after that has ended.
// The caller then closes the tick.
//
// The input is always read up to the tick first, so a slow or stalled machine makes
// ticks late but never wrong. Where frames were lost meanwhile, the site is missing.
// An input that turns out to be no capture at all is an error.
func (p *Player) Next(ctx context.Context) (aggregate.Tick, error) {
	p.tick++
	in := p.in
	p.fill(ctx)
	if _, err := in.Ended(); err != nil && in.Failed() && !in.began && ctx.Err() == nil {
		return 0, err
	}
	if err := in.await(ctx, p.tick.Time().Add(aggregate.Grace)); err != nil {
		return 0, err
	}
	in.look(p.to, p.tick)
	return p.tick, nil
}

// fill gives up when ctx is done or the clock is set, which await then reports.
func (p *Player) fill(ctx context.Context) {
	for {
		complete := p.in.Fill(p.to, p.tick)
		if complete || ctx.Err() != nil {
			return
		}
		if _, set := p.in.wall.SteppedSince(p.in.steps); set {
			return
		}
	}
}

// look tells the site what it has not seen of the second that ends at tick.
func (in *Input) look(to *site.Site, tick aggregate.Tick) {
	switch source := in.source.(type) {
	case nil:
		in.blind = NoFeed
	case tap:
		in.blind = source.look(to, tick)
	}
	if in.Failed() || in.blind != "" {
		to.Blind(tick)
	}
	in.blind = cmp.Or(in.blind, to.Loss(tick), to.Misplaced(tick))
	in.drops = to.Drops(tick)
	last := tickOf(in.latest)
	if in.end != nil && tick > last {
		to.End(last)
	}
}

// tickOf gives the tick that closes the second of a frame.
func tickOf(at int64) aggregate.Tick { return aggregate.Tick(at/int64(time.Second) + 1) }

// await waits for a moment on the wall clock. If that is set meanwhile, the input
// moves with it, and starts again.
func (in *Input) await(ctx context.Context, due time.Time) error {
	wall := in.wall
	for ctx.Err() == nil {
		now := wall.Now()
		if step, set := wall.SteppedSince(in.steps); set {
			in.steps += step
			in.Start, in.latest = wall.Now(), 0
			if in.current {
				in.held = false // it bears the old time, and later frames the new
			} else {
				in.Shift(step)
			}
			return ErrClockSet
		}
		if !now.Before(due) {
			return nil
		}
		sleep.For(ctx, min(due.Sub(now), time.Second))
	}
	return ctx.Err()
}
