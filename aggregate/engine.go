// Package aggregate turns what the sites measure into answers for every zone.
//
// A Window holds a site's recent input for one metric. An Engine is one node's
// part of all the trees: it reads the windows, reports what has left its
// promised range, adds up the vertices that it hosts, grants allowance to their
// children, and fetches answers from other hosts.
//
// Its contract: every Answer's ranges contain the exact values over the sites
// that it covers, at its tick. That holds whatever is delayed or lost, and however
// the nodes' views differ, as long as each Stream keeps its order.
//
// Both are plain values. Time, membership and frames go in and frames come out;
// the caller owns every clock, socket and goroutine. The same calls give the same
// frames.
package aggregate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// Timing of ticks.
const (
	// Grace is how long after a tick a live site waits for that tick's input.
	Grace = 100 * time.Millisecond
	// levelStep is how much longer each level of a tree waits for a silent child.
	// It has to cover one link's delay and the difference between two clocks.
	levelStep = 500 * time.Millisecond
	// tooEarly is how far ahead of its tick a report proves its sender's clock wrong.
	// Sound clocks may lie half a second to either side.
	tooEarly = time.Second
	// hopeless is the age past which a site does not bother to report a tick.
	hopeless = 5 * time.Second
	// maxHeight bounds the wait that a child can impose.
	maxHeight = 64
)

// Config describes a node to its engine.
type Config struct {
	Site  dht.Site
	Specs []Spec
	// Replay drops all deadlines. A vertex waits for every child, and answers
	// every tick with a grant, for which Ready waits.
	Replay bool
	// Policy divides the budgets of the vertices that the node hosts. Nil means
	// precision.Tuned.
	Policy precision.Policy
}

// An Engine is one node's part of every tree. Its other methods only take note
// of things; Step acts on them.
type Engine struct {
	site   dht.Site
	replay bool
	policy precision.Policy
	trees  []*tree
	byName map[string]*tree

	view     dht.View // as told
	routing  dht.View // with the suspects down too, and this site up
	reroute  bool
	links    map[Stream]*link
	suspects map[dht.Site]time.Time // silent hosts, and when to probe each
	// shunned says that no child has reached this node since heard, though some should.
	shunned bool
	heard   time.Time
	idle    time.Duration // after which a stream is closed

	recheck time.Time // when to ask hosts on other specs again

	tellsSettled bool

	asked  []*asking
	leases leases
	local  Frame // from this node to itself
	out    Output
}

// Output is what the caller must do after a Step, in the order of its fields.
type Output struct {
	Close   []Closure
	Send    []Envelope
	Answers []*Answer // for the topics asked, by rising tick
	Waits   []Wait    // for those that will have none for a while
	Settled []*Answer // only after TellSettled
	Wake    time.Time // when to call Step if nothing happens first; zero for never
}

// A Closure is a stream that the engine has given up.
type Closure struct {
	Stream Stream
	Fault  error // what the peer did wrong, if anything
}

// NewEngine returns an engine that knows only its own site.
func NewEngine(config Config) (*Engine, error) {
	roster, err := dht.NewRoster(config.Site)
	if err != nil {
		return nil, err
	}
	e := &Engine{
		site: config.Site, replay: config.Replay, policy: cmp.Or[precision.Policy](config.Policy, precision.Tuned{}), byName: map[string]*tree{},
		links: map[Stream]*link{}, suspects: map[dht.Site]time.Time{},
	}
	if err := e.SetSpecs(time.Time{}, config.Specs); err != nil {
		return nil, err
	}
	e.SetView(dht.View{Shape: dht.NewShape(roster)})
	return e, nil
}

// SetView replaces the node's belief about the roster and who is live. The
// roster must hold the node's own site.
func (e *Engine) SetView(view dht.View) {
	e.view, e.reroute = view, true
	// A suspect stays one while it is down, or each flap of gossip would bring its children back.
	maps.DeleteFunc(e.suspects, func(site dht.Site, _ time.Time) bool { return !view.Has(site.Vertex()) })
}

// View is the node's belief, in which hosts that have fallen silent are down.
// Its own site never is, but steps back from hosting if others cannot use it.
func (e *Engine) View() dht.View {
	view, self := e.view, dht.Set{e.site}
	if e.shunned || view.Down.Has(e.site) {
		view.Declined = view.Declined.Union(self)
	}
	view.Down = view.Down.Union(dht.NewSet(slices.Collect(maps.Keys(e.suspects))...)).Minus(self)
	return view
}

// Restart drops every tick, stream and promise, as is needed after the clock has
// been set. The view and the asks stay.
func (e *Engine) Restart() {
	for stream := range e.links {
		e.refuse(stream, nil)
	}
	for _, t := range e.trees {
		*t = *newTree(t.layout.Spec, e.site)
	}
	for _, a := range e.asked {
		*a = asking{Topic: a.Topic}
	}
	clear(e.suspects)
	e.leases, e.local, e.heard, e.shunned, e.reroute = leases{}, Frame{}, time.Time{}, false, true
}

// Close reads a window that has just closed a tick, unless its spec is none of the engine's.
func (e *Engine) Close(now time.Time, w *Window) {
	t := e.byName[w.layout.Name]
	if t == nil || t.layout.hash != w.layout.hash {
		return
	}
	v := t.leaf()
	if w.tick <= v.settled || !e.replay && now.Sub(w.tick.Time()) > hopeless {
		return
	}
	v.sum.read(t.layout, w, e.site, &v.up)
	v.settled = w.tick
	if w.keys != nil {
		w.keys.pinned = v.up.focus
	}
	e.publish(now, v)
}

// Ready reports whether the site has the grants of every tick that it has
// closed. In replay it must wait for that before it closes another.
func (e *Engine) Ready() bool {
	return !slices.ContainsFunc(e.trees, func(t *tree) bool { return t.leaf().up.granted < t.leaf().settled })
}

// Step does all that is due at now.
func (e *Engine) Step(now time.Time) Output {
	e.watchLinks(now)
	for busy := true; busy; {
		if e.reroute {
			e.route(now)
		}
		e.renewAsks(now)
		e.out.Wake = time.Time{}
		for _, t := range e.trees {
			for _, v := range t.vertices {
				e.advance(now, t, v)
			}
		}
		busy = e.deliverLocal(now) || e.reroute
	}
	e.recheckVersions(now)
	e.flush(now)
	for _, a := range e.asked {
		e.wakeBy(a.renew)
	}
	out := e.out
	e.out = Output{}
	return out
}

// advance settles the ticks of a vertex that are due, and sends its grants.
func (e *Engine) advance(now time.Time, t *tree, v *vertex) {
	for tick, ok := v.pending(); ok; tick, ok = v.pending() {
		if e.replay && !v.complete(tick) {
			break
		}
		if due := settlesAt(v, tick); !e.replay && now.Before(due) {
			e.wakeBy(due)
			break
		}
		v.settle(tick, e.policy)
		if v.layout.Kind == Events {
			t.relayEvents(v, e.view.Sites(v.id))
		}
		e.publish(now, v)
		for _, s := range v.slots {
			if err := s.checkSize(); err != nil {
				e.refuse(Stream{s.peer, true}, fmt.Errorf("report of %s for %s: %w", s.child, v.layout.Name, err))
				break
			}
		}
	}
	e.copyMemos(now, t, v)
	// In replay a vertex grants once a tick, when it has its own grant for it.
	if v.regrant && len(v.slots) > 0 && (!e.replay || v.id == dht.Root || v.up.granted >= v.settled) {
		v.grants(func(s *slot) bool { return e.hears(now, v, s) }, func(to dht.Site, g Grant) {
			if e.replay || g.updates() > 0 {
				frame := e.frame(now, Stream{to, true})
				frame.Grants = append(frame.Grants, g)
			}
		})
	}
}

// settlesAt is when a live vertex settles a tick, unless more reports arrive.
func settlesAt(v *vertex, tick Tick) time.Time {
	if v.complete(tick) {
		return tick.Time() // never sooner, however fast a child's clock is
	}
	deadline := tick.Time().Add(Grace + time.Duration(v.height())*levelStep)
	// After a failover the other children are about to arrive.
	if welcome := v.born.Add(levelStep); welcome.After(deadline) {
		return welcome
	}
	return deadline
}

// publish passes on the tick that v has just settled, to its parent and its askers.
func (e *Engine) publish(now time.Time, v *vertex) {
	e.noteOnset(v)
	e.answerLeases(now, v)
	e.remember(v)
	e.noteSettled(v)
	if v.id == dht.Root {
		return
	}
	changes := v.up.revise(v.layout, &v.sum)
	v.up.weighExact(&v.sum, changes.updates())
	changes.Cost = v.cost
	if v.up.synced {
		e.report(now, v, changes)
	} else {
		e.reroute = true
	}
}

func (e *Engine) report(now time.Time, v *vertex, r Report) {
	r.Edge, r.Tick, r.Height = v.up.edge, v.settled, v.height()
	frame := e.frame(now, Stream{Peer: v.up.host})
	frame.Reports = append(frame.Reports, r)
}

func (e *Engine) wakeBy(at time.Time) {
	if !at.IsZero() && (e.out.Wake.IsZero() || at.Before(e.out.Wake)) {
		e.out.Wake = at
	}
}
