package placement

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
)

// Limits on the answers with events that a vertex keeps for those who ask later.
const (
	RecentTicks    = 3600
	MaxRecent      = 256
	maxRecentBytes = 256 << 10
)

// A cache holds a vertex's recent answers that show events, oldest first.
type cache []*aggregate.Answer

// with adds the newest answer, and drops the oldest that are then past the limits.
func (c cache) with(newest *aggregate.Answer) cache {
	c = append(c, newest)
	bytes := 0
	for i, answer := range slices.Backward(c) {
		bytes += len(answer.Events)
		if bytes > maxRecentBytes || len(c)-i > MaxRecent {
			return slices.Delete(c, 0, i+1)
		}
	}
	return c
}

// between leaves out the answers of both ticks.
func (c cache) between(after, before aggregate.Tick) (answers []*aggregate.Answer) {
	for _, answer := range c {
		if max(after, before-RecentTicks) < answer.Tick && answer.Tick < before {
			answers = append(answers, answer)
		}
	}
	return answers
}
