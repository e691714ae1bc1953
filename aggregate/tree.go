package aggregate

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// Limits on what peers can make a node compute for one tree. When all agree,
// it has one vertex for each level and dht.MaxFanIn slots in each.
const (
	MaxVertices = 256
	MaxSlots    = 1024
)

// A tree is the vertices of one Tree that this node computes.
type tree struct {
	layout   *layout
	vertices []*vertex // the site's own first
	foreign  dht.Set   // hosts on another spec
	// checked has the hosts that were asked for their spec, and whether each has
	// just answered with this one.
	checked map[dht.Site]bool

	memos     []Memo
	memosKept int // how often they have changed
}

func newTree(l *layout, site dht.Site) *tree {
	leaf := newVertex(l, site.Vertex(), time.Time{})
	leaf.leaf = true
	return &tree{layout: l, vertices: []*vertex{leaf}, checked: map[dht.Site]bool{}}
}

func (t *tree) leaf() *vertex { return t.vertices[0] }

func (t *tree) vertex(id dht.Vertex) *vertex {
	for _, v := range t.vertices {
		if v.id == id {
			return v
		}
	}
	return nil
}

// slot finds a slot by its index in its vertex. A nil tree has none.
func (t *tree) slot(edge Edge, peer dht.Site) (v *vertex, i int, found bool) {
	if t != nil {
		v = t.vertex(edge.Parent)
	}
	if v != nil {
		i, found = v.find(edge.Child, peer)
	}
	return v, i, found
}

// takeReport files a report in its slot, which a snapshot creates.
func (e *Engine) takeReport(now time.Time, peer dht.Site, r *Report) error {
	t := e.byName[r.Tree]
	if r.Snapshot {
		if t == nil || r.Spec != t.layout.hash {
			e.tellDifference(now, peer, r.Tree)
			return nil
		}
		if err := e.openSlot(now, t, peer, r.Edge); err != nil {
			return err
		}
	}
	v, i, found := t.slot(r.Edge, peer)
	if !found {
		// A peer goes on reporting until it hears that the specs differ.
		if l := e.links[Stream{peer, true}]; l != nil && l.differed {
			return nil
		}
		return errors.New("it follows no snapshot")
	}
	if r.Withdrawn {
		v.slots, e.reroute = slices.Delete(v.slots, i, i+1), true
		return nil
	}
	s := v.slots[i]
	if err := s.enqueue(t.layout, r, !e.replay && r.Tick.Time().Sub(now) > tooEarly); err != nil {
		return err
	}
	s.advance(t.layout, v.settled)
	return s.checkSize()
}

func (e *Engine) openSlot(now time.Time, t *tree, peer dht.Site, edge Edge) error {
	if !edge.Child.Valid() || !edge.Parent.Valid() || !edge.Parent.Above(edge.Child) {
		return fmt.Errorf("%q cannot be its parent", edge.Parent)
	}
	v := t.vertex(edge.Parent)
	if v == nil {
		if len(t.vertices) >= MaxVertices {
			return fmt.Errorf("this node already computes %d vertices", MaxVertices)
		}
		v = newVertex(t.layout, edge.Parent, now)
		e.place(v)
		t.vertices = append(t.vertices, v)
	}
	i, found := v.find(edge.Child, peer)
	switch {
	case v.leaf:
		return fmt.Errorf("its parent %s is a site", v.id)
	case found:
		return errors.New("its edge is already open")
	case len(v.slots) >= MaxSlots:
		return fmt.Errorf("%s already has %d children", v.id, MaxSlots)
	}
	v.slots = slices.Insert(v.slots, i, newSlot(t.layout, edge.Child, peer, peer == e.site))
	return nil
}

// takeGrant applies a grant, unless its edge has been withdrawn meanwhile.
func (e *Engine) takeGrant(peer dht.Site, g *Grant) error {
	t := e.byName[g.Tree]
	if t == nil {
		return nil
	}
	v := t.vertex(g.Child)
	if v == nil || !v.up.synced || v.up.host != peer || v.up.edge != g.Edge {
		return nil
	}
	if g.Allowance != nil && !validAllowance(*g.Allowance) {
		return fmt.Errorf("its allowance, %+v, is out of bounds", *g.Allowance)
	}
	if err := checkVerdicts(g); err != nil {
		return err
	}
	e.takeVerdicts(v, g.Verdicts)
	v.up.accept(g)
	v.up.spent += g.updates()
	if g.Relax {
		v.up.relax(v.sum.population)
	}
	v.regrant = true
	if len(v.up.focus) > MaxFocus {
		v.up.focus = nil
		return fmt.Errorf("it puts over %d keys in focus", MaxFocus)
	}
	return nil
}

// route points every vertex and ask at the host that it should have now, and
// retires the vertices to which nobody reports any more.
func (e *Engine) route(now time.Time) {
	e.routing, e.reroute = e.View(), false
	for _, t := range e.trees {
		t.vertices = slices.DeleteFunc(t.vertices, func(v *vertex) bool {
			if v.leaf || len(v.slots) > 0 {
				e.place(v)
				e.attach(now, t, v)
				return false
			}
			e.withdraw(now, v)
			retire(v)
			return true
		})
		maps.DeleteFunc(t.checked, func(_ dht.Site, agreed bool) bool { return agreed })
	}
	for _, a := range e.asked {
		if host, _ := e.hostOf(a.Topic); host != a.host {
			a.renew = time.Time{}
		}
	}
}

// place tells a vertex whom to wait for.
func (e *Engine) place(v *vertex) {
	v.leastHeight, v.awaited = e.view.Height(v.id), v.awaited[:0]
	for _, child := range e.view.Children(v.id) {
		if e.routing.Live(child) {
			v.awaited = append(v.awaited, child)
		}
	}
}

// attach makes sure that the host of v's parent has v's promises.
func (e *Engine) attach(now time.Time, t *tree, v *vertex) {
	view := t.within(e.routing)
	parent, ok := view.Parent(v.id)
	if !ok || v.up.tick == 0 {
		return
	}
	edge := Edge{v.layout.tree, v.id, parent}
	host, live := view.Host(t.layout.label, parent)
	if v.up.synced && v.up.edge == edge && v.up.host == host {
		return
	}
	e.withdraw(now, v)
	if !live {
		return
	}
	v.up.edge, v.up.host, v.up.local = edge, host, host == e.site
	v.up.synced = e.mayReportTo(now, t, host)
	if v.up.synced {
		e.sendMemos(now, t, Stream{Peer: host}, func(of dht.Vertex) bool { return of.Above(v.id) })
		e.report(now, v, v.up.snapshot(v.layout))
	}
}

func (e *Engine) withdraw(now time.Time, v *vertex) {
	if v.up.synced {
		e.report(now, v, Report{Withdrawn: true})
		v.up.synced = false
	}
}
