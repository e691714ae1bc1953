package aggregate

import (
	"cmp"
	"slices"
)

// MaxFocus is the most keys that a vertex has in focus. Past it, further heavy
// hitters are still listed, with coarse ranges.
const MaxFocus = 1 << 13

// focusLead is the part of the threshold at which a key comes into focus. A
// rising key is then already narrow when it first shows in an answer. At 0.9, which
// saves 4% of the updates, one fast flow in a small zone gets ahead of it too often.
const focusLead = 0.85

func focusLevel(aim Context, total uint64) float64 {
	return max(focusLead*aim.Threshold*float64(total), 1)
}

// Sets of keys in focus are never changed in place, so they can be shared.

// refocus returns the keys that a zone must now keep narrow for its own answers.
func refocus(l *layout, focus keyList, sum *state) keyList {
	aim := l.aim(sum)
	level := focusLevel(aim, sum.total(l))
	// Out of focus a key can gain up to a floor of doubt. If that brought it back,
	// it would cost every site two updates for nothing. Exact children have no
	// floor, but are judged by the one that they would have.
	doubt := float64(max(sum.floor, aim.allowance().LowestFloor(sum.total(l))))
	var next keyList
	for _, k := range sum.keys {
		hi := float64(k.Hi)
		if hi < level {
			if k.Lo == 0 || hi+doubt < level {
				continue
			}
			if _, held := focus.seek(k.key); !held {
				continue
			}
		}
		next = append(next, k)
	}
	if len(next) > MaxFocus || l.Bands != nil {
		slices.SortStableFunc(next, func(a, b listed) int { return cmp.Compare(b.Hi, a.Hi) })
		next = l.focusOn(next.texts())
	}
	return next
}

// childFocus is the keys that the children must keep narrow: the parent's first.
func (v *vertex) childFocus() keyList {
	own := v.focus.minus(v.up.focus)
	return slices.Clone(v.up.focus).with(own[:min(len(own), MaxFocus-len(v.up.focus))])
}

// moveFocus makes g lead from one set of keys to another.
func (g *Grant) moveFocus(from, to keyList) {
	g.Focus, g.Release = to.minus(from).texts(), from.minus(to).texts()
}
