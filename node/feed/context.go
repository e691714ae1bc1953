package feed

import (
	"strings"

	"github.com/treeline-net/treeline/aggregate"
)

// SetContexts names the contexts that hold at the site, from the tick that closes
// next until it is called again. Letter case does not matter. It does not keep the slice.
func (s *Site) SetContexts(names []string) {
	s.contexts = nil // the windows share the last one
	for _, name := range names {
		s.contexts = append(s.contexts, strings.ToLower(name))
	}
}

// followContexts runs between two seconds, and leaves no tap to a dormant window.
func (s *Site) followContexts(tick aggregate.Tick) {
	switched := false
	for _, f := range s.fed {
		ran := f.window.Running()
		f.window.SetContexts(tick, s.contexts)
		switched = switched || ran != f.window.Running()
	}
	if switched {
		_ = s.setMetrics(s.metrics, tick) // they are the same metrics, and keep their windows
	}
}
