package aggregate

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// A vertex computes one place of one tree. A node keeps one for its own site,
// and for any other place to which somebody reports, whoever it believes should
// host it. That, and adding only disjoint coverage, is why nodes need not agree.
type vertex struct {
	layout *layout
	id     dht.Vertex
	leaf   bool
	born   time.Time

	slots []*slot // by child, then peer
	// From the node's view: the children that have a live host, and the height.
	awaited     []dht.Vertex
	leastHeight int

	settled Tick // 0 before the first
	sum     state
	focus   keySet // for its own answers; the parent's is in up
	up      uplink
	// regrant says that something has changed on which the children's grants depend.
	regrant bool
}

func newVertex(l *layout, id dht.Vertex, born time.Time) *vertex {
	return &vertex{layout: l, id: id, born: born, sum: newState(l), focus: keySet{}, up: newUplink(l)}
}

func (v *vertex) find(child dht.Vertex, peer dht.Site) (int, bool) {
	return slices.BinarySearchFunc(v.slots, child, func(s *slot, child dht.Vertex) int {
		return cmp.Or(cmp.Compare(s.child, child), cmp.Compare(s.peer, peer))
	})
}

// height exceeds every height that the children report, so their deadlines come
// first even where they see a deeper tree.
func (v *vertex) height() int {
	height := v.leastHeight
	for _, s := range v.slots {
		height = max(height, s.height+1)
	}
	return min(height, maxHeight)
}

// pending is the first tick after settled that any child has reported.
func (v *vertex) pending() (Tick, bool) {
	var first Tick
	for _, s := range v.slots {
		if len(s.queue) > 0 && (first == 0 || s.queue[0].Tick < first) {
			first = s.queue[0].Tick
		}
	}
	return first, first != 0
}

// complete reports whether nobody is worth waiting for: neither a live child,
// nor a sender that was in time for the tick before.
func (v *vertex) complete(tick Tick) bool {
	for _, s := range v.slots {
		if s.done == v.settled {
			return false
		}
	}
	for _, child := range v.awaited {
		if !slices.ContainsFunc(v.slots, func(s *slot) bool { return s.child == child && s.done >= tick }) {
			return false
		}
	}
	return true
}

// settle adds up the children that have reported tick. The others are left out.
func (v *vertex) settle(tick Tick) {
	parts := make([]*state, 0, len(v.slots))
	for _, s := range v.slots {
		if s.advance(tick) {
			parts = append(parts, &s.state)
		}
	}
	v.sum.addUp(v.layout, parts)
	v.settled, v.regrant = tick, true
	if v.layout.Threshold > 0 && v.meetsTolerance() {
		v.focus.refocus(v.layout, &v.sum)
	}
}

// meetsTolerance reports whether the spec's tolerance applies to this vertex's
// own sum. Nobody can ask about a group.
func (v *vertex) meetsTolerance() bool { return !v.id.IsGroup() }

// budget is what the children may hide between them.
func (v *vertex) budget() precision.Allowance {
	own := v.layout.allowance()
	if v.id == dht.Root {
		return own
	}
	budget := v.up.allowance
	// An only child's ranges pass through unchanged, so a filter here saves nothing.
	if len(v.slots) > 1 {
		budget = budget.Scale(1 - precision.Kept)
	}
	if v.meetsTolerance() {
		return budget.Min(own)
	}
	return budget
}

// grants splits the budget, and hands send each child's grant.
func (v *vertex) grants(send func(to dht.Site, g Grant)) {
	v.regrant = false
	children := make([]precision.Child, len(v.slots))
	for i, s := range v.slots {
		children[i] = precision.Child{Total: s.state.total(v.layout), Grant: s.allowance}
	}
	budget := v.budget()
	precision.Split(budget, children)

	focus := maps.Clone(v.up.focus)
	own := v.focus.minus(focus)
	focus.change(own[:min(len(own), MaxFocus-len(focus))], nil)

	for i, s := range v.slots {
		if s.otherSpec {
			continue
		}
		if !v.layout.additive() {
			children[i].Grant = budget
		}
		g := s.grant(children[i].Grant, focus)
		g.Edge, g.Through = Edge{v.layout.Name, s.child, v.id}, v.settled
		send(s.peer, g)
	}
}
