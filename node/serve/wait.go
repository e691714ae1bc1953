package serve

import (
	"context"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/treeline-net/treeline/aggregate"
)

// Postpone takes the engine's word that some topics have no answer for a while.
func (a *Answers) Postpone(waits []aggregate.Wait) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, wait := range waits {
		if t := a.topics[wait.Topic]; t != nil {
			close(t.changed)
			t.wait, t.changed = wait, make(chan struct{})
		}
	}
}

// after waits for an answer other than last. A slow reader gets the latest.
func (a *Answers) after(ctx context.Context, t *topic, last *edition) (*edition, error) {
	return a.await(ctx, t, last, func(aggregate.Wait) error { return nil })
}

// soon waits for any answer, unless it hears that none is near.
func (a *Answers) soon(ctx context.Context, t *topic) (*edition, error) {
	return a.await(ctx, t, nil, func(wait aggregate.Wait) error {
		if now := a.node.Now(); wait.Until.Time().Sub(now) > aggregate.Soon {
			return beforeFirstTick(wait.Metric, wait.Until, now)
		}
		return nil
	})
}

func (a *Answers) await(ctx context.Context, t *topic, last *edition, giveUp func(aggregate.Wait) error) (*edition, error) {
	for {
		a.mu.Lock()
		seen := *t
		a.mu.Unlock()
		if seen.ended != nil || seen.latest != nil && seen.latest != last && time.Now().Before(seen.stale) {
			return seen.latest, seen.ended
		}
		if seen.wait.Until != 0 {
			if err := giveUp(seen.wait); err != nil {
				return nil, err
			}
		}
		select {
		case <-seen.changed:
		case <-ctx.Done():
			return nil, status.FromContextError(ctx.Err()).Err()
		}
	}
}

func beforeFirstTick(metric string, first aggregate.Tick, now time.Time) error {
	wait := max(first.Time().Sub(now), 0).Truncate(time.Second) + time.Second
	failure, err := status.Newf(codes.Unavailable, "%s has no answer before its first tick, at %s; try again in %v, or let \"treeline watch %[1]s\" wait for it",
		metric, first.Time().Format(time.RFC3339), wait).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
	if err != nil {
		return err
	}
	return failure.Err()
}
