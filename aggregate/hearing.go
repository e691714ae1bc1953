package aggregate

import (
	"maps"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate/overlap"
	"github.com/treeline-net/treeline/dht"
)

// A hearing is what a site has been told of one vertex above it.
type hearing struct {
	verdict *Verdict
	earlier sharing // of those before it; see memoryOf
}

// verdicts returns what a vertex tells its children: its own, and those of the vertices above it.
func (v *vertex) verdicts() []*Verdict {
	if v.verdict == nil {
		return nil
	}
	return append([]*Verdict{v.verdict}, v.up.verdicts[:min(len(v.up.verdicts), maxHeight-1)]...)
}

// tell returns the verdicts, unless the child has them.
func (s *slot) tell(verdicts []*Verdict) []*Verdict {
	if slices.EqualFunc(s.told, verdicts, (*Verdict).Equal) {
		return nil
	}
	s.told = verdicts
	return verdicts
}

// takeVerdicts passes those of a grant on down. At the site's own vertex they become the node's.
func (e *Engine) takeVerdicts(v *vertex, verdicts []*Verdict) {
	if len(verdicts) == 0 || !v.layout.CarriesFlows {
		return
	}
	v.up.verdicts = verdicts
	if !v.leaf {
		return
	}
	maps.DeleteFunc(e.hearings, func(id dht.Vertex, _ *hearing) bool { return !e.view.Has(id) })
	for _, verdict := range verdicts {
		h := e.hearings[verdict.Vertex]
		if h == nil {
			e.hearings[verdict.Vertex] = &hearing{verdict: verdict}
			continue
		}
		h.earlier.forget(v.settled - MaxWindowTicks*ticks(MaxEvery))
		h.earlier.note(v.settled, h.verdict.Pairs, h.verdict.Sites)
		h.verdict = verdict
	}
}

// awaitsVerdict reports whether v should wait for one before it settles. A live vertex waits
// only for its first. In a replay it waits for each tick's, which come with the grants.
func (e *Engine) awaitsVerdict(v *vertex) bool {
	if e.carrier == nil || !v.layout.Traffic || v.layout.CarriesFlows {
		return false
	}
	if leaf := e.carrier.leaf(); e.replay {
		return leaf.up.granted < leaf.settled
	}
	return e.hearings[v.id] == nil && len(v.slots) > 1
}

// allowForOverlap follows the sum of some parts at v, which had covered the sites before.
func (e *Engine) allowForOverlap(v *vertex, parts []*state, before dht.Set) {
	h := e.hearings[v.id]
	switch {
	case e.carrier == nil || !v.layout.Traffic:
	case v.layout.CarriesFlows:
		// A new host takes up what it has heard from the last.
		if v.verdict == nil && h != nil {
			v.sharing.note(v.settled, h.verdict.Pairs, h.verdict.Sites)
			before = e.view.Sites(v.id).Minus(h.verdict.lacking(e.view.Shape))
		}
		v.noteLeavers(before)
		v.judge(parts, e.view.Shape)
		v.sum.countOnce(v.layout, parts, v.verdict)
	case h == nil:
		v.sum.countOnce(v.layout, parts, worstVerdict(v.id))
	case e.memoryOf(v) == 0:
		v.sum.countOnce(v.layout, parts, h.verdict.on(parts, e.view.Shape))
	default:
		h.earlier.note(v.settled, h.verdict.Pairs, h.verdict.Sites)
		verdict := h.earlier.verdict(v.id, v.settled-ticks(e.memoryOf(v)))
		verdict.Amount, verdict.Unjudged = h.verdict.Amount, h.verdict.Unjudged
		v.sum.countOnce(v.layout, parts, verdict.on(parts, e.view.Shape))
	}
}

// memoryOf is for how long v heeds verdicts that have been replaced. Its window may reach further back than
// the carrier's. And a site that is warming may be the carrier's host, which then forgot who shares as it restarted.
func (e *Engine) memoryOf(v *vertex) time.Duration {
	memory := max(v.layout.Window-e.carrier.layout.Window, 0)
	if v.sum.caveats.Warming > 0 {
		return max(memory, overlap.LeastSpan)
	}
	return memory
}
