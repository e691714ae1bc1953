package alert

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/incident"
	"github.com/treeline-net/treeline/node/alert/judge"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/site/flood"
)

const (
	// headStart lets a round of gossip carry an incident before the receiver hears
	// of it. If the sender then dies, another knows that a resolved notice is owed.
	headStart = 250 * time.Millisecond
	// The pause after a failed post doubles from leastRetry up to mostRetry.
	leastRetry = time.Second
	mostRetry  = 30 * time.Second
)

// An update is what the ledger holds for one evaluator.
type update struct {
	current     *revision    // nil once the rule is deleted, or has another identity
	checkpoints []checkpoint // of all its receivers
}

// An attempt is one post, and how it ended.
type attempt struct {
	rule      *rule
	notices   []judge.Incident
	missing   dht.Set
	incidents map[string]*incident.Incident // by the notices' keys
	repeat    bool                          // they included all that was firing
	route     route
	err       error
	abandoned bool // it was cut short, which is no failure of the receiver
}

// An evaluator judges one rule and posts its notices to one receiver, one post at a time.
// A receiver that is slow holds up neither the judging nor any other evaluator.
type evaluator struct {
	name     string
	born     time.Time
	updates  chan update
	settled  atomic.Bool // nothing is firing or owed
	stop     func()
	recorder *incident.Recorder

	// The rest belongs to run.
	service *Service
	log     *slog.Logger
	revision
	active   bool // the rule is in the ledger; if not, only resolved notices are left to send
	state    judge.State
	saved    string         // its checkpoint, as it last wrote it
	unsaved  bool           // the last write failed
	missing  dht.Set        // from the last answer
	reported aggregate.Tick // when the recorder was last told

	attacks    flood.Tracker     // of an alert on floods
	attackKeys map[uint64]string // of those, by ID
	filtering  map[string]string // what the receiver was last told of each, by key

	helpers  sync.WaitGroup // subscriptions and the post
	answers  chan *aggregate.Answer
	events   chan eventTick
	places   map[dht.Vertex]context.CancelFunc // that have subscriptions of their own
	attempts chan attempt

	posting     bool
	abandonPost func()
	route       route
	failure     string
	backoff     time.Duration
	nextPost    time.Time // the earliest
	nextRepeat  time.Time // when what is firing is told again
}

func newEvaluator(s *Service, r revision, recorder *incident.Recorder) *evaluator {
	name := r.rule.key()
	return &evaluator{
		name: name, born: time.Now(), updates: make(chan update, 1), recorder: recorder,
		service: s, log: s.config.Log.With("alert", name), revision: r,
		answers: make(chan *aggregate.Answer), events: make(chan eventTick),
		places: map[dht.Vertex]context.CancelFunc{}, attempts: make(chan attempt, 1),
		route: route{via: s.site}, abandonPost: func() {}, filtering: map[string]string{},
	}
}

// stale reports whether the evaluator is from before a stall. It must then neither post nor save.
func (e *evaluator) stale() bool { return e.service.stalls.lastEnded().After(e.born) }

// offer replaces any update that the evaluator has not taken yet.
func (e *evaluator) offer(u update) {
	select {
	case <-e.updates:
	default:
	}
	e.updates <- u
}

// run needs no timer for its retries. The sender offers an update at each reconcileInterval,
// changed or not, and after each of those it looks whether a post is due.
func (e *evaluator) run(ctx context.Context) {
	defer e.helpers.Wait()
	select {
	case u := <-e.updates: // first, so that it knows what is firing before it judges
		e.inherit(u.checkpoints)
		e.update(u)
	case <-ctx.Done():
		return
	}
	e.subscribe(ctx)
	for {
		select {
		case u := <-e.updates:
			e.update(u)
		case answer := <-e.answers:
			e.judgeAnswer(answer)
		case tick := <-e.events:
			e.judgeEvents(ctx, tick)
		case a := <-e.attempts:
			e.conclude(a)
		case <-ctx.Done():
			return
		}
		e.postIfDue(ctx)
	}
}

// update takes up the rule as it now stands, and the checkpoints of other senders.
func (e *evaluator) update(u update) {
	if e.stale() {
		return
	}
	e.revise(u.current)
	done := e.adoptOthers(u.checkpoints)
	if dropped := e.state.GiveUp(e.service.now()); dropped > 0 {
		e.log.Error("gave up on incidents whose notices the receiver has not taken",
			"incidents", dropped, "cause", e.failure)
	}
	e.retellFloods()
	e.save()
	if !e.active || e.reported != e.service.now() {
		e.report()
	}
	if e.unsaved {
		return
	}
	for _, name := range done {
		_ = e.service.config.Ledger.Delete(ledger.Firing, name) // a deletion meets no limit
	}
}

// revise takes nil for a rule that is deleted.
func (e *evaluator) revise(current *revision) {
	if e.active && current == nil {
		e.abandonPost()
		e.backoff, e.nextPost = 0, time.Time{}
	}
	e.active = current != nil
	if e.active {
		e.revision = *current
	}
}

func sameReceiver(a, b *rule) bool {
	return a.written.GetReceiver() == b.written.GetReceiver() && a.written.GetUrl() == b.written.GetUrl()
}

// outdated reports whether the rule has been deleted or replaced since the last update.
func (e *evaluator) outdated() bool {
	if !e.active {
		return false
	}
	text, _ := e.service.config.Ledger.Get(ledger.Alert, e.name)
	return text != e.text
}

func (e *evaluator) judgeAnswer(answer *aggregate.Answer) {
	if !e.active {
		return
	}
	known := len(e.state.Incidents)
	c := e.rule.Condition
	if m := e.service.config.Metrics.Current().Find(answer.Metric); m != nil {
		c = c.WithSpec(m.Spec)
	}
	e.missing = answer.Missing
	if c.On == judge.Coverage {
		e.missing = answer.Strict().Missing
	}
	if c.On == judge.Flood {
		answer = e.attacksIn(answer)
	}
	e.state.Judge(c, answer)
	e.judged(known)
}

// judged takes the number of incidents that there were before.
func (e *evaluator) judged(known int) {
	// News waits out no pause between retries, since the receiver may be back. What is
	// about to go is not held again, or a stream of incidents would starve it.
	now := time.Now()
	aboutToGo := !e.nextPost.Before(now) && e.nextPost.Sub(now) <= headStart
	if len(e.state.Incidents) > known && !aboutToGo {
		e.nextPost = now.Add(headStart)
	}
	e.save()
	e.report()
}

func (e *evaluator) postIfDue(ctx context.Context) {
	now := time.Now()
	repeat := e.rule.written.GetReceiver() == alertmanager && now.After(e.nextRepeat)
	owed := e.state.Owed(repeat)
	if len(owed) == 0 || e.posting || !now.After(e.nextPost) || e.stale() || e.outdated() {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	e.posting, e.abandonPost = true, cancel
	a := attempt{rule: e.rule, notices: owed, missing: e.missing, repeat: repeat, route: e.route}
	e.helpers.Go(func() {
		defer cancel()
		a.explain(ctx, e.recorder)
		e.attempts <- e.service.send(ctx, a, now)
	})
}

// send posts the notices of an attempt, and notes in it how that ended.
func (s *Service) send(ctx context.Context, a attempt, now time.Time) attempt {
	body, err := a.body(s.site, now)
	if err == nil {
		a.route, err = s.deliver(ctx, a.rule, body, a.route)
	}
	a.err, a.abandoned = err, err != nil && ctx.Err() != nil
	return a
}

// conclude takes an attempt that has ended.
func (e *evaluator) conclude(a attempt) {
	e.posting = false
	if a.abandoned {
		return
	}
	e.route = a.route
	if a.err != nil {
		e.backOff(a.err)
	} else {
		e.accepted(a)
	}
	e.save()
}

func (e *evaluator) backOff(cause error) {
	if e.failure != cause.Error() {
		e.log.Warn("an alert's receiver takes no notices; trying again", "cause", cause)
	}
	e.failure = cause.Error()
	e.backoff = min(cmp.Or(2*e.backoff, leastRetry), mostRetry)
	e.nextPost = time.Now().Add(e.backoff)
}

func (e *evaluator) accepted(a attempt) {
	for _, i := range a.notices {
		if !i.Told || !i.Firing() {
			n := e.rule.notice(i, e.service.site)
			e.log.Info("alert sent", "status", n.Status, "id", n.ID, "summary", n.Summary)
		}
	}
	e.state.Accepted(a.notices)
	e.noteFiltering(a)
	e.failure, e.backoff = "", 0
	if a.repeat {
		e.nextRepeat = time.Now().Add(repeatInterval)
	}
}
