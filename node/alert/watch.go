package alert

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/status"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
)

const (
	// headStart lets a round of gossip carry an incident before the receiver hears
	// of it. If the sender then dies, another knows that a resolved notice is owed.
	headStart = 250 * time.Millisecond
	// The pause after a failed post doubles from leastRetry up to mostRetry.
	leastRetry = time.Second
	mostRetry  = 30 * time.Second
	// followRetry is the pause before a topic that failed is asked for again.
	followRetry = time.Second
)

func warnUnjudged(log *slog.Logger, cause error) {
	log.Warn("an alert cannot be judged, so it neither fires nor resolves", "cause", status.Convert(cause).Message())
}

// orders are what the ledger holds for one watch.
type orders struct {
	current record // with no rule once that is deleted, or has another identity
	records []record
}

// An outcome is how a post ended.
type outcome struct {
	rule      *rule
	notices   []judge.Incident
	repeat    bool // they included all that was firing
	route     route
	err       error
	abandoned bool // it was cut short, which is no failure of the receiver
}

// A watch judges one rule and posts its notices, one post at a time. A receiver
// that is slow holds up neither the judging nor any other rule.
type watch struct {
	name    string
	born    time.Time
	orders  chan orders
	settled atomic.Bool // nothing is firing or owed
	stop    func()

	// The rest belongs to run.
	sender  *Sender
	log     *slog.Logger
	rule    *rule
	text    string // of the rule, in the ledger
	version uint64
	since   aggregate.Tick
	ruled   bool
	state   judge.State
	saved   string // its record, as it last wrote it
	unsaved bool   // the last write failed

	posting      bool
	abandonPost  func()
	route        route
	failure      string
	retry        time.Duration
	next, repeat time.Time // the earliest post, and when what is firing is told again
}

func newWatch(s *Sender, r record) *watch {
	name := r.rule.key()
	return &watch{
		name: name, born: time.Now(), orders: make(chan orders, 1), sender: s, log: s.Log.With("alert", name), rule: r.rule, version: r.Version,
		route: route{via: s.Site}, abandonPost: func() {},
	}
}

// offer replaces any orders that the watch has not taken yet.
func (w *watch) offer(o orders) {
	select {
	case <-w.orders:
	default:
	}
	w.orders <- o
}

func (w *watch) run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	select {
	case o := <-w.orders: // first, so that it knows what is firing before it judges
		w.obey(o)
	case <-ctx.Done():
		return
	}
	answers, outcomes, topic := make(chan *aggregate.Answer), make(chan outcome, 1), w.rule.topic
	events := &listener{w, w.rule.written.GetRules(), make(chan heard), &helpers, map[dht.Vertex]context.CancelFunc{}}
	if w.rule.On == judge.Event {
		helpers.Go(func() { events.listen(ctx, topic.Zone, "") })
	} else {
		helpers.Go(func() { w.follow(ctx, topic, answers) })
	}
	for {
		// Orders come at each survey, and so serve as its clock.
		select {
		case o := <-w.orders:
			w.obey(o)
		case a := <-answers:
			w.judge(a)
		case tick := <-events.ticks:
			events.hear(ctx, tick)
		case o := <-outcomes:
			w.conclude(o)
		case <-ctx.Done():
			return
		}
		r, now := w.rule, time.Now()
		repeat := r.written.GetReceiver() == alertmanager && now.After(w.repeat)
		owed := w.state.Owed(repeat)
		if len(owed) > 0 && !w.posting && now.After(w.next) && !w.stale() && !w.outdated() {
			ctx, cancel := context.WithCancel(ctx)
			w.posting, w.abandonPost = true, cancel
			o := outcome{rule: r, notices: owed, repeat: repeat, route: w.route}
			helpers.Go(func() {
				defer cancel()
				outcomes <- w.sender.send(ctx, o, now)
			})
		}
	}
}

func (w *watch) follow(ctx context.Context, topic aggregate.Topic, answers chan<- *aggregate.Answer) {
	for warned := false; ctx.Err() == nil; pause(ctx, followRetry) {
		err := w.sender.Follow(ctx, topic, func(a *aggregate.Answer) {
			warned = false
			select {
			case answers <- a:
			case <-ctx.Done():
			}
		})
		if !warned && ctx.Err() == nil {
			warnUnjudged(w.log, err)
			warned = true
		}
	}
}

func (w *watch) judge(a *aggregate.Answer) {
	if !w.ruled {
		return
	}
	known := len(w.state.Incidents)
	w.state.Judge(w.rule.Condition, a)
	w.judged(known)
}

// judged takes the number of incidents that there were before.
func (w *watch) judged(known int) {
	// News waits out no pause between retries, since the receiver may be back. What is
	// about to go is not held again, or a stream of incidents would starve it.
	if now := time.Now(); len(w.state.Incidents) > known && (w.next.Before(now) || w.next.Sub(now) > headStart) {
		w.next = now.Add(headStart)
	}
	w.save()
}

// send posts the notices of an outcome, and completes it.
func (s *Sender) send(ctx context.Context, o outcome, now time.Time) outcome {
	var body []byte
	if body, o.err = o.rule.body(o.notices, s.Site, now); o.err == nil {
		o.route, o.err = s.deliver(ctx, o.rule, body, o.route)
	}
	o.abandoned = o.err != nil && ctx.Err() != nil
	return o
}

// conclude takes the outcome of a post.
func (w *watch) conclude(o outcome) {
	w.posting = false
	if o.abandoned || !sameReceiver(o.rule, w.rule) {
		return
	}
	if w.route = o.route; o.err != nil {
		if w.failure != o.err.Error() {
			w.log.Warn("an alert's receiver takes no notices; trying again", "cause", o.err)
		}
		w.failure, w.retry = o.err.Error(), min(cmp.Or(2*w.retry, leastRetry), mostRetry)
		w.next = time.Now().Add(w.retry)
	} else {
		for _, i := range o.notices {
			if n := w.rule.notice(i, w.sender.Site); !i.Told || !i.Firing() {
				w.log.Info("alert sent", "status", n.Status, "id", n.ID, "summary", n.Summary)
			}
		}
		w.state.Accepted(o.notices)
		if w.failure, w.retry = "", 0; o.repeat {
			w.repeat = time.Now().Add(repeatInterval)
		}
	}
	w.save()
}
