package aggregate

import (
	"cmp"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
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
	answer  *Answer // the last one made of sum
	focus   keyList // for its own answers; the parent's is in up
	up      uplink
	round   round
	scratch keyList
	// In the tree that CarriesFlows.
	sharing sharing
	lastHad map[dht.Site]Tick // of the sites that have left its sum
	verdict *Verdict          // nil before the first tick
	copies  uint64            // by the last tick's sample
	// The stamp of its sum, and the last tick at which that was another.
	stamp     uint64
	restamped Tick
	// In a tree of events.
	memo  Tick    // the version of the last one that it wrote or was given
	onset *Answer // see Answer.Onset
	// regrant says that something has changed on which the children's grants depend.
	regrant bool
	turns   int // how often its budget has been tuned
	cost    int // the updates between nodes beneath it, in the last tick
}

func newVertex(l *layout, id dht.Vertex, born time.Time) *vertex {
	return &vertex{layout: l, id: id, born: born, sum: newState(l), up: newUplink(l)}
}

func (v *vertex) topic() Topic { return v.layout.tree.At(v.id) }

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

// deadline is when a live vertex stops waiting for a tick.
func (v *vertex) deadline(tick Tick) time.Time {
	return tick.Time().Add(Grace + time.Duration(v.height())*levelStep)
}

// settle adds up the children that have reported tick. The others are left out.
func (e *Engine) settle(v *vertex, tick Tick) {
	v.round = v.round.next(v.sum.coverage, v.deadline(tick))
	for _, s := range v.slots {
		s.late = s.done < tick
		current := s.advance(v.layout, tick)
		if current {
			v.round.parts = append(v.round.parts, &s.state)
		}
	}
	v.settled, v.regrant = tick, true
	e.addUp(v)
	v.tune(e.policy)
}

func (e *Engine) addUp(v *vertex) {
	added := v.sum.addUp(v.layout, slices.Clone(v.round.parts))
	v.answer = nil
	e.allowForOverlap(v, added, v.round.before)
}
