package aggregate

import (
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
)

// Limits on the answers with events that a vertex keeps for those who ask later.
const (
	RecentTicks    = 3600
	MaxRecent      = 256
	maxRecentBytes = 256 << 10
)

// remember keeps the answer of a tick that shows events.
func (e *Engine) remember(v *vertex) {
	if len(v.sum.shown) == 0 || v.id.IsGroup() {
		return
	}
	v.recent = append(v.recent, e.answer(v))
	bytes := 0
	for i, answer := range slices.Backward(v.recent) {
		if bytes += len(answer.Events); bytes > maxRecentBytes || len(v.recent)-i > MaxRecent {
			v.recent = slices.Delete(v.recent, 0, i+1)
			return
		}
	}
}

// sendRecent gives a new asker what was shown after a tick, and before the latest.
func (e *Engine) sendRecent(now time.Time, peer dht.Site, v *vertex, after Tick) {
	for _, answer := range v.recent {
		if max(after, v.settled-RecentTicks) < answer.Tick && answer.Tick < v.settled {
			e.sendAnswer(now, peer, answer)
		}
	}
}
