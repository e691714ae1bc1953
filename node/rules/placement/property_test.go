package placement_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/node/rules/rulestest"
)

var seeds = flag.Uint64("seeds", 8, "random cases for each property")

// layouts are rosters, and the sites of each at which events arise.
var layouts = []struct {
	busy []string
	idle int // more sites in jp/east: enough of them make groups
}{
	{busy: []string{"jp/east/a", "jp/east/b", "jp/west/c", "us/d"}},
	{busy: []string{"jp/east/a", "jp/east/b", "jp/c"}, idle: 2},
	{busy: []string{"a", "jp/b", "jp/east/c", "jp/east/deep/d"}},
	{busy: []string{"jp/east/a", "jp/east/b", "jp/east/deep/c", "d"}, idle: dht.MaxFanIn},
}

// A trial is a warm cluster with watchers of every zone, in which a random case's events are about to arise.
type trial struct {
	*cluster
	rulestest.Case
	busy []string
}

func newTrial(t *testing.T, seed uint64, policy placement.Policy, events int, less ...*regexp.Regexp) *trial {
	layout := layouts[seed%uint64(len(layouts))]
	options := rulestest.Options{Sites: layout.busy, Across: true, Private: true, Events: events}
	var sites []dht.Site
	for _, name := range layout.busy {
		sites = append(sites, dht.Site(name))
	}
	for i := range layout.idle {
		sites = append(sites, dht.Site(fmt.Sprint("jp/east/idle", i)))
	}
	first := rulestest.New(seed, options)
	source := without(first.Source, less...)
	if seed%3 != 0 {
		source = confined(rand.New(rand.NewPCG(seed, 2)), first.Program, source, layout.busy)
	}
	tr := &trial{cluster: newCluster(t, seed, deploy(t, source, policy), sites...), busy: layout.busy}
	tr.settle()
	options.Start = event.At(tr.now) + 1
	tr.Case = rulestest.New(seed, options)
	tr.expect(tr.Events...)
	return tr
}

// settle gives every zone, and one site, a watcher, and runs until they are all sure.
func (tr *trial) settle() {
	var watchers []*watcher
	for _, zone := range append(tr.shape.Zones(), dht.Vertex(tr.busy[0])) {
		watchers = append(watchers, tr.watch(tr.anySite(), zone))
	}
	unsure := func(w *watcher) bool {
		return len(w.told) == 0 || !w.told[len(w.told)-1].sure() || tr.now.Sub(w.told[len(w.told)-1].Tick.Time()) > 2*time.Second
	}
	for limit := tr.now.Add(2 * time.Minute); slices.ContainsFunc(watchers, unsure); tr.run(time.Second) {
		if tr.now.After(limit) {
			tr.t.Fatalf("a healthy cluster stays unsure\n%s", tr.Deployment.Source)
		}
	}
}

func (tr *trial) anySite() dht.Site { return tr.sites[tr.rng.IntN(len(tr.sites))] }

// truth is what a Runner derives from all the events, but for the private ones.
func (tr *trial) truth(source string) (derived []event.Event) {
	program := deploy(tr.t, source, placement.Central{}).Program
	runner := rules.NewRunner(program, rules.Options{}, func(ev *event.Event) {
		if !ev.Type.Private {
			derived = append(derived, *ev)
		}
	})
	for _, ev := range tr.Events {
		ev.Type = program.Types[ev.Type.ID]
		if err := runner.Push(&ev); err != nil {
			tr.t.Fatal(err)
		}
	}
	if runner.Advance(tr.End); runner.Counters().Losses() > 0 {
		tr.t.Skip("the case passes the engine's limits")
	}
	return derived
}

func part(events []event.Event, zone dht.Vertex, tick aggregate.Tick) (in []event.Event) {
	for _, ev := range events {
		if tickOf(ev.Time) == tick && zone.MayHold(dht.Site(ev.Place())) {
			in = append(in, ev)
		}
	}
	return in
}

func (tr *trial) fail(w *watcher, t told, what string, want []event.Event) {
	tr.t.Helper()
	tr.t.Fatalf("%s in %s at tick %d, from %s, with rules at %q\ngot:\n%s\nwant:\n%s\n\n%s", what, w.zone, t.Tick, t.Host, tr.At,
		strings.Join(rulestest.Lines(t.Shown.Events), "\n"), strings.Join(rulestest.Lines(want), "\n"), tr.Deployment.Source)
}

// holdSureTicks requires the truth of every answer that gives no warning, and counts their events.
func (tr *trial) holdSureTicks(truth []event.Event) (count int) {
	for _, w := range tr.watchers {
		for _, t := range w.told {
			if !t.sure() {
				continue
			}
			want := part(truth, w.zone, t.Tick)
			if count += len(want); !slices.Equal(rulestest.Lines(t.Shown.Events), rulestest.Lines(want)) {
				tr.fail(w, t, "other events without a warning", want)
			}
		}
	}
	return count
}

// holdNothingFalse requires each event of the rules picked to be among the true ones, no more
// often than it is there, whatever the warnings. It counts those of unsure ticks.
func (tr *trial) holdNothingFalse(truth []event.Event, pick func(*lang.Rule) bool) (count int) {
	for _, w := range tr.watchers {
		for i, t := range w.told {
			if i > 0 && t.Tick <= w.told[i-1].Tick {
				tr.fail(w, t, "a tick is answered twice", nil)
			}
			want := part(truth, w.zone, t.Tick)
			left := rulestest.Lines(want)
			for j, line := range rulestest.Lines(t.Shown.Events) {
				if !pick(tr.Deployment.Program.Rules[t.Shown.Events[j].Rule]) {
					continue
				}
				at := slices.Index(left, line)
				if at < 0 {
					tr.fail(w, t, line+" is false, or shown twice,", want)
				}
				if left = slices.Delete(left, at, at+1); !t.sure() {
					count++
				}
			}
		}
	}
	return count
}

func eachCase(t *testing.T, test func(t *testing.T, seed uint64, policy placement.Policy)) {
	for seed := range *seeds {
		for _, policy := range placement.Policies {
			t.Run(fmt.Sprint(seed, "/", policy.Name()), func(t *testing.T) { test(t, seed, policy) })
		}
	}
}

func TestEveryPolicyGivesTheRunnersEvents(t *testing.T) {
	compared, movedDown := 0, 0
	eachCase(t, func(t *testing.T, seed uint64, policy placement.Policy) {
		tr := newTrial(t, seed, policy, 0)
		first := tickOf(tr.Events[0].Time)
		tr.run(tr.End.Moment().Sub(tr.now) + 3*time.Second)
		compared += tr.holdSureTicks(tr.truth(tr.Deployment.Source))
		for _, w := range tr.watchers {
			next := first
			for _, answer := range w.told {
				if answer.Tick == next && answer.Sites == answer.Expected && answer.Warming == 0 {
					next++
				}
			}
			if next <= tickOf(tr.End) {
				t.Errorf("%s has no whole answer for tick %d", w.zone, next)
			}
		}
		if slices.ContainsFunc(tr.Deployment.Program.Rules, func(r *lang.Rule) bool { return tr.At[r.Index] != r.Scope.Zone }) {
			movedDown++
		}
	})
	t.Logf("compared %d events; rules moved down in %d cases", compared, movedDown)
	if compared == 0 || movedDown == 0 {
		t.Error("the cases test too little")
	}
}
