package kept

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// A Span is the Unix seconds from one up to another, which is not among them.
type Span struct {
	From  int64 `json:"from"`
	Until int64 `json:"until"`
}

func (s Span) empty() bool { return s.From >= s.Until }

func (s Span) meets(other Span) bool { return !s.within(other).empty() }

// within is the part of s that other has too.
func (s Span) within(other Span) Span {
	return Span{max(s.From, other.From), min(s.Until, other.Until)}
}

// join is the least span that holds both.
func (s Span) join(other Span) Span {
	switch {
	case s.empty():
		return other
	case other.empty():
		return s
	}
	return Span{min(s.From, other.From), max(s.Until, other.Until)}
}

// notes say what a file's rows cannot: when the site was watching, and what it missed. They
// are JSON in the file's footer, so they come and go with its rows.
type notes struct {
	Watched []watch  `json:"watched,omitempty"`
	Gaps    []gap    `json:"gaps,omitempty"`
	Losses  []lostIn `json:"losses,omitempty"`
}

// A watch is a stretch in which the site's traffic was kept, but for its gaps.
type watch struct {
	Span
	// The most that one sample can stand for; 0 if nothing was sampled.
	BytesWeight   uint64 `json:"bytes_weight,omitempty"`
	PacketsWeight uint64 `json:"packets_weight,omitempty"`
	// Lag is how many seconds after its first packet a flow's record came, at most.
	Lag int64 `json:"lag_s,omitempty"`
}

// A gap is a stretch that lacks an unknown amount: of one count, or else of all.
type gap struct {
	Span
	Cause string `json:"cause"`
	Count string `json:"count,omitempty"`
	Owned bool   `json:"owned,omitempty"` // it concerns only the site's part of its zones
}

// lostIn bounds what a stretch lacks of one count, or else of each, and what it has too much of.
type lostIn struct {
	Span
	Count    string             `json:"count,omitempty"`
	Lost     uint64             `json:"lost,omitempty"`
	Spurious uint64             `json:"spurious,omitempty"`
	Unseen   precision.Estimate `json:"unseen,omitzero"` // lost besides
}

func (n *notes) add(other *notes) {
	n.Watched = append(n.Watched, other.Watched...)
	n.Gaps = append(n.Gaps, other.Gaps...)
	n.Losses = append(n.Losses, other.Losses...)
}

func (n *notes) span() (all Span) {
	for _, w := range n.Watched {
		all = all.join(w.Span)
	}
	for _, g := range n.Gaps {
		all = all.join(g.Span)
	}
	for _, l := range n.Losses {
		all = all.join(l.Span)
	}
	return all
}

// tidy joins the notes that say the same of one stretch after another, and the losses that begin in one step.
func (n *notes) tidy(step int64) {
	n.Watched = joinAll(n.Watched, func(a *watch, b watch) bool {
		follows := a.Until == b.From // not if the clock was set back, which is how that is known
		if !follows || a.BytesWeight != b.BytesWeight || a.PacketsWeight != b.PacketsWeight || a.Lag != b.Lag {
			return false
		}
		a.Until = b.Until
		return true
	})

	slices.SortFunc(n.Gaps, func(a, b gap) int {
		return cmp.Or(cmp.Compare(a.Count, b.Count), cmp.Compare(a.Cause, b.Cause), cmp.Compare(a.From, b.From))
	})
	n.Gaps = joinAll(n.Gaps, func(a *gap, b gap) bool {
		if a.Count != b.Count || a.Cause != b.Cause || a.Owned != b.Owned || a.Until < b.From {
			return false
		}
		a.Span = a.join(b.Span)
		return true
	})

	slices.SortFunc(n.Losses, func(a, b lostIn) int {
		return cmp.Or(cmp.Compare(a.Count, b.Count), cmp.Compare(a.From, b.From))
	})
	n.Losses = joinAll(n.Losses, func(a *lostIn, b lostIn) bool {
		if a.Count != b.Count || a.From/step != b.From/step {
			return false
		}
		a.add(b)
		return true
	})
}

func (l *lostIn) add(other lostIn) {
	l.Span, l.Unseen = l.join(other.Span), l.Unseen.Add(other.Unseen)
	l.Lost, l.Spurious = precision.Sum(l.Lost, other.Lost), precision.Sum(l.Spurious, other.Spurious)
}

// joinAll drops each item that the one before it has taken in.
func joinAll[T any](items []T, takes func(*T, T) bool) []T {
	joined := items[:0]
	for _, item := range items {
		if len(joined) == 0 || !takes(&joined[len(joined)-1], item) {
			joined = append(joined, item)
		}
	}
	return joined
}
