package site

import (
	"slices"
	"strings"
)

// setContexts names the contexts that hold at the site, and those whose switch the
// rules may have missed, from the tick that closes next until it is called again.
func (ws *windows) setContexts(holding, unsure []string) {
	ws.contexts, ws.unsure = inLowerCase(holding), inLowerCase(unsure)
}

func inLowerCase(names []string) (lower []string) {
	for _, name := range names {
		lower = append(lower, strings.ToLower(name))
	}
	return lower
}

// switchContexts runs between two seconds, and leaves a dormant window with no counter.
// If seconds were skipped, the rules have yet to say what they have missed.
func (ws *windows) switchContexts(second *second) {
	isUnsure := func(context string) bool { return !second.follows || slices.Contains(ws.unsure, context) }
	switched := false
	for _, m := range ws.open {
		if slices.ContainsFunc(m.OnlyIn, isUnsure) {
			m.window.DoubtContexts(second.tick)
		}
		ran := m.window.Running()
		m.window.SetContexts(second.tick, ws.contexts)
		switched = switched || ran != m.window.Running()
	}
	if switched {
		_ = ws.set(ws.metrics, second.tick) // they are the same metrics, and keep their windows
	}
}
