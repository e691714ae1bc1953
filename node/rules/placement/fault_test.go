package placement_test

import (
	"slices"
	"testing"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/placement"
)

// storm lets the events arise through spells of faults and of calm, and ends with the cluster sure again.
func (tr *trial) storm() {
	for last := tr.Events[len(tr.Events)-1].Time.Moment(); tr.now.Before(last); {
		for range 1 + tr.rng.IntN(4) {
			tr.strike()
			tr.run(time.Duration(tr.rng.IntN(60)) * beat)
		}
		tr.mend()
		tr.run(time.Duration(tr.rng.IntN(20)) * time.Second)
	}
	tr.settle()
}

func (tr *trial) strike() {
	victim := tr.anySite()
	switch zones := tr.shape.Zones(); tr.rng.IntN(3) {
	case 0:
		victim = tr.host(zones[tr.rng.IntN(len(zones))])
	case 1:
		victim = dht.Site(tr.busy[tr.rng.IntN(len(tr.busy))])
	}
	switch other := tr.anySite(); tr.rng.IntN(9) {
	case 0, 1:
		tr.kill(victim, tr.rng.IntN(2) == 0)
	case 2:
		tr.kill(victim, tr.rng.IntN(2) == 0)
		tr.start(victim)
	case 3:
		for _, p := range tr.pipes {
			if tr.rng.IntN(3) == 0 {
				tr.sever(p)
			}
		}
	case 4:
		tr.delay = func() time.Duration { return time.Duration(tr.rng.ExpFloat64() * float64(500*time.Millisecond)) }
	case 5:
		tr.blocked = func(from, to dht.Site) bool { return victim.Zone().MayHold(from) != victim.Zone().MayHold(to) }
	case 6:
		tr.blocked = func(from, to dht.Site) bool { return to == victim && from <= other }
	case 7:
		tr.blocked = func(from, to dht.Site) bool { return from == victim || to == victim }
	case 8:
		tr.deaf = victim
	}
	for _, site := range tr.sites {
		if tr.rng.IntN(2) == 0 {
			tr.gossip(site)
		}
	}
}

func (tr *trial) mend() {
	tr.mendLinks()
	tr.deaf = ""
	for _, site := range tr.sites {
		if tr.nodes[site] == nil {
			tr.start(site)
		}
	}
	for _, site := range tr.sites {
		tr.gossip(site)
	}
	for _, zone := range tr.shape.Zones() {
		tr.watch(tr.anySite(), zone)
	}
}

// reads reports whether an event of a rule's matches, NOTs apart, can be one that is picked.
func reads(r *lang.Rule, pick func(*event.Type) bool) bool {
	return slices.ContainsFunc(r.Alternatives, func(a lang.Alternative) bool {
		return slices.ContainsFunc(a.Steps, func(s lang.Step) bool { return !s.Not && pick(s.Type) })
	})
}

func hasStep(r *lang.Rule, pick func(lang.Step) bool) bool {
	return slices.ContainsFunc(r.Alternatives, func(a lang.Alternative) bool { return slices.ContainsFunc(a.Steps, pick) })
}

func TestFaultsAreToldAndInventNothing(t *testing.T) {
	sure, unsure := 0, 0
	eachCase(t, func(t *testing.T, seed uint64, policy placement.Policy) {
		tr := newTrial(t, seed, policy, 200, contexts, consumption)
		tr.storm()
		truth := tr.truth(tr.Deployment.Source)
		sure += tr.holdSureTicks(truth)

		// An aggregate, a FIRST and a LAST are of the events that came.
		partial := map[*event.Type]bool{}
		isPartial := func(r *lang.Rule) bool {
			return r.Aggregated || r.Select != lang.Each || reads(r, func(t *event.Type) bool { return partial[t] })
		}
		for _, r := range tr.Deployment.Program.Rules {
			partial[r.Derives] = partial[r.Derives] || isPartial(r)
		}
		unsure += tr.holdNothingFalse(truth, func(r *lang.Rule) bool { return !isPartial(r) })
	})
	t.Logf("held %d events of sure ticks, and %d of unsure ones", sure, unsure)
	if sure == 0 || unsure == 0 {
		t.Error("the cases test too little")
	}
}

// After a gap, selection and consumption may take other matches than a Runner's, but each is a true match.
func TestANotHoldsWhateverIsSelectedOrConsumed(t *testing.T) {
	held := 0
	eachCase(t, func(t *testing.T, seed uint64, policy placement.Policy) {
		tr := newTrial(t, seed, policy, 200, contexts)
		tr.storm()
		held += tr.holdNothingFalse(tr.truth(without(tr.Deployment.Source, selection, consumption)), func(r *lang.Rule) bool {
			return hasStep(r, func(s lang.Step) bool { return s.Not }) && !hasStep(r, func(s lang.Step) bool { return s.Type.Origin == event.Derived })
		})
	})
	if t.Logf("held %d events of unsure ticks", held); held == 0 {
		t.Error("the cases test too little")
	}
}
