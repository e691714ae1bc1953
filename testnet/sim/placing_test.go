package sim

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/rules/placement"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

const briefEither = "base: either\nduration: 25s\nwindow: 5s\n"

// place fails the test if the root shows other events than a Runner's without a warning.
func place(t *testing.T, seed uint64, text string) []Placed {
	t.Helper()
	r, err := Trial{Scenario: parse(t, text), Seed: seed}.Run(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, p := range r.Placements {
		if p.UntoldTicks > 0 || p.RefusedStreams > 0 {
			t.Fatalf("%+v", p)
		}
	}
	return r.Placements
}

func TestEachPolicyRunsOnEachLink(t *testing.T) {
	all := place(t, 1, briefEither)
	var links []string
	for pair := range slices.Chunk(all, 2) {
		distributed, central := pair[0], pair[1]
		if links = append(links, central.Links); distributed.At[0] != "jp/kanto" || central.At[0] != dht.Root || distributed.Bytes >= central.Bytes {
			t.Errorf("got %+v", pair)
		}
	}
	if !slices.Equal(links, []string{"datacentre", "backbone", "internet", "4g", "3g"}) {
		t.Errorf("it ran on %v", links)
	}
	// An event waits half a second for its tick, and then for the grace.
	if fast, slow := all[0], all[len(all)-1]; !fast.Same || fast.Shown == 0 || fast.UnsureTicks > 0 || fast.Delay.P50 < 0.45 || fast.Delay.Max > 1.11 || slow.Delay.P50 < fast.Delay.P50+0.2 {
		t.Errorf("got %+v with %+v, and %+v", fast, *fast.Delay, *slow.Delay)
	}
}

func TestASeedFixesThePlacements(t *testing.T) {
	var printed []string
	for _, seed := range []uint64{1, 1, 2} {
		text, err := json.Marshal(place(t, seed, briefEither+"links: 3g"))
		if err != nil {
			t.Fatal(err)
		}
		printed = append(printed, string(text))
	}
	if printed[0] != printed[1] || printed[0] == printed[2] {
		t.Errorf("seeds 1, 1 and 2 gave %q", printed)
	}
}

func TestASelectiveRuleSendsATenth(t *testing.T) {
	pair := place(t, 1, "{base: selective, window: 5s, duration: 9s, links: backbone, sites: 12}")
	if distributed, central := pair[0], pair[1]; !distributed.Same || !central.Same || distributed.EventsSent == 0 || central.Bytes < 10*distributed.Bytes {
		t.Errorf("got %+v", pair)
	}
}

func TestMatchesThatFaultsCostAreTold(t *testing.T) {
	for _, fault := range []string{
		"{at: 10s, do: crash, sites: jp/kanto/tokyo, for: 5s}",
		"{at: 10s, do: restart, sites: /}",
		"{at: 10s, do: partition, sites: jp/kanto/chiba, for: 5s}",
		"{at: 10s, do: skew, sites: jp/kanto/tokyo, by: 3s, for: 5s}",
		"{at: 10s, do: skew, sites: jp/kanto/tokyo, by: -3s, for: 5s}",
	} {
		for _, p := range place(t, 1, briefEither+"links: backbone\nfaults: ["+fault+"]") {
			if p.Same || p.Shown >= p.Derived || p.Other > 0 || p.UnsureTicks == 0 || p.UnsureTicks == 20 {
				t.Errorf("%s: %+v", fault, p)
			}
		}
	}
}

func TestTheWatchSeesEventsThatAreLostWithoutAWord(t *testing.T) {
	s := parse(t, briefEither+"links: backbone")
	d, err := s.Deploy(placement.Central{})
	if err != nil {
		t.Fatal(err)
	}
	sites, seconds := s.Roster().Sites(), s.Duration.Seconds()
	all, withoutA := workload.NewEvents(s.Arrivals(), sites, 1, seconds), workload.NewEvents(s.Arrivals()[1:], sites, 1, seconds)
	w, truth := newWatch(s, d, withoutA, 1), newTruth(s, all)
	all.Extend(seconds)
	withoutA.Extend(seconds)
	for second := 1; second <= seconds; second++ {
		if w.tick(second).want, err = truth.next(second); err != nil || w.cluster.Advance(second) != nil {
			t.Fatal(err, w.cluster.err)
		}
	}
	if r := (Result{Placements: []Placed{w.finish()}}); r.Broken() == nil || r.Placements[0].Same {
		t.Errorf("got %+v", r.Placements)
	}
}
