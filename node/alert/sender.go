package alert

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/node/cluster/ledger"
)

// reconcileInterval is how often a node looks at the rules and its rank, while there are any.
const reconcileInterval = 200 * time.Millisecond

// A sender runs an evaluator for each alert, while its site is the leader.
type sender struct {
	*Service
	evaluators map[string]*evaluator // by the rule's identity
	needed     atomic.Bool           // there are rules, or notices are owed
	running    sync.WaitGroup
}

// Run sends alerts, or stands by to, until ctx is done.
func (s *Service) Run(ctx context.Context) error {
	sender := &sender{Service: s, evaluators: map[string]*evaluator{}}
	defer sender.running.Wait()
	sender.running.Go(func() { sender.standBy(ctx) })
	for ctx.Err() == nil {
		changed := s.config.Ledger.Changed(ledger.Alert, ledger.Firing, ledger.Doubted)
		s.refute(s.site)
		sender.reconcileUntil(ctx, changed, s.snapshot())
		pause(ctx, reconcileInterval) // a burst of changes is read once
	}
	return nil
}

func (s *sender) reconcileUntil(ctx context.Context, changed <-chan struct{}, all snapshot) {
	s.needed.Store(len(all.rules)+len(all.checkpoints) > 0)
	for {
		var again <-chan time.Time
		if s.needed.Load() || len(s.evaluators) > 0 {
			s.reconcile(ctx, all)
			again = time.After(reconcileInterval)
		}
		select {
		case <-again:
		case <-changed:
			return
		case <-ctx.Done():
			return
		}
	}
}

// reconcile gives each rule and each checkpoint an evaluator, if this site is the leader,
// and stops all others.
func (s *sender) reconcile(ctx context.Context, all snapshot) {
	leader, _ := s.leader()
	leads := leader == s.site && time.Since(s.stalls.lastEnded()) > refuteTime
	for identity, e := range s.evaluators {
		finished := all.rules[identity] == nil && e.settled.Load() && len(all.checkpoints[identity]) == 0
		// A rule that this node cannot read has not been deleted, so it resolves nothing.
		unreadable := all.unusable[e.name] != ""
		if !leads || e.stale() || unreadable || finished {
			e.stop()
			delete(s.evaluators, identity)
		}
	}
	if !leads {
		return
	}
	for identity, r := range all.rules {
		s.ensure(ctx, identity, *r)
	}
	for identity, checkpoints := range all.checkpoints {
		s.ensure(ctx, identity, revision{rule: checkpoints[0].rule, version: checkpoints[0].version})
	}
	for identity, e := range s.evaluators {
		e.offer(update{all.rules[identity], all.checkpoints[identity]})
	}
}

func (s *sender) ensure(ctx context.Context, identity string, r revision) {
	if s.evaluators[identity] != nil {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	e, done := newEvaluator(s.Service, r), make(chan struct{})
	e.stop = func() {
		cancel()
		<-done
	}
	s.evaluators[identity] = e
	s.running.Go(func() {
		defer close(done)
		e.run(ctx)
	})
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
