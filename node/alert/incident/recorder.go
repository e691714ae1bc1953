package incident

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/ledger"
	"github.com/treeline-net/treeline/node/cluster/overlay"
	"github.com/treeline-net/treeline/node/cluster/privacy"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/config/priority"
	"github.com/treeline-net/treeline/node/history"
	"github.com/treeline-net/treeline/node/query"
	"github.com/treeline-net/treeline/node/site/flood"
	"github.com/treeline-net/treeline/node/sleep"
)

// MaxInquiries is the most incidents that are being explained at once.
const MaxInquiries = 4

// The pause between two readings of what other senders have stored doubles from the least to the
// most, in seconds. It starts again whenever sites come or go, as those may bring records.
const (
	leastAdoptPause aggregate.Tick = 2
	mostAdoptPause  aggregate.Tick = 600
)

// Config has the parts of a node that its incidents use.
type Config struct {
	Ledger        *ledger.Ledger
	Overlay       *overlay.Overlay
	Cache         *query.Cache
	Records       Records
	Explainer     Explainer
	FloodSettings func() *flood.Settings
	Page          string // the URL of the web page; empty if it is not known
	Log           *slog.Logger
}

// A Recorder runs a Tracker in a live cluster, for one turn of its site as the sender. It is
// safe for concurrent use.
type Recorder struct {
	config Config
	wake   chan struct{}

	mu        sync.Mutex
	tracker   Tracker
	inquiries int           // under way
	explained chan struct{} // closed when one ends
	covered   int           // sites, at the last answer
	adoptAt   aggregate.Tick
	pause     aggregate.Tick // after that
	adopting  bool
}

// NewRecorder returns one that does nothing until Run.
func NewRecorder(config Config) *Recorder {
	running := func(site dht.Site) bool { return config.Overlay.Snapshot().Running(site) }
	return &Recorder{
		config: config, wake: make(chan struct{}, 1), explained: make(chan struct{}), pause: leastAdoptPause,
		tracker: Tracker{
			Sender: config.Overlay.Snapshot().Site, Running: running, FloodSettings: config.FloodSettings,
			Mask: func() mask.Mask { return privacy.Of(config.Ledger).InForce() },
		},
	}
}

func (r *Recorder) now() aggregate.Tick { return aggregate.Tick(r.config.Overlay.Now().Unix()) }

// Run records until ctx is done. It then stores when each incident was last seen, for the next sender.
func (r *Recorder) Run(ctx context.Context) {
	var helpers sync.WaitGroup
	defer r.store(true)
	defer helpers.Wait()
	for _, metric := range Metrics {
		helpers.Go(func() { r.follow(ctx, metric) })
	}
	for seconds := time.Tick(time.Second); ; {
		r.startWork(ctx, &helpers)
		r.store(false)
		select {
		case <-seconds:
		case <-r.wake:
		case <-ctx.Done():
			return
		}
	}
}

// change runs f on the tracker, and has Run act on the result.
func (r *Recorder) change(f func(*Tracker)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(&r.tracker)
	select {
	case r.wake <- struct{}{}:
	default:
	}
}

func (r *Recorder) follow(ctx context.Context, metric string) {
	for {
		err := r.config.Cache.Follow(ctx, aggregate.Topic{Metric: metric, Zone: dht.Root}, priority.Critical, r.take)
		r.config.Log.Debug("a metric is not watched for incidents", "metric", metric, "cause", err)
		if !sleep.For(ctx, time.Second) {
			return
		}
	}
}

func (r *Recorder) take(a *aggregate.Answer) {
	r.change(func(t *Tracker) {
		t.Take(a)
		if a.Metric == coverageMetric && a.Sites != r.covered {
			r.covered, r.pause, r.adoptAt = a.Sites, leastAdoptPause, min(r.adoptAt, a.Tick+leastAdoptPause)
		}
	})
}

// startWork begins what is due and must wait for other nodes.
func (r *Recorder) startWork(ctx context.Context, helpers *sync.WaitGroup) {
	now := r.now()
	r.mu.Lock()
	defer r.mu.Unlock()
	r.tracker.Advance(now)
	if !r.adopting && now >= r.adoptAt {
		r.adopting, r.adoptAt, r.pause = true, now+r.pause, min(2*r.pause, mostAdoptPause)
		helpers.Go(func() { r.adopt(ctx, now) })
	}
	for r.inquiries < MaxInquiries {
		i := r.tracker.NextInquiry(now)
		if i == nil {
			return
		}
		r.inquiries++
		helpers.Go(func() { r.inquire(ctx, i) })
	}
}

func (r *Recorder) adopt(ctx context.Context, now aggregate.Tick) {
	listing := r.config.Records.List(ctx, history.Incidents, (now - relapseTime).Time(), (now + relapseTime).Time(), 0)
	refused := 0
	r.change(func(t *Tracker) {
		t.Adopt(versionsOf(listing), r.now())
		r.adopting, refused, t.Refused = false, t.Refused, 0
	})
	if refused > 0 {
		r.config.Log.Warn("there were too many incidents of one kind at once, so some were not recorded",
			"limit", MaxTracked)
	}
}

func (r *Recorder) inquire(ctx context.Context, i *Incident) {
	ctx, cancel := context.WithTimeout(ctx, inquiryTime)
	defer cancel()
	found, err := r.config.Explainer.Explain(ctx, i, r.tracker.Mask())
	if err != nil {
		found = nil
		r.config.Log.Debug("an incident is not explained", "id", i.GetId(), "cause", err)
	}
	r.change(func(t *Tracker) {
		t.Explained(i.GetId(), found)
		r.inquiries--
		close(r.explained)
		r.explained = make(chan struct{})
	})
}

func (r *Recorder) store(all bool) {
	r.mu.Lock()
	due := r.tracker.TakeUnstored(all)
	r.mu.Unlock()
	for _, v := range due {
		if err := r.config.Records.Put(recordOf(v, privacy.Of(r.config.Ledger).Mask)); err != nil {
			r.config.Log.Error("an incident cannot be stored", "id", v.GetId(), "cause", err)
		}
	}
}

// Fire is Tracker.Fire.
func (r *Recorder) Fire(told *Incident) {
	r.change(func(t *Tracker) { t.Fire(told, r.now()) })
}

// OfAlert gives the congestion or flood for which an alert's key fired, or else its own incident, or nil.
// That is as receivers may see it. Until ctx is done it waits for the first inquiry into it to end.
func (r *Recorder) OfAlert(ctx context.Context, name, key string) *Incident {
	view := View{Mask: r.tracker.Mask(), MayAsk: true, Page: r.config.Page}
	for {
		i, pending := r.viewAlert(view, name, key)
		if pending == nil {
			return i
		}
		select {
		case <-pending:
		case <-ctx.Done():
			return i
		}
	}
}

func (r *Recorder) viewAlert(view View, name, key string) (_ *Incident, pending <-chan struct{}) {
	r.mu.Lock()
	defer r.mu.Unlock()
	k := r.tracker.ofAlert(name, key)
	if k == nil {
		return nil, nil
	}
	k = cmp.Or(r.tracker.troubleOf(k), k)
	if isOpen(k.Incident) && isExplainable(k.Incident) && !k.inquiry.answered {
		pending = r.explained
	}
	return view.Of(k.Incident), pending
}
