package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A Runner evaluates a whole program in one place, with an engine for each site
// and zone that its events name. It derives what a healthy cluster would.
type Runner struct {
	Program *lang.Program

	emit    func(*event.Event)
	scopes  []lang.Scope // those across zones
	plans   map[lang.Scope]*Plan
	engines map[placed]*Engine
	busy    map[*Engine]bool // those that the next Advance must move on; true for a site's, false for a zone's

	latest, flushAt event.Time
	shared, derived []event.Event // since the last flush: for the zones, and for emit
}

// flushAbove is how many events a Runner gathers before it flushes early, at the end of an instant.
const flushAbove = 1 << 16

type placed struct {
	scope lang.Scope
	place string
}

// NewRunner returns a runner that calls emit with each derived event: by time,
// then rule, then place, and at most a second of event time late.
func NewRunner(program *lang.Program, options Options, emit func(*event.Event)) *Runner {
	r := &Runner{
		Program: program, emit: emit, flushAt: never,
		plans: map[lang.Scope]*Plan{}, engines: map[placed]*Engine{}, busy: map[*Engine]bool{},
	}
	for _, scope := range scopesOf(program) {
		r.plans[scope] = Compile(program, func(rule *lang.Rule) bool { return rule.Scope == scope }, options)
		if scope.Across {
			r.scopes = append(r.scopes, scope)
		}
	}
	return r
}

// scopesOf lists those of a program's rules, and always first that of a site.
func scopesOf(program *lang.Program) []lang.Scope {
	scopes := []lang.Scope{{}}
	for _, rule := range program.Rules {
		if !slices.Contains(scopes, rule.Scope) {
			scopes = append(scopes, rule.Scope)
		}
	}
	return scopes
}

// Push takes the next input event.
func (r *Runner) Push(ev *event.Event) error {
	site := ev.Place()
	namesZone := func(s lang.Scope) bool { return s.Zone.Depth() > 0 && s.Zone != "" }
	switch {
	case ev.Time < r.latest:
		return errors.New("it is earlier than the event before it; sort the events by time")
	case site == "" && slices.ContainsFunc(r.scopes, namesZone):
		return errors.New(`it needs a "site", as some rules run across a named zone`)
	case len(r.engines) >= dht.MaxSites && r.engines[placed{place: site}] == nil:
		return fmt.Errorf("the events name over %d sites and zones", dht.MaxSites)
	}
	if ev.Time > r.flushAt || len(r.shared)+len(r.derived) > flushAbove {
		r.Advance(ev.Time - 1)
		r.flushAt = ev.Time + event.Second
	}
	r.latest = ev.Time
	r.engine(lang.Scope{}, site).Push(ev)
	r.share(ev)
	return nil
}

// Miss says that a site may lack events up to a time, so that no NOT fires over it.
// Call it after Advance to the start of that stretch.
func (r *Runner) Miss(site string, through event.Time) {
	r.engine(lang.Scope{}, site).MissAll(through)
	r.eachZone(site, func(zone *Engine) { zone.MissAll(through) })
}

// Advance says that no more events will come at or before a time, and emits all up to it.
func (r *Runner) Advance(through event.Time) {
	if through < r.latest {
		return
	}
	r.advance(true, through)
	slices.SortStableFunc(r.shared, ByOrigin)
	for i := range r.shared {
		ev := &r.shared[i]
		r.eachZone(ev.Place(), func(zone *Engine) { zone.Push(ev) })
	}
	r.advance(false, through)
	slices.SortStableFunc(r.derived, AsShown)
	for i := range r.derived {
		r.emit(&r.derived[i])
	}
	r.shared = r.shared[:0]
	r.derived = r.derived[:0]
	r.latest = through + 1
}

// Contexts gives those that hold at a site, and those whose switch it may have missed
// after a time.
func (r *Runner) Contexts(site string, after event.Time) (holding, unsure lang.Contexts) {
	e := r.engines[placed{place: site}]
	if e == nil {
		return lang.Default, 0
	}
	return e.Holding(), e.UnsureContexts(after)
}

// Counters adds up those of all its engines.
func (r *Runner) Counters() (sum Counters) {
	for _, e := range r.engines {
		sum.Add(e.Counters())
	}
	return sum
}

// advance moves on the busy engines of the sites, or else those of the zones. What a site's
// engine has missed, those of its zones have missed too.
func (r *Runner) advance(sites bool, through event.Time) {
	for e, atSite := range r.busy {
		if atSite != sites {
			continue
		}
		e.Advance(through)
		if len(e.waiting) == 0 {
			delete(r.busy, e)
		}
		if atSite && e.counters.Losses() > 0 {
			r.eachZone(e.place.Text(), func(zone *Engine) {
				for index, through := range e.missed {
					zone.Miss(index, through)
				}
			})
		}
	}
}

// eachZone visits the engines whose rules span a site.
func (r *Runner) eachZone(place string, visit func(*Engine)) {
	for _, scope := range r.scopes {
		if site := dht.Site(place); scope.Zone == "" || scope.Zone.MayHold(site) {
			visit(r.engine(scope, string(cmp.Or(scope.Zone, site.Zone()))))
		}
	}
}

func (r *Runner) engine(scope lang.Scope, place string) *Engine {
	e := r.engines[placed{scope, place}]
	if e == nil {
		e = NewEngine(r.plans[scope], place, func(ev *event.Event) {
			r.derived = append(r.derived, *ev)
			if !scope.Across {
				r.share(ev)
			}
		})
		r.engines[placed{scope, place}] = e
	}
	r.busy[e] = !scope.Across
	return e
}

// share keeps a site's event for the zones, if any of their rules reads it.
func (r *Runner) share(ev *event.Event) {
	if slices.ContainsFunc(r.scopes, func(s lang.Scope) bool { return r.plans[s].readers[ev.Type.ID] != bitset{} }) {
		r.shared = append(r.shared, *ev)
	}
}

// ByOrigin is the order in which a zone's rules see the events of its sites. Sort stably.
func ByOrigin(a, b event.Event) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Place(), b.Place()))
}

// AsShown is the order in which derived events are shown. Sort stably.
func AsShown(a, b event.Event) int {
	return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.Place(), b.Place()))
}
