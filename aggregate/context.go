package aggregate

import (
	"errors"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/precision"
)

// Grants are always made of the spec's own tolerance, and a site that is in a
// context narrows its grant by itself. So a switch takes effect at its very tick,
// and costs no message but the report that tells of it. A vertex all of whose sites
// are in a context does the same, which makes its subtree that of the finer spec.

// Limits on the contexts that a spec names.
const (
	MaxContexts    = 8 // in Contexts, and in OnlyIn
	MaxContextName = 64
)

// A Context gives the sites at which it holds a finer tolerance and threshold. No
// part of them may exceed the spec's own.
type Context struct {
	Name      string
	Tolerance precision.Tolerance
	Threshold float64
}

// ContextSites counts the covered sites that keep to a context's tolerance.
type ContextSites struct {
	Name  string
	Sites int
}

func (c Context) allowance() precision.Allowance {
	return precision.Allowance{Tolerance: c.Tolerance, Coarse: coarseness * c.Threshold}
}

func (s *Spec) contextFault() error {
	if len(s.Contexts) > MaxContexts || len(s.OnlyIn) > MaxContexts {
		return fmt.Errorf("it names over %d contexts", MaxContexts)
	}
	for _, c := range s.Contexts {
		if a := c.allowance(); len(c.Name) > MaxContextName || !validAllowance(a) || a.Min(s.allowance()) != a {
			return errors.New("a context's name is too long, or its tolerance or threshold is not within the spec's own")
		}
	}
	return nil
}

// aim is what a state is held to: the spec's own tolerance and threshold, narrowed
// by each context that holds at all of its sites.
func (l *layout) aim(s *state) Context {
	aim := Context{Tolerance: l.Tolerance, Threshold: l.Threshold}
	for _, c := range l.Contexts {
		if sites := s.sitesIn(c.Name); sites > 0 && sites == len(s.coverage) {
			aim.Tolerance, aim.Threshold = aim.allowance().Min(c.allowance()).Tolerance, min(aim.Threshold, c.Threshold)
		}
	}
	return aim
}

// refined is a grant as it holds for a state, in the contexts of all its sites.
func (l *layout) refined(grant precision.Allowance, s *state) precision.Allowance {
	if whole, finer := l.allowance(), l.aim(s).allowance(); finer != whole {
		return grant.Refine(whole, finer)
	}
	return grant
}

// mixed reports whether a context holds at some of the state's sites, but not at all.
func (s *state) mixed() bool {
	return slices.ContainsFunc(s.contexts, func(c ContextSites) bool { return c.Sites < len(s.coverage) })
}

func (s *state) sitesIn(context string) int {
	for _, c := range s.contexts {
		if c.Name == context {
			return min(c.Sites, len(s.coverage))
		}
	}
	return 0
}

// tally counts the sites in each of the spec's contexts. They go by name, since a
// child may have a spec with other contexts and the same hash.
func (l *layout) tally(sitesIn func(context string) int) (counts []ContextSites) {
	for _, c := range l.Contexts {
		if sites := sitesIn(c.Name); sites > 0 {
			counts = append(counts, ContextSites{c.Name, sites})
		}
	}
	return counts
}

// asleep reports whether the state's sites are all outside the contexts in which the metric runs.
func (s *state) asleep() bool { return len(s.coverage) == 0 && len(s.dormant) > 0 }

// SetContexts names the contexts that hold at the site, and is called at the end of
// each second, before any Close. The window keeps the slice.
//
// A window that starts Running has seen nothing yet. It joins the coverage at the
// next second, and is warming until it lies wholly after this one.
func (w *Window) SetContexts(second Tick, names []string) {
	ran := w.Running()
	w.present.contexts = names
	w.present.dormant = !ran || !w.Running()
	if w.present.dormant {
		w.Resume(second)
	}
}

// DoubtContexts says that at this second the site may have missed the beginning of a context
// of OnlyIn. While it is dormant, it is warming until the window lies wholly after that.
func (w *Window) DoubtContexts(second Tick) { w.doubted = second }

// Suspend makes the site dormant from the given second on, whatever contexts hold, or ends that.
func (w *Window) Suspend(second Tick, suspended bool) {
	if suspended != w.suspended {
		w.Resume(second)
	}
	w.suspended = suspended
	w.present.dormant = w.present.dormant || suspended
}

// Running reports whether the window is to be given input.
func (w *Window) Running() bool {
	holds := func(context string) bool { return slices.Contains(w.present.contexts, context) }
	return !w.suspended && (len(w.layout.OnlyIn) == 0 || slices.ContainsFunc(w.layout.OnlyIn, holds))
}

// A situation is where a site stands at the end of a second.
type situation struct {
	contexts []string
	dormant  bool
}
