package serve

import (
	"context"
	"fmt"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/query/admission"
)

// Limits on what a node follows for its clients. Past them it has no room.
const (
	MaxTopics  = 1024
	MaxReaders = 1 << 14 // watchers, and queries that wait for a first answer
)

// within is the part of a limit that a class may fill. Each leaves an eighth to
// the class above it.
func within(limit int, class admission.Class) int { return limit - int(class)*limit/8 }

// linger is how long a topic is still fetched after its last reader, so that
// somebody who polls is served from the copy.
const linger = 15 * time.Second

// failover is how long past its next tick a copy is still served. An older one
// would pass for the present.
const failover = 5 * time.Second

// Answers holds the latest answer of each topic that is being asked. The node
// fetches it once a tick, however many read it.
type Answers struct {
	node Node

	// Topics come and go only inside Node.Inspect, in step with the engine's asks.
	mu      sync.Mutex
	topics  map[aggregate.Topic]*topic
	readers int
}

type topic struct {
	latest  *edition
	journal journal        // of a topic of events
	stale   time.Time      // when latest is too old to begin with
	wait    aggregate.Wait // its host's last word, if that was no answer
	changed chan struct{}  // closed when latest or wait is replaced
	ended   error          // set once its metric is deleted
	readers int
	read    time.Time
}

// NewAnswers returns an empty set of copies.
func NewAnswers(node Node) *Answers {
	return &Answers{node: node, topics: map[aggregate.Topic]*topic{}}
}

// Take takes the engine's news.
func (a *Answers) Take(update overlay.Update) {
	for _, name := range update.Deleted {
		a.End(name)
	}
	for _, name := range update.Replaced {
		a.Forget(name)
	}
	a.Postpone(update.Waits)
	a.Publish(update.Answers)
}

// Publish takes the engine's new answers. It never waits for a reader.
func (a *Answers) Publish(answers []*aggregate.Answer) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, answer := range answers {
		if t := a.topics[answer.Topic]; t != nil {
			close(t.changed)
			t.latest, t.wait, t.changed = &edition{Answer: answer}, aggregate.Wait{}, make(chan struct{})
			t.stale = time.Now().Add(answer.Every + failover)
			if answer.Tree().OfEvents() {
				t.journal.add(answer)
			}
		}
	}
}

// Forget drops the answers of a metric whose spec has changed. Its readers wait for new ones.
func (a *Answers) Forget(tree aggregate.Tree) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, t := range a.topics {
		if name.Tree() == tree {
			t.latest, t.wait = nil, aggregate.Wait{}
		}
	}
}

// End drops the topics of a metric that has been deleted, and tells their readers.
func (a *Answers) End(tree aggregate.Tree) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, t := range a.topics {
		if name.Tree() == tree {
			t.ended = status.Errorf(codes.NotFound, "the metric %s has been deleted", tree.Metric)
			close(t.changed)
			delete(a.topics, name)
		}
	}
}

// Run stops fetching the topics that nobody reads, until ctx is done.
func (a *Answers) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case now := <-time.After(linger / 3):
			if err := a.node.Inspect(ctx, func(s State) {
				for _, name := range a.expire(now) {
					s.Engine.StopAsking(name)
				}
			}); err != nil {
				return err
			}
		}
	}
}

func (a *Answers) expire(now time.Time) (expired []aggregate.Topic) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for name, t := range a.topics {
		if t.readers == 0 && now.Sub(t.read) > linger {
			delete(a.topics, name)
			expired = append(expired, name)
		}
	}
	return expired
}

// latest returns the copy of a topic's answer, or nil if there is no fresh one.
func (a *Answers) latest(name aggregate.Topic) *edition {
	now := time.Now()
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.topics[name]
	if t == nil || now.After(t.stale) {
		return nil
	}
	t.read = now
	return t.latest
}

// follow makes the caller a reader of a topic, until it calls leave.
func (a *Answers) follow(ctx context.Context, name aggregate.Topic, class admission.Class) (*topic, error) {
	return a.followIf(ctx, name, class, func(s State) error { return s.checkTopic(name) })
}

func (a *Answers) followIf(ctx context.Context, name aggregate.Topic, class admission.Class, check func(State) error) (*topic, error) {
	if t, err := a.join(name, class, false); t != nil || err != nil {
		return t, err
	}
	var t *topic
	err := inspect(ctx, a.node, func(s State) (err error) {
		if err = check(s); err != nil {
			return err
		}
		if t, err = a.join(name, class, true); err == nil {
			s.Engine.Ask(name)
		}
		return err
	})
	return t, err
}

func (a *Answers) join(name aggregate.Topic, class admission.Class, create bool) (*topic, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t := a.topics[name]
	switch {
	case a.readers >= within(MaxReaders, class):
		return nil, noRoom(fmt.Sprintf("this node already has %d readers", a.readers))
	case t == nil && len(a.topics) >= within(MaxTopics, class):
		return nil, noRoom(fmt.Sprintf("this node already follows %d metrics and zones", len(a.topics)))
	case t == nil && !create:
		return nil, nil
	case t == nil:
		t = &topic{changed: make(chan struct{})}
		a.topics[name] = t
	}
	t.readers++
	a.readers++
	return t, nil
}

func (a *Answers) leave(t *topic) {
	a.mu.Lock()
	defer a.mu.Unlock()
	t.readers--
	a.readers--
	t.read = time.Now()
}
