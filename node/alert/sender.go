package alert

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// surveyInterval is how often a node looks at the rules and its rank, while there are any.
const surveyInterval = 200 * time.Millisecond

// A Sender judges the alerts and posts their notices, while its site has that job.
// Set the exported fields, and call Run.
type Sender struct {
	Site   dht.Site
	Ledger *ledger.Ledger
	Log    *slog.Logger
	Now    func() time.Time
	// Line gives the sites in line to send, as this one's node sees the cluster.
	Line func(context.Context) Line
	// Call fails unless the node of a site answers.
	Call func(context.Context, dht.Site) error
	// PostVia has the node of a site call PostFor.
	PostVia func(ctx context.Context, site dht.Site, receiverID uint64, body []byte) error
	// Follow calls take with each answer of a topic, until it fails.
	Follow func(ctx context.Context, topic aggregate.Topic, take func(*aggregate.Answer)) error
	// FollowEvents does the same with ticks of events.
	FollowEvents func(context.Context, *treelinev1.WatchEventsRequest, func(*treelinev1.EventTick) error) error
	// Cluster gives the node's present view.
	Cluster func(context.Context) (Cluster, error)

	watches map[string]*watch // by the rule's identity
	needed  atomic.Bool       // there are rules, or notices are owed
	running sync.WaitGroup
	pulse   pulse
}

// Run works until ctx is done.
func (s *Sender) Run(ctx context.Context) error {
	s.watches = map[string]*watch{}
	defer s.running.Wait()
	s.running.Go(func() { s.deputise(ctx) })
	for ctx.Err() == nil {
		changed := s.Ledger.Changed()
		_ = s.Ledger.Delete(ledger.Doubted, string(s.Site)) // a deletion meets no limit
		b := readBook(s.Ledger)
		s.needed.Store(len(b.rules)+len(b.records) > 0)
		for stale := false; !stale; {
			var again <-chan time.Time
			if s.needed.Load() || len(s.watches) > 0 {
				s.survey(ctx, b)
				again = time.After(surveyInterval)
			}
			select {
			case <-again:
			case <-changed:
				stale = true
				pause(ctx, surveyInterval) // a burst of changes is read once
			case <-ctx.Done():
				stale = true
			}
		}
	}
	return nil
}

// survey gives each rule and each record a watch, if this site is the sender.
func (s *Sender) survey(ctx context.Context, b book) {
	first, _ := s.Line(ctx).Sender(s.Ledger)
	chosen := first == s.Site && time.Since(s.pulse.beat()) > doubtTime
	for identity, w := range s.watches {
		_, ruled := b.rules[identity]
		// A rule that this node cannot read has not been deleted, so it resolves nothing.
		if !chosen || w.stale() || b.unusable[w.name] != "" || !ruled && w.settled.Load() && len(b.records[identity]) == 0 {
			w.stop()
			delete(s.watches, identity)
		}
	}
	if !chosen {
		return
	}
	for identity, r := range b.rules {
		s.ensure(ctx, identity, r)
	}
	for identity, records := range b.records {
		s.ensure(ctx, identity, records[0])
	}
	for identity, w := range s.watches {
		w.offer(orders{b.rules[identity], b.records[identity]})
	}
}

func (s *Sender) ensure(ctx context.Context, identity string, r record) {
	if s.watches[identity] != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	w, done := newWatch(s, r), make(chan struct{})
	w.stop = func() {
		cancel()
		<-done
	}
	s.watches[identity] = w
	s.running.Go(func() {
		defer close(done)
		w.run(ctx)
	})
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
