package siterules

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/treeline-net/treeline/node/site/flow"
)

// MaxSessions is the most sessions that a site's rules see end in one second.
// Past it, that second counts as one in which events were missed.
const MaxSessions = 1 << 17

// sessions is a flow.Ends that gathers those of the open second. It is safe for concurrent use.
type sessions struct {
	wanted atomic.Bool

	mu      sync.Mutex
	ended   []flow.Session
	dropped uint64
}

// WantsEnds reports whether any rule reads sessions.
func (q *sessions) WantsEnds() bool { return q.wanted.Load() }

// EndSession takes one whose end is known.
func (q *sessions) EndSession(s *flow.Session) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.ended) == MaxSessions {
		q.dropped++
		return
	}
	q.ended = append(q.ended, *s)
}

// take gives them in an order that does not depend on the shards that they came from.
func (q *sessions) take() (ended []flow.Session, dropped uint64) {
	q.mu.Lock()
	ended, dropped = q.ended, q.dropped
	q.ended, q.dropped = make([]flow.Session, 0, len(ended)), 0
	q.mu.Unlock()
	slices.SortFunc(ended, func(a, b flow.Session) int {
		if a.End != b.End {
			return cmp.Compare(a.End, b.End)
		}
		return cmp.Or(a.Client.Compare(b.Client), a.Server.Compare(b.Server))
	})
	return ended, dropped
}
