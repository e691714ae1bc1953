package aggregate

import (
	"cmp"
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
	trees  []*tree // the metrics' first
	byName map[Tree]*tree

	hostedWith map[string]string // from the specs, as a dht.View has it

	carrier  *tree // the one that CarriesFlows, if any
	hearings map[dht.Vertex]*hearing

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
	pass         pass

	asked  []*asking
	leases leases
	local  Frame // from this node to itself
	out    Output
}

// Output is what the caller must do after a Step, in the order of its fields.
type Output struct {
	// Gathered, if set, stands alone: the Step has paused. The caller's next call must be Resume.
	Gathered *Gathered

	Close   []Closure
	Send    []Envelope
	Answers []*Answer // for the topics asked, by rising tick
	Waits   []Wait    // for those that will have none for a while
	Settled []*Answer // only after TellSettled
	Derived []*Answer // the same for trees of events, at the root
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
		site: config.Site, replay: config.Replay,
		policy: cmp.Or[precision.Policy](config.Policy, precision.Tuned{}),
		links:  map[Stream]*link{}, suspects: map[dht.Site]time.Time{}, hearings: map[dht.Vertex]*hearing{},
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
	e.routing = e.View() // reports and scouts need it before the next Step routes
}

// View is the node's belief, in which hosts that have fallen silent are down.
// Its own site never is, but steps back from hosting if others cannot use it.
func (e *Engine) View() dht.View {
	view, self := e.view, dht.Set{e.site}
	view.HostedWith = e.hostedWith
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
		retire(t.vertices...)
		*t = *newTree(t.layout, e.site)
	}
	for _, a := range e.asked {
		*a = asking{Topic: a.Topic}
	}
	clear(e.suspects)
	clear(e.hearings)
	e.leases, e.local = leases{}, Frame{}
	e.heard, e.recheck = time.Time{}, time.Time{}
	e.shunned, e.reroute = false, true
}

// Close reads a window that has just closed a tick, unless its spec is none of the engine's.
// Until LetGo, a later Step may look up more of that tick's keys. The window can take input meanwhile.
func (e *Engine) Close(now time.Time, w *Window) {
	v := e.leafFor(now, w.layout.tree, w.layout.hash, w.tick)
	if v == nil {
		return
	}
	v.sum.read(v.layout, w, e.site, &v.up)
	v.settled, v.up.lent = w.tick, w.closedKeys()
	if w.keys != nil {
		w.keys.pinned = v.up.focus
	}
	e.publish(now, v)
}

// LetGo must come before the windows close their next tick, if they do that on another goroutine.
func (e *Engine) LetGo() {
	for _, t := range e.trees {
		t.leaf().up.lent = closedKeys{}
	}
}

// leafFor returns the site's vertex of a tree, or nil if a tick of it is of no use.
func (e *Engine) leafFor(now time.Time, name Tree, spec uint64, tick Tick) *vertex {
	t := e.byName[name]
	if t == nil || t.layout.hash != spec || tick <= t.leaf().settled {
		return nil
	}
	if !e.replay && now.Sub(tick.Time()) > hopeless {
		return nil
	}
	return t.leaf()
}

// TellSettled makes Step yield, asked or not, the answers of a metric that this
// node has computed itself, for its site and for the zones that it hosts.
func (e *Engine) TellSettled() { e.tellsSettled = true }

// Ready reports whether the site has the grants of every tick that it has
// closed. In replay it must wait for that before it closes another.
func (e *Engine) Ready() bool {
	return !slices.ContainsFunc(e.trees, func(t *tree) bool { return t.leaf().up.granted < t.leaf().settled })
}
