package aggregate

import (
	"math"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// Each key in focus has a budget of its own, which a vertex divides among its children by how much
// of the key each has. That costs grants, so it is done only when it is needed or pays.

const (
	// worthMoving is how many times the cost of the fair widths a key must have, to be given those.
	worthMoving = 2.5
	// worthWidening is the least factor by which a child's span is then raised.
	worthWidening = 1.1
	// unseenPart is how much of the width of a child's range is guessed to be traffic.
	unseenPart = 0.2
	// freeWeight scales the part of the host's own site, whose updates cost nothing.
	freeWeight = 0.02
)

// A part is one child's in the key at hand.
type part struct {
	*slot
	allowance precision.Allowance
	total     uint64
	most      uint64 // width
	// The rest of its ranges, of the keys that it has just reported, and of its focus.
	ranges, news, held keyList
	next               keyList // its new focus, so far

	value       precision.Range
	width, fair uint64
	isHeld      bool // the key is in its focus already
	weight      float64
	placed      bool // fair is settled
}

// divideWidths gives each child with ranges its next focus. Where a sum is too wide, and
// that can be helped, it marks the children that owe narrower ranges.
func (v *vertex) divideWidths(needs needs, mayWiden bool) {
	parts := v.rangedParts()
	if len(parts) == 0 {
		return
	}
	for _, k := range v.childFocus() {
		need, costly := needs.of(k.key), false
		for i := range parts {
			costly = parts[i].turnTo(k.key) && mayWiden || costly
		}
		if need.crowded || costly {
			share(parts, need.room)
		}
		if need.crowded || costly && pays(parts) {
			adopt(parts, need.unmet)
		}
		for i := range parts {
			if p := &parts[i]; p.width != outOfFocus {
				p.next = append(p.next, inFocus(k.key, p.width))
			}
		}
	}
	for _, p := range parts {
		p.spare = p.next
		if !slices.EqualFunc(p.wanted, p.next, func(a, b listed) bool { return a.is(b.key) && a.Hi == b.Hi }) {
			p.wanted = slices.Clone(p.next)
		}
	}
}

// rangedParts leaves out the children whose ranges need no budget, and those that missed the tick.
func (v *vertex) rangedParts() (parts []part) {
	for _, s := range v.slots {
		if s.at != v.settled || s.exact || len(s.state.coverage) == 0 {
			continue
		}
		p := part{
			slot: s, allowance: v.layout.refined(v.grantOf(s), &v.sum), total: s.state.total(v.layout), most: outOfFocus,
			ranges: s.state.keys, news: s.state.news, held: s.wanted, next: s.spare[:0],
		}
		// A coarse range of samples has a far greater doubt than the key's own.
		if s.state.doubtOf(0).Weight > 0 {
			p.most = EvenWidth
		}
		parts = append(parts, p)
	}
	return parts
}

// turnTo moves on to a later key, and reports whether the child has just paid for keeping it narrow.
func (p *part) turnTo(k key) (costly bool) {
	p.value, p.width = p.ranges.seekAbove(k, p.state.floor), p.most
	held, isHeld := p.held.seek(k)
	p.isHeld = isHeld
	if !isHeld {
		return false
	}
	p.width = held.Hi
	_, reported := p.news.seek(k)
	return reported
}

// span is how wide the child's range may be with some width.
func (p *part) span(width uint64) float64 {
	return focused(p.allowance, width).Width(p.total, p.value.Lo)
}

// widthFor undoes span.
func (p *part) widthFor(span float64) uint64 {
	even := p.allowance.Share * float64(p.total)
	switch {
	case span >= p.span(outOfFocus):
		return outOfFocus
	case even == 0:
		return 0
	}
	return uint64(EvenWidth * max(span-p.span(0), 0) / even)
}

func (p *part) fits(width uint64) bool { return focused(p.allowance, width).Allows(p.value, p.total) }

// share sets each child's fair width. A count of many flows leaves a range at a rate of
// count/span², and the sum of such rates is least with spans by the cube roots of the counts.
func share(parts []part, room float64) {
	var weights float64
	for i := range parts {
		p := &parts[i]
		p.weight = math.Cbrt(float64(p.value.Lo) + unseenPart*float64(p.value.Width()) + 1)
		if p.local && p.height == 0 {
			p.weight *= freeWeight
		}
		// A site whose window has forgotten some of the key can be no narrower than it is.
		p.fair, p.placed = p.width, p.isHeld && !p.fits(p.width)
		if p.placed {
			room -= float64(p.value.Width())
		} else {
			weights += p.weight
		}
	}
	// A child has some span with no width at all. If that is over its part, the others get less.
	for again := true; again; {
		again = false
		for i := range parts {
			if p := &parts[i]; !p.placed && p.span(0)*weights > room*p.weight {
				p.fair, p.placed, again = 0, true, true
				room, weights = room-p.span(0), weights-p.weight
			}
		}
	}
	for i := range parts {
		if p := &parts[i]; !p.placed {
			p.fair = min(p.widthFor(room*p.weight/weights), p.most)
		}
	}
}

func pays(parts []part) bool {
	var cost, fairCost float64
	for i := range parts {
		p := &parts[i]
		count, span, fairSpan := p.weight*p.weight*p.weight, p.span(p.width)+1, p.span(p.fair)+1
		cost += count / (span * span)
		fairCost += count / (fairSpan * fairSpan)
	}
	return cost > worthMoving*fairCost
}

// adopt moves to the fair widths. If that is urgent, it marks the children that owe a narrower range.
func adopt(parts []part, urgent bool) {
	for i := range parts {
		p := &parts[i]
		narrows := p.fair < p.width || !p.isHeld && p.fair != outOfFocus
		if narrows && urgent && !p.fits(p.fair) && p.done == p.at { // only its last report can be amended
			p.owes = true
		}
		if narrows || p.span(p.fair) > worthWidening*p.span(p.width) {
			p.width = p.fair
		}
	}
}
