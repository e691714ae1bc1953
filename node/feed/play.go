package feed

import (
	"context"
	"time"

	"github.com/treeline-net/treeline/aggregate"
)

// Play feeds the site until ctx is done, and closes each tick a short grace
// after it on the wall clock. The windows belong to closed until it returns.
//
// A file is always read up to the tick first, so a slow machine makes ticks late
// but never wrong. An input that turns out to be no capture at all is an error.
func Play(ctx context.Context, in *Input, site *Site, closed func(aggregate.Tick, []*aggregate.Window) error) error {
	first := time.Now()
	if in.Start.Before(first) {
		first = in.Start
	}
	for tick := aggregate.Tick(first.Unix() + 1); ; tick++ {
		due := tick.Time().Add(aggregate.Grace)
		for !in.Fill(site, tick) && ctx.Err() == nil {
			if in.tap && time.Now().After(due) {
				break // what comes later counts in the next tick, as late
			}
		}
		if _, err := in.Ended(); err != nil && in.Failed() && !in.began && ctx.Err() == nil {
			return err
		}
		if in.Failed() {
			site.Blind()
		}
		// Timers do not follow the wall clock when it is set back, so look again.
		for wait := time.Until(due); wait > 0 || ctx.Err() != nil; wait = time.Until(due) {
			select {
			case <-time.After(min(wait, time.Second)):
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		if err := closed(tick, site.Tick(tick)); err != nil {
			return err
		}
	}
}
