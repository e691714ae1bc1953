package aggregate

import (
	"math"

	"github.com/treeline-net/treeline/precision"
)

const (
	// underThreshold is how wide a lighter key may be, as a multiple of its distance from the
	// threshold. It need only be shown to lie under that, which holds up to 2.
	underThreshold = 1.25
	// leastKept is the part of its own grant for a key that a vertex must have left for its filter.
	leastKept = 0.75 * precision.Kept
)

// A need is what a vertex requires of the sum of one key, for its own answer and for its parent.
type need struct {
	room    float64 // for the children's ranges together
	unmet   bool    // the sum is too wide
	crowded bool    // it is that, or leaves the vertex too little of its grant
}

// needs gives those of rising keys.
type needs struct {
	sum, own, above keyList // the rest of each
	floor, total    uint64
	threshold       float64
	tolerance       precision.Tolerance
	granted         precision.Allowance
	filters         bool // the vertex gains by keeping some of its grant
	banded          bool // light keys count too, as bands of heavy ones
	wary            bool // it has just had a round, so a guess that could take another is not worth it
}

func (v *vertex) needs() needs {
	l := v.layout
	return needs{
		sum: v.sum.keys, own: v.focus, above: v.up.focus, floor: v.sum.floor, total: v.sum.total(l),
		threshold: l.threshold(&v.sum), tolerance: l.aim(&v.sum).Tolerance, granted: l.refined(v.up.allowance, &v.sum),
		filters: len(v.slots) > 1 && !v.up.local, banded: l.Bands != nil, wary: v.round.asks || v.round.follows,
	}
}

func (n *needs) of(k key) need {
	value := n.sum.seekAbove(k, n.floor)
	need := need{room: math.Inf(1)}
	if _, own := n.own.seek(k); own {
		need = n.ofAnswer(value)
	}
	width, above := n.above.seek(k)
	if !above {
		return need
	}
	granted := focused(n.granted, width.Hi)
	room := granted.Width(n.total, value.Lo)
	need.unmet = need.unmet || !granted.Allows(value, n.total)
	need.crowded = need.unmet || n.filters && float64(value.Width()) > (1-leastKept)*room
	if n.filters {
		room *= 1 - precision.Kept
	}
	need.room = min(need.room, room)
	return need
}

func (n *needs) ofAnswer(value precision.Range) need {
	room := n.tolerance.Width(n.total, value.Lo)
	shown := n.banded || float64(value.Hi) >= n.threshold
	unmet := shown && !n.tolerance.Allows(value, n.total)
	if !n.banded && (!unmet || !n.wary) {
		middle := float64(value.Lo) + float64(value.Width())/2
		room = max(room, underThreshold*(n.threshold-middle))
	}
	return need{room: room, unmet: unmet, crowded: unmet}
}
