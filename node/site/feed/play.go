package feed

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/clock"
)

// ErrClockSet ends Play when the clock jumps. The site's windows then hold input
// under the wrong ticks, so the next Play needs a new site.
var ErrClockSet = errors.New("the clock has been set")

// NoFeed is why a site with no input is missing from the metrics of traffic.
const NoFeed = "the node has no feed; give it --interface, --flows or --read"

// Play feeds the site until ctx is done, and closes each tick a short grace
// after it on the wall clock. The windows belong to closed until it returns.
//
// The input is always read up to the tick first, so a slow or stalled machine makes
// ticks late but never wrong. Where frames were lost meanwhile, the site is missing.
// An input that turns out to be no capture at all is an error.
func Play(ctx context.Context, in *Input, site *Site, wall *clock.Clock, closed func(aggregate.Tick, []*aggregate.Window) error) error {
	_, sensing := in.source.(sensor)
	in.wall, in.current = wall, in.current || sensing
	site.began = tickOf(wall.Now().UnixNano())
	if in.shards > 1 {
		defer site.spread(in.shards)()
	}
	for tick := aggregate.Tick(min(in.Start.Unix(), wall.Now().Unix()) + 1); ; tick++ {
		due := tick.Time().Add(aggregate.Grace)
		for !in.Fill(site, tick) && ctx.Err() == nil {
			if _, set := wall.SteppedSince(in.steps); set {
				break
			}
		}
		if _, err := in.Ended(); err != nil && in.Failed() && !in.began && ctx.Err() == nil {
			return err
		}
		if err := in.await(ctx, wall, due); err != nil {
			return err
		}
		in.look(site, tick)
		if err := closed(tick, site.Tick(tick)); err != nil {
			return err
		}
	}
}

// look tells the site what it has not seen of the second that ends at tick.
func (in *Input) look(site *Site, tick aggregate.Tick) {
	switch source := in.source.(type) {
	case nil:
		in.blind = NoFeed
	case tap:
		in.blind = source.look(site, tick)
	}
	if in.Failed() || in.blind != "" {
		site.Blind()
	}
	in.blind = cmp.Or(in.blind, site.loss(tick))
	last := tickOf(in.latest)
	if in.end != nil && tick > last {
		site.endAt(last)
	}
}

// tickOf gives the tick that closes the second of a frame.
func tickOf(at int64) aggregate.Tick { return aggregate.Tick(at/int64(time.Second) + 1) }

// await waits for a moment on the wall clock. If that is set meanwhile, the input
// moves with it, and starts again.
func (in *Input) await(ctx context.Context, wall *clock.Clock, due time.Time) error {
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
		select {
		case <-time.After(min(due.Sub(now), time.Second)):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
