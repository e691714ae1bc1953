package judge

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate"
)

// Sampling, loss and overlap raise the hi of every key, and the floor with them. Once the floor is past
// the limit, any key at all is possibly past it, and none is ever seen to be under it. Judged as usual, the
// first keys to show would page one by one, never resolve, and leave no room for a real heavy hitter.

// blurs reports whether more than the budget holds a floor past the limit. Others then
// stands for every key that is not certainly past it.
func (c Condition) blurs(a *aggregate.Answer, floor Range) bool {
	isDoubt := func(cause aggregate.Cause) bool { return cause != aggregate.ByBudget }
	return c.On == HeavyHitter && !c.gone(floor) && slices.ContainsFunc(a.Causes, isDoubt)
}

// faded reports whether a key is no longer listed, its count is under the limit, and sampling keeps
// its range past it. No later answer could say more for it, so that resolves it. Loss does not, since it passes.
func (c Condition) faded(a *aggregate.Answer, r reading) bool {
	sampling, loss := slices.Index(a.Causes, aggregate.BySampling), slices.Index(a.Causes, aggregate.ByLoss)
	if !r.unlisted || c.On != HeavyHitter || sampling < 0 || 0 <= loss && loss < sampling || !a.WithinTolerance {
		return false
	}
	mostCounted := c.ListedFrom
	if !c.Share {
		mostCounted *= a.Values[0].Hi
	}
	return mostCounted <= c.Limit
}
