// Package overlay runs a node's part of the aggregation trees. It owns the engine and
// the streams to peers, and one goroutine that alone touches them.
//
// Other goroutines learn what the node knows from a Snapshot, which costs the engine
// nothing. What only the engine can say or do is a method here, which waits its turn
// on that goroutine. What the engine yields goes to the observers.
package overlay

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/cluster/clock"
	"github.com/treeline-net/treeline/node/cluster/gossip"
	"github.com/treeline-net/treeline/node/cluster/link"
)

var errStopped = errors.New("the node is stopping")

// Config sets up an Overlay.
type Config struct {
	Site   dht.Site
	Specs  []aggregate.Spec
	Rules  []RuleHost
	Dialer link.Dialer
	// Clock is nil in a replay, where time stands still and so nothing times out.
	Clock *clock.Clock
	Log   *slog.Logger
}

// A RuleHost runs one file's rules at the vertices that this node computes. The overlay
// calls it on the engine's goroutine, but outside the engine.
type RuleHost interface {
	aggregate.EventHost
	Process(*aggregate.Gathered) aggregate.Batch
}

// An Update is what the engine has just done.
type Update struct {
	aggregate.Output
	// Replaced and Deleted name the trees whose spec has another hash, or is gone.
	Replaced, Deleted []aggregate.Tree
	// Lost is the cause if a stream has been lost.
	Lost error
}

// An Overlay is a node's engine and streams. It is safe for concurrent use.
type Overlay struct {
	clock     *clock.Clock
	log       *slog.Logger
	observers []func(Update)
	snapshot  atomic.Pointer[Snapshot]
	calls     chan func()
	stopped   chan struct{}

	// These belong to Run's goroutine.
	engine  *aggregate.Engine
	links   *link.Table
	granted chan struct{} // closed once the last tick's grants are in; nil if nobody waits
}

// New returns an overlay that knows only its own site.
func New(config Config) (*Overlay, error) {
	replay := config.Clock == nil
	engine, err := aggregate.NewEngine(aggregate.Config{Site: config.Site, Replay: replay})
	if err != nil {
		return nil, err
	}
	if !replay {
		engine.TellSettled()
	}
	roster, err := dht.NewRoster(config.Site)
	if err != nil {
		return nil, err
	}
	o := &Overlay{
		clock: config.Clock, log: config.Log, calls: make(chan func()), stopped: make(chan struct{}),
		engine: engine,
		links:  link.NewTable(link.Config{Site: config.Site, Dialer: config.Dialer, Unpaced: replay, Log: config.Log}),
	}
	alone := gossip.Membership{Roster: roster}
	o.snapshot.Store(&Snapshot{Site: config.Site, Membership: alone, Agreed: alone.View(), replaced: make(chan struct{})})
	if err := o.setTrees(config.Specs, config.Rules); err != nil {
		return nil, err
	}
	return o, nil
}

// Observe has f called with each update, on the engine's goroutine. So f must be quick,
// and must call no method that waits for the engine. Observe comes before Run.
func (o *Overlay) Observe(f func(Update)) { o.observers = append(o.observers, f) }

// Now is the engine's time.
func (o *Overlay) Now() time.Time {
	if o.clock == nil {
		return time.Unix(0, 0)
	}
	return o.clock.Now()
}

// Run drives the engine until ctx is done.
func (o *Overlay) Run(ctx context.Context) error {
	defer close(o.stopped)
	defer o.links.Close()
	wake := time.NewTimer(0)
	defer wake.Stop()
	for {
		var lost error
		select {
		case <-ctx.Done():
			return nil
		case <-wake.C:
		case call := <-o.calls:
			call()
		case event := <-o.links.Events():
			lost = o.links.Deliver(event, o.engine, o.Now())
		}
		// Frames that have already arrived count before any deadline does.
		for range len(o.links.Events()) {
			lost = errors.Join(lost, o.links.Deliver(<-o.links.Events(), o.engine, o.Now()))
		}
		next := o.step(lost)
		if o.clock != nil && !next.IsZero() {
			wake.Reset(next.Sub(o.Now()))
		}
	}
}

// step does all that is due, and returns when more will be.
func (o *Overlay) step(lost error) time.Time {
	out := o.engine.Step(o.Now())
	for out.Gathered != nil {
		batch := o.ruleHost(out.Gathered.Rules).Process(out.Gathered)
		out = o.engine.Resume(batch)
	}
	for _, closure := range out.Close {
		lost = errors.Join(lost, closure.Fault)
	}
	o.links.Dispatch(out)
	o.publishView()
	o.notify(Update{Output: out, Lost: lost})
	if o.granted != nil && o.engine.Ready() {
		close(o.granted)
		o.granted = nil
	}
	return out.Wake
}

// ruleHost is nil for rules that the engine lacks.
func (o *Overlay) ruleHost(name string) RuleHost {
	host, _ := o.engine.EventHost(name).(RuleHost)
	return host
}

func (o *Overlay) notify(update Update) {
	for _, observe := range o.observers {
		observe(update)
	}
}

// do runs f on the engine's goroutine, and waits for it. A step follows.
func (o *Overlay) do(ctx context.Context, f func()) error {
	done := make(chan struct{})
	call := func() {
		defer close(done)
		f()
	}
	select {
	case o.calls <- call:
		<-done
		return nil
	case <-o.stopped:
		return errStopped
	case <-ctx.Done():
		return ctx.Err()
	}
}
