package aggregate

import (
	"fmt"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// MaxMemo is the most bytes in a Memo.
const MaxMemo = 4 << 10

// A Memo is what a vertex of a tree of events wants to outlive its host. The host copies it
// to the nodes that report to it, and they hand it to whichever host they turn to next.
// Of two, the higher version wins.
type Memo struct {
	Topic
	Spec    uint64 // the hash of its tree's
	Version Tick   // at which it was written, or just after the one that it replaces
	Bytes   []byte
}

func (t *tree) memoOf(v dht.Vertex) *Memo {
	if i := slices.IndexFunc(t.memos, func(m Memo) bool { return m.Zone == v }); i >= 0 {
		return &t.memos[i]
	}
	return nil
}

func (t *tree) keepMemo(m Memo) {
	switch old := t.memoOf(m.Zone); {
	case old == nil && len(t.memos) < MaxVertices:
		t.memos = append(t.memos, m)
	case old != nil && old.Version < m.Version:
		*old = m
	default:
		return
	}
	t.memosKept++
}

func (e *Engine) takeMemos(memos []Memo) error {
	for _, m := range memos {
		if len(m.Bytes) > MaxMemo || !m.Zone.Valid() || m.Version > lastTick {
			return fmt.Errorf("its memo for %.64q is unsound", m.Tree().Label())
		}
		if t := e.byName[m.Tree()]; t != nil && t.layout.hash == m.Spec && m.Tree().OfEvents() {
			t.keepMemo(m)
		}
	}
	return nil
}

// copyMemos brings the nodes that report to v up to date. A host also hosts the way
// down to itself, so they are told of the vertices above v too.
func (e *Engine) copyMemos(now time.Time, t *tree, v *vertex) {
	for _, s := range v.slots {
		if s.memosSent != t.memosKept {
			hostedAbove := func(of dht.Vertex) bool { return of.Above(s.child) && t.vertex(of) != nil }
			e.sendMemos(now, t, Stream{s.peer, true}, hostedAbove)
			s.memosSent = t.memosKept
		}
	}
}

func (e *Engine) sendMemos(now time.Time, t *tree, to Stream, wanted func(dht.Vertex) bool) {
	for _, m := range t.memos {
		if to.Peer != e.site && wanted(m.Zone) {
			frame := e.frame(now, to)
			frame.Memos = append(frame.Memos, m)
		}
	}
}
