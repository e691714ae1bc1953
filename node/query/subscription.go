package query

import (
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/config/priority"
)

// A Subscription keeps a topic in the cache until it is closed. It is for one goroutine.
type Subscription struct {
	cache *Cache
	entry *entry
	last  *cachedAnswer
}

// Subscribe follows the answers of a topic. It takes no worker: the class says only how
// near to the cache's limits it may go. The caller must close the subscription.
func (c *Cache) Subscribe(ctx context.Context, topic aggregate.Topic, class priority.Class) (*Subscription, error) {
	return c.subscribe(ctx, topic, class, func() error { return CheckTopic(c.overlay.Snapshot(), topic) })
}

// Follow calls take with each answer of a topic, until the subscription fails or ctx is done.
// The answers are shared.
func (c *Cache) Follow(
	ctx context.Context, topic aggregate.Topic, class priority.Class, take func(*aggregate.Answer),
) error {
	subscription, err := c.Subscribe(ctx, topic, class)
	if err != nil {
		return err
	}
	defer subscription.Close()
	for {
		answer, err := subscription.next(ctx, nil)
		if err != nil {
			return err
		}
		take(answer.Answer)
	}
}

// subscribe troubles the engine only for a new topic, and then only if check allows it.
func (c *Cache) subscribe(
	ctx context.Context, topic aggregate.Topic, class priority.Class, check func() error,
) (*Subscription, error) {
	subscription, err := c.join(topic, class, false)
	if subscription != nil || err != nil {
		return subscription, err
	}
	stopped := c.overlay.Ask(ctx, topic, func() bool {
		err = check()
		if err == nil {
			subscription, err = c.join(topic, class, true)
		}
		return err == nil
	})
	if stopped != nil {
		return nil, unavailable(stopped)
	}
	return subscription, err
}

// Close ends the subscription. Call it once.
func (s *Subscription) Close() {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	s.cache.subscribers--
	s.entry.subscribers--
	s.entry.used = time.Now()
}

// first waits for any answer, unless the host says that none is near.
func (s *Subscription) first(ctx context.Context) (*cachedAnswer, error) {
	return s.next(ctx, func(wait aggregate.Wait) error {
		now := s.cache.overlay.Now()
		if wait.Until.Time().Sub(now) > aggregate.Soon {
			return beforeFirstTick(wait.Metric, wait.Until, now)
		}
		return nil
	})
}

// next waits for a fresh answer other than the last that it gave, so a slow caller skips to the
// latest. It fails when ctx is done, or the metric is deleted. It shows giveUp, which may be nil,
// the host's word that there is no answer for a while.
func (s *Subscription) next(ctx context.Context, giveUp func(aggregate.Wait) error) (*cachedAnswer, error) {
	for {
		seen := s.look()
		if seen.ended != nil {
			return nil, seen.ended
		}
		if seen.latest != nil && seen.latest != s.last && time.Now().Before(seen.stale) {
			s.last = seen.latest
			return seen.latest, nil
		}
		if giveUp != nil && seen.wait.Until != 0 {
			if err := giveUp(seen.wait); err != nil {
				return nil, err
			}
		}
		if err := seen.awaitChange(ctx); err != nil {
			return nil, err
		}
	}
}

// look returns a copy of the entry, which can be read with no lock.
func (s *Subscription) look() entry {
	s.cache.mu.Lock()
	defer s.cache.mu.Unlock()
	return *s.entry
}

func (e *entry) awaitChange(ctx context.Context) error {
	select {
	case <-e.changed:
		return nil
	case <-ctx.Done():
		return status.FromContextError(ctx.Err()).Err()
	}
}

func beforeFirstTick(metric string, first aggregate.Tick, now time.Time) error {
	wait := max(first.Time().Sub(now), 0).Truncate(time.Second) + time.Second
	return retryAfter(wait, status.Newf(codes.Unavailable,
		`%s has no answer before its first tick, at %s; try again in %v, or let "treeline watch %[1]s" wait for it`,
		metric, first.Time().Format(time.RFC3339), wait))
}
