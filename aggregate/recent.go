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

// onsetNames is how many missing sites an onset names. It travels with each tick of a gap.
const onsetNames = 4

// noteOnset keeps the start of a stretch in which events may be missed, so that
// one who begins to watch within it is told how long it has really lasted.
func (e *Engine) noteOnset(v *vertex) {
	if v.layout.Kind != Events || v.id.IsGroup() {
		return
	}
	a := e.answer(v)
	switch {
	case a.Sites == a.Expected && a.Warming == 0:
		v.onset = nil
	case v.onset == nil || v.onset.Tick > a.Tick: // or the clock has been set back
		v.onset = &Answer{
			Tick: a.Tick, Sites: a.Sites, Expected: a.Expected, Caveats: Caveats{Warming: a.Warming},
			Missing: a.Missing[:min(len(a.Missing), onsetNames)],
		}
	}
	a.Onset = v.onset
}

// sendRecent gives a new asker what was shown after a tick, and before the latest.
func (e *Engine) sendRecent(now time.Time, peer dht.Site, v *vertex, after Tick) {
	for _, answer := range v.recent {
		if max(after, v.settled-RecentTicks) < answer.Tick && answer.Tick < v.settled {
			e.sendAnswer(now, peer, answer)
		}
	}
}
