package aggregate

import (
	"time"

	"github.com/treeline-net/treeline/dht"
)

// MaxEventBytes is the most that one report carries of a tick's events.
const MaxEventBytes = 1 << 20

// An EventSpec defines the tree of a file of rules. Such a tree has no ranges. It
// carries each second's events upward, as bytes that the engine never reads.
type EventSpec struct {
	Rules string // the file's name
	// Source is whatever decides what the bytes mean. The engine only hashes it.
	Source string
	// HostedWith is as in a Spec.
	HostedWith string
}

// Tree names the spec's tree.
func (s EventSpec) Tree() Tree { return Tree{Rules: s.Rules} }

// Hash identifies what the events mean.
func (s EventSpec) Hash() uint64 {
	named := Spec{Name: s.Tree().Label(), Source: s.Source}
	return named.Hash()
}

// newEventLayout gives a tree of events a tick each second, and a total that stays 0.
func newEventLayout(host EventHost) *layout {
	spec := host.Spec()
	return &layout{
		Spec: Spec{Window: time.Second, Every: time.Second, HostedWith: spec.HostedWith}, cells: 1,
		tree: spec.Tree(), label: spec.Tree().Label(), hash: spec.Hash(), host: host,
	}
}

// A Batch is what one vertex makes of one tick's events.
type Batch struct {
	Up    []byte // for its parent
	Shown []byte // for its answer
	Memo  []byte // for its next host, or nil if that has not changed
	// Unsure says that this tick may lack events because of what an earlier one
	// lacked. The covered sites then count as warming.
	Unsure bool
}

// A SiteBatch is the Batch of this node's own site.
type SiteBatch struct {
	Tree Tree
	Spec uint64 // the hash of the EventSpec under which it was made
	Tick Tick
	Batch
}

// Gathered is what the children of a vertex sent for one tick, of which the caller
// is to make a Batch. A vertex's ticks rise. One that is skipped has been missed whole.
type Gathered struct {
	Topic
	Tick    Tick
	Below   [][]byte // the Up of each child that had any
	Missing dht.Set  // the sites whose events are lacking
	// Memo is set if another host has left a newer one than any this vertex has had.
	Memo *Memo
}

// An EventHost is the caller's side of one tree of events. It keeps what belongs to the
// vertices that this node computes. Its methods must depend on nothing but the calls before them.
type EventHost interface {
	Spec() EventSpec
	// Settled is given each answer that this node computes for a zone or for its site.
	Settled(*Answer)
	// Recent gives, for a new asker, what is still kept of the answers between two ticks.
	Recent(zone dht.Vertex, after, before Tick) []*Answer
	// Retire says that this node has ceased to compute a vertex.
	Retire(dht.Vertex)
}

// CloseEvents is Close for a tree of events.
func (e *Engine) CloseEvents(now time.Time, b SiteBatch) {
	v := e.leafFor(now, b.Tree, b.Spec, b.Tick)
	if v == nil {
		return
	}
	v.sum.reset(v.layout)
	v.sum.coverage = dht.Set{e.site}
	v.sum.carry(b.Batch)
	v.settled = b.Tick
	e.publish(now, v)
}

// gather describes the tick that v has just settled.
func (e *Engine) gather(t *tree, v *vertex) *Gathered {
	g := &Gathered{
		Topic: v.topic(), Tick: v.settled, Below: v.sum.below, Missing: e.view.Sites(v.id).Minus(v.sum.coverage),
	}
	if m := t.memoOf(v.id); m != nil && m.Version > v.memo {
		v.memo = m.Version
		g.Memo = new(*m)
	}
	return g
}

// Resume goes on with a Step that paused, given what the caller made of Output.Gathered.
// It may pause again.
func (e *Engine) Resume(b Batch) Output {
	t := e.trees[e.pass.tree]
	v := t.vertices[e.pass.vertex]
	v.sum.carry(b)
	if b.Memo != nil {
		v.memo = max(v.memo+1, v.settled)
		t.keepMemo(Memo{v.topic(), t.layout.hash, v.memo, b.Memo})
	}
	e.finishTick(e.pass.now, v)
	return e.run()
}

func (s *state) carry(b Batch) {
	s.events, s.shown = b.Up, b.Shown
	if b.Unsure {
		s.caveats.Warming = uint64(len(s.coverage))
	}
}

// onsetNames is how many missing sites an onset names. It travels with each tick of a gap.
const onsetNames = 4

// markOnset gives an answer the start of the stretch in which events may be missed,
// so that one who begins to watch within it is told how long it has really lasted.
func (v *vertex) markOnset(a *Answer) {
	switch {
	case a.Sites == a.Expected && a.Warming == 0:
		v.onset = nil
	case v.onset == nil || v.onset.Tick > a.Tick: // or the clock has been set back
		v.onset = &Answer{
			Tick: a.Tick, Sites: a.Sites, Expected: a.Expected, Caveats: Caveats{Warming: a.Warming},
			Missing: a.Missing[:min(len(a.Missing), onsetNames)],
		}
	}
	a.Onset = v.onset
}

// retire tells the caller that the node no longer computes some vertices.
func retire(vertices ...*vertex) {
	for _, v := range vertices {
		if v.layout.tree.OfEvents() {
			v.layout.host.Retire(v.id)
		}
	}
}
