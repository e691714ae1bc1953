package query

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/rules/catalog"
	"github.com/treeline-net/treeline/node/sleep"
)

// Limits on what a node follows for its clients. Past them it has no room.
const (
	MaxTopics      = 1024
	MaxSubscribers = 1 << 14 // watches, and queries that wait for a first answer
)

// linger is how long a topic is still fetched after its last reader, so that
// somebody who polls is served from the cache.
const linger = 15 * time.Second

// failoverTime is how long past its next tick an answer is still served. An older one
// would pass for the present.
const failoverTime = 5 * time.Second

// A Cache holds the latest answer of each topic that is being asked. The node fetches
// it once a tick, however many read it. It is safe for concurrent use.
type Cache struct {
	overlay *overlay.Overlay
	rules   *catalog.Catalog

	// Entries come and go only on the engine's goroutine, in step with its asks.
	mu          sync.Mutex
	entries     map[aggregate.Topic]*entry
	subscribers int
}

type entry struct {
	latest      *cachedAnswer
	journal     journal        // of a topic of events
	stale       time.Time      // when latest is too old to begin with
	wait        aggregate.Wait // its host's last word, if that was no answer
	ended       error          // set once its metric is deleted
	changed     chan struct{}  // closed when any of those changes
	subscribers int
	used        time.Time
}

func (e *entry) wake() {
	close(e.changed)
	e.changed = make(chan struct{})
}

// NewCache returns an empty cache. The overlay's updates must be passed to Take.
func NewCache(overlay *overlay.Overlay, rules *catalog.Catalog) *Cache {
	return &Cache{overlay: overlay, rules: rules, entries: map[aggregate.Topic]*entry{}}
}

// Take takes an update from the overlay. It never waits for a subscriber.
func (c *Cache) Take(update overlay.Update) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(update.Replaced)+len(update.Deleted) > 0 {
		c.invalidate(update)
	}
	for _, wait := range update.Waits {
		if e := c.entries[wait.Topic]; e != nil {
			e.wait = wait
			e.wake()
		}
	}
	for _, answer := range update.Answers {
		e := c.entries[answer.Topic]
		if e == nil {
			continue
		}
		e.latest, e.wait = &cachedAnswer{Answer: answer}, aggregate.Wait{}
		e.stale = time.Now().Add(answer.Every + failoverTime)
		if answer.Tree().OfEvents() {
			e.journal.add(answer)
		}
		e.wake()
	}
}

// invalidate drops the answers of specs that are no more. The subscribers to a metric
// that was replaced wait for new ones, and those to one that was deleted are told.
func (c *Cache) invalidate(update overlay.Update) {
	for topic, e := range c.entries {
		switch {
		case slices.Contains(update.Replaced, topic.Tree()):
			e.latest, e.wait = nil, aggregate.Wait{}
		case slices.Contains(update.Deleted, topic.Tree()):
			e.ended = status.Errorf(codes.NotFound, "the metric %s has been deleted", topic.Metric)
			e.wake()
			delete(c.entries, topic)
		}
	}
}

// Run stops fetching the topics that nobody reads, until ctx is done.
func (c *Cache) Run(ctx context.Context) error {
	for {
		if !sleep.For(ctx, linger/3) {
			return nil
		}
		if err := c.overlay.StopAsking(ctx, c.evictUnused); err != nil {
			return err
		}
	}
}

func (c *Cache) evictUnused() (evicted []aggregate.Topic) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, e := range c.entries {
		if e.subscribers == 0 && time.Since(e.used) > linger {
			delete(c.entries, topic)
			evicted = append(evicted, topic)
		}
	}
	return evicted
}

// latest returns a topic's answer, or nil if there is no fresh one.
func (c *Cache) latest(topic aggregate.Topic) *cachedAnswer {
	now := time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[topic]
	if e == nil || now.After(e.stale) {
		return nil
	}
	e.used = now
	return e.latest
}

// join subscribes to a topic. It returns nil if that has no entry, and it may not create one.
func (c *Cache) join(topic aggregate.Topic, class priority.Class, create bool) (*Subscription, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[topic]
	switch {
	case c.subscribers >= within(MaxSubscribers, class):
		return nil, noRoom(fmt.Sprintf("this node already has %d readers", c.subscribers))
	case e == nil && len(c.entries) >= within(MaxTopics, class):
		return nil, noRoom(fmt.Sprintf("this node already follows %d metrics and zones", len(c.entries)))
	case e == nil && !create:
		return nil, nil
	case e == nil:
		e = &entry{changed: make(chan struct{})}
		c.entries[topic] = e
	}
	e.subscribers++
	c.subscribers++
	return &Subscription{cache: c, entry: e}, nil
}
