package alert

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/sleep"
)

// A node looks at the rules and its rank at each reconcileInterval while there are any, and else at each idleInterval.
const (
	reconcileInterval = 200 * time.Millisecond
	idleInterval      = time.Second
)

// A sender runs the recorder of incidents, and an evaluator for each alert and receiver, while its site is the leader.
type sender struct {
	*Service
	evaluators map[duty]*evaluator
	needed     atomic.Bool // there are rules, or notices are owed
	running    sync.WaitGroup

	recorder      *incident.Recorder // nil unless it leads
	recorderBorn  time.Time
	stopRecording func()
}

// Run sends alerts, or stands by to, until ctx is done.
func (s *Service) Run(ctx context.Context) error {
	sender := &sender{Service: s, evaluators: map[duty]*evaluator{}}
	defer sender.running.Wait()
	sender.running.Go(func() { sender.standBy(ctx) })
	for ctx.Err() == nil {
		changed := s.config.Ledger.Changed(ledger.Alert, ledger.Firing, ledger.Doubted)
		s.refute(s.site)
		sender.reconcileUntil(ctx, changed, s.snapshot())
		sleep.For(ctx, reconcileInterval) // a burst of changes is read once
	}
	return nil
}

func (s *sender) reconcileUntil(ctx context.Context, changed <-chan struct{}, all snapshot) {
	s.needed.Store(len(all.rules)+len(all.checkpoints) > 0)
	for {
		s.reconcile(ctx, all)
		interval := idleInterval
		if s.needed.Load() || len(s.evaluators) > 0 {
			interval = reconcileInterval
		}
		select {
		case <-time.After(interval):
		case <-changed:
			return
		case <-ctx.Done():
			return
		}
	}
}

// A duty is one alert, by its identity, for one of its receivers.
type duty struct {
	identity string
	receiver uint64
}

// duties gives one for each receiver of a rule, and of a deleted rule's checkpoint.
func (all snapshot) duties() map[duty]revision {
	duties := map[duty]revision{}
	for identity, r := range all.rules {
		for _, single := range r.singles {
			current := *r
			current.rule = single
			duties[duty{identity, single.receiverID()}] = current
		}
	}
	for identity, checkpoints := range all.checkpoints {
		if all.rules[identity] != nil {
			continue
		}
		for _, c := range checkpoints {
			duties[duty{identity, c.rule.receiverID()}] = revision{rule: c.rule, version: c.version}
		}
	}
	return duties
}

// reconcile gives each duty an evaluator, if this site is the leader, and stops all others.
func (s *sender) reconcile(ctx context.Context, all snapshot) {
	leads, duties := s.leads(), all.duties()
	s.reconcileRecorder(ctx, leads)
	for d, e := range s.evaluators {
		_, due := duties[d]
		// A receiver that is taken out of its rule hears no more.
		finished := !due && (e.settled.Load() || all.rules[d.identity] != nil)
		// A rule that this node cannot read has not been deleted, so it resolves nothing.
		unreadable := all.unusable[e.name] != ""
		if e.recorder != s.recorder || e.stale() || unreadable || finished {
			e.stop()
			delete(s.evaluators, d)
		}
	}
	if !leads {
		return
	}
	for d, r := range duties {
		s.ensure(ctx, d, r)
	}
	for d, e := range s.evaluators {
		u := update{checkpoints: all.checkpoints[d.identity]}
		if all.rules[d.identity] != nil {
			u.current = new(duties[d])
		}
		e.offer(u)
	}
}

// reconcileRecorder keeps one running for as long as the site leads. One from before a stall starts anew.
func (s *sender) reconcileRecorder(ctx context.Context, leads bool) {
	if s.recorder != nil && (!leads || s.stalls.lastEnded().After(s.recorderBorn)) {
		s.stopRecording()
		s.recorder = nil
	}
	if s.recorder == nil && leads {
		c := s.config
		s.recorder = incident.NewRecorder(incident.Config{
			Ledger: c.Ledger, Overlay: c.Overlay, Cache: c.Cache, Records: c.Records, Explainer: c.Explainer,
			FloodSettings: c.FloodSettings, Page: c.Page, Log: c.Log,
		})
		s.recorderBorn, s.stopRecording = time.Now(), s.start(ctx, s.recorder.Run)
	}
}

// leads reports whether this site is the leader, and has had time to hear otherwise since any stall.
func (s *Service) leads() bool {
	leader, _ := s.leader()
	return leader == s.site && time.Since(s.stalls.lastEnded()) > refuteTime
}

func (s *sender) ensure(ctx context.Context, d duty, r revision) {
	if s.evaluators[d] != nil {
		return
	}
	e := newEvaluator(s.Service, r, s.recorder)
	e.stop = s.start(ctx, e.run)
	s.evaluators[d] = e
}

// start runs a task until stop, which waits for it to return.
func (s *sender) start(ctx context.Context, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	s.running.Go(func() {
		defer close(done)
		task(ctx)
	})
	return func() {
		cancel()
		<-done
	}
}
