package alert

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/ledger"
)

// surveyInterval is how often a node looks at the rules and its rank, while there are any.
const surveyInterval = 200 * time.Millisecond

// SenderOf is the site that sends the alerts: the first in rank that is live.
func SenderOf(view dht.View) (dht.Site, bool) { return view.Host("alerts", dht.Root) }

// A Sender judges the alerts and posts their notices, while its site has that job.
// Set the exported fields, and call Run.
type Sender struct {
	Site   dht.Site
	Ledger *ledger.Ledger
	Log    *slog.Logger
	Now    func() time.Time
	// Chosen reports whether the site is the sender, as its node sees the cluster.
	Chosen func(context.Context) bool
	// Follow calls take with each answer of a topic, until it fails.
	Follow func(ctx context.Context, topic aggregate.Topic, take func(*aggregate.Answer)) error

	watches map[string]*watch // by the rule's identity
	running sync.WaitGroup
}

// Run works until ctx is done.
func (s *Sender) Run(ctx context.Context) error {
	s.watches = map[string]*watch{}
	defer s.running.Wait()
	for ctx.Err() == nil {
		changed := s.Ledger.Changed()
		b := readBook(s.Ledger)
		for stale := false; !stale; {
			var again <-chan time.Time
			if len(b.rules)+len(b.records)+len(s.watches) > 0 {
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
	chosen := s.Chosen(ctx)
	for identity, w := range s.watches {
		_, ruled := b.rules[identity]
		// A rule that this node cannot read has not been deleted, so it resolves nothing.
		if !chosen || b.unusable[w.name] != "" || !ruled && w.settled.Load() && len(b.records[identity]) == 0 {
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
