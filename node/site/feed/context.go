package feed

import (
	"slices"
	"strings"

	"github.com/treeline-net/treeline/aggregate"
)

// SetContexts names the contexts that hold at the site, and those whose switch the
// rules may have missed, from the tick that closes next until it is called again.
// Letter case does not matter. It does not keep the slices.
func (s *Site) SetContexts(holding, unsure []string) {
	s.contexts, s.unsure = inLowerCase(holding), inLowerCase(unsure)
}

func inLowerCase(names []string) (lower []string) {
	for _, name := range names {
		lower = append(lower, strings.ToLower(name))
	}
	return lower
}

// followContexts runs between two seconds, and leaves no tap to a dormant window.
// Unless tick follows the last one, the rules have yet to say what they have missed.
func (s *Site) followContexts(tick aggregate.Tick, follows bool) {
	isUnsure := func(context string) bool { return !follows || slices.Contains(s.unsure, context) }
	switched := false
	for _, f := range s.fed {
		if slices.ContainsFunc(f.OnlyIn, isUnsure) {
			f.window.DoubtContexts(tick)
		}
		ran := f.window.Running()
		f.window.SetContexts(tick, s.contexts)
		switched = switched || ran != f.window.Running()
	}
	if switched {
		_ = s.setMetrics(s.metrics, tick) // they are the same metrics, and keep their windows
	}
}
