package aggregate

import (
	"cmp"
	"math"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// MaxFocus is the most keys that a vertex has in focus. Past it, further heavy
// hitters are still listed, with coarse ranges.
const MaxFocus = 1 << 13

// EvenWidth is the width of a key in focus that may take up just the Share of its child's allowance.
const EvenWidth = 128

// outOfFocus stands for the width of a key that may be coarse.
const outOfFocus = math.MaxUint64

// A focus is a keyList with a width for the Hi of each key. It is never
// changed in place, so it can be shared.

// A KeyWidth puts a key in focus, or gives it another width.
type KeyWidth struct {
	Key   string
	Width uint64
}

func focusOf(widths []KeyWidth) keyList {
	entries := make([]listed, len(widths))
	for i, k := range widths {
		entries[i] = inFocus(keyOf(k.Key), k.Width)
	}
	return sorted(entries)
}

func inFocus(k key, width uint64) listed { return listed{k, precision.Range{Hi: width}} }

// focused is the tolerance of a key with that width. It is never coarser than one out of focus.
func focused(a precision.Allowance, width uint64) precision.Tolerance {
	t := a.Unfocused()
	if width != outOfFocus {
		t.Share = min(t.Share, a.Share*float64(width)/EvenWidth)
	}
	return t
}

// threshold is the count from which a key of the state is listed in its answer.
func (l *layout) threshold(s *state) float64 {
	return max(l.aim(s).Threshold*float64(s.total(l)), 1)
}

// refocus returns the keys that a zone must now watch for its own answers.
func refocus(l *layout, focus keyList, sum *state) keyList {
	threshold := l.threshold(sum)
	// Out of focus a key can gain up to a floor of doubt. If that brought it back,
	// it would cost every site two updates for nothing. Exact children have no
	// floor, but are judged by the one that they would have.
	doubt := float64(max(sum.floor, l.aim(sum).allowance().LowestFloor(sum.total(l))))
	next := make(keyList, 0, len(focus)+len(focus)/4)
	for _, k := range sum.keys {
		hi := float64(k.Hi)
		if hi < threshold {
			if k.Lo == 0 || hi+doubt < threshold {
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

// childFocus is the keys that the children may have to keep narrow: the parent's first.
// It is good until the next call.
func (v *vertex) childFocus() keyList {
	own := v.focus
	if len(own)+len(v.up.focus) > MaxFocus {
		own = own.minus(v.up.focus)
		own = own[:min(len(own), MaxFocus-len(v.up.focus))]
	}
	v.scratch = append(v.scratch[:0], v.up.focus...).with(own)
	return v.scratch
}

// moveFocus makes g lead from one focus to another.
func (g *Grant) moveFocus(from, to keyList) {
	if len(from) == len(to) && (len(to) == 0 || &from[0] == &to[0]) {
		return
	}
	g.Release = from.minus(to).texts()
	for _, k := range to {
		if was, found := from.seek(k.key); !found || was != k.Range {
			g.Focus = append(g.Focus, KeyWidth{k.text, k.Hi})
		}
	}
}
