package sim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/testnet/sim/scenario"
	"github.com/treeline-net/treeline/testnet/sim/workload"
)

// calm is nine sites in three zones, with no faults.
const calm = `
base: churn
sites: 9
duration: 40s
window: 5s
flows: {rate: 5, keys: 50}
policies: [treeline]
`

func parse(t *testing.T, text string) *scenario.Scenario {
	t.Helper()
	s, err := scenario.Parse("test.yaml", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// simulate fails the test if any answer breaks the promise.
func simulate(t *testing.T, seed uint64, text string) *Result {
	t.Helper()
	r, err := Trial{Scenario: parse(t, text), Seed: seed}.Run(t.Context(), nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := r.Broken(); err != nil || r.Answers == 0 || r.RefusedStreams > 0 {
		t.Fatalf("%d answers, %d refused streams: %v", r.Answers, r.RefusedStreams, err)
	}
	return r
}

const smallChurn = "{base: churn, sites: 20, window: 10s, flows: {rate: 3, keys: 30}%s}"

func TestASeedFixesTheResult(t *testing.T) {
	var printed []string
	for _, seed := range []uint64{1, 1, 2} {
		r := simulate(t, seed, fmt.Sprintf(smallChurn, ", policies: ["+strings.Join(Policies(), ", ")+"]"))
		if r.Seed = 0; len(r.Policies) != len(policies) {
			t.Fatalf("ran only %v", r.Policies)
		}
		text, err := json.Marshal(r)
		if err != nil {
			t.Fatal(err)
		}
		printed = append(printed, string(text))
	}
	if printed[0] != printed[1] || printed[0] == printed[2] {
		t.Errorf("seeds 1, 1 and 2 gave\n%s", strings.Join(printed, "\n"))
	}
}

func TestThePromiseHoldsUnderChurn(t *testing.T) {
	for seed, links := range []string{"backbone", "internet", "3g", "{preset: 3g, loss: 30%, bandwidth: 20 kbit/s}"} {
		r := simulate(t, uint64(seed), fmt.Sprintf(smallChurn, ", policies: [treeline], links: "+links))
		if *r.Coverage == 0 || *r.Coverage == 1 {
			t.Errorf("on %s links, coverage is %v", links, *r.Coverage)
		}
	}
}

func TestACalmClusterAnswersEveryTickOfEveryZone(t *testing.T) {
	r := simulate(t, 1, calm+"faults: []")
	const zones, metrics, ticks = 4, 2, 40
	if r.Answers != zones*metrics*ticks || *r.Coverage != 1 {
		t.Errorf("%d answers with coverage %v", r.Answers, *r.Coverage)
	}
	// The grace, and at most two links of 10 ms.
	if r.Age.P50 < 0.11 || r.Age.P50 > 0.14 {
		t.Errorf("answers are %+v s old", *r.Age)
	}
}

// With this seed, keys that lie just under the threshold take turns at being too wide if a round may widen them.
func TestAnswersAreWithinToleranceAtMiddlingTraffic(t *testing.T) {
	r := simulate(t, 24, "{base: backbone, sites: 9, window: 10s, duration: 40s, flows: {rate: 100}, policies: [treeline]}")
	if *r.WithinTolerance < 0.99 {
		t.Errorf("%v of the answers are within tolerance", *r.WithinTolerance)
	}
}

func TestFaultsShow(t *testing.T) {
	for _, test := range []struct {
		fault string
		holds func(*Result) bool
	}{
		// Nobody answers until the children notice, which takes a few seconds of the 40.
		{"{at: 10s, do: crash, sites: 1%, roots: true}", func(r *Result) bool { return 0.8 < *r.Coverage && *r.Coverage < 1 }},
		// Half of the ticks have no answer, and count as 0.
		{"{at: 20500ms, do: crash, sites: /}", func(r *Result) bool { return *r.Coverage == 0.5 }},
		// Both sides answer for the root, and the sites that are cut off are not expected.
		{"{at: 5s, do: partition, sites: z1}", func(r *Result) bool { return r.Answers > 4*2*40 && *r.Coverage > 0.85 }},
		{"{at: 5s, do: restart, sites: z2}", func(r *Result) bool { return 0.9 < *r.Coverage && *r.Coverage < 1 }},
		{"{at: 30s, do: link, sites: /, link: {delay: 200ms}}", func(r *Result) bool { return r.Age.P50 < 0.2 && r.Age.Max > 0.3 }},
		{"{at: 0s, do: link, sites: /, link: {delay: 200ms}, for: 10s}", func(r *Result) bool { return r.Age.P50 < 0.2 && r.Age.Max > 0.3 }},
		// One site of nine stands aside for half of the time.
		{"{at: 0s, do: skew, sites: z1/s1, by: -2s, for: 20s}", func(r *Result) bool { return 0.85 < *r.Coverage && *r.Coverage < 0.95 }},
		// Clocks that are all wrong alike look right.
		{"{at: 0s, do: skew, sites: /, by: -2s}", func(r *Result) bool { return r.Age.P50 > 2.1 && *r.Coverage == 1 }},
	} {
		if r := simulate(t, 1, calm+"faults: ["+test.fault+"]"); !test.holds(r) {
			t.Errorf("%s: %d answers, coverage %v, age %+v", test.fault, r.Answers, *r.Coverage, *r.Age)
		}
	}
}

func TestAnAnswerWithNoHostIsNotRated(t *testing.T) {
	// Half the clocks are wrong, so every site stands aside.
	r := simulate(t, 1, "{base: backbone, sites: 4, duration: 40s, window: 10s, flows: {rate: 20}, faults: [{do: skew, sites: 50%, at: 15s, by: 60s, for: 5s}]}")
	if *r.Coverage >= 1 {
		t.Errorf("the coverage is %v", *r.Coverage)
	}
}

func TestASurgeIsListedAtTheNextTick(t *testing.T) {
	r := simulate(t, 1, "{base: surge, sites: 9, window: 5s, duration: 14s, flows: {rate: 50, surge: {at: 10s}}}")
	if r.SurgeListed == nil || *r.SurgeListed < 1.1 || *r.SurgeListed > 1.5 {
		t.Errorf("listed after %v s", r.SurgeListed)
	}
}

func TestTheSameWorkCostsEveryPolicyAlike(t *testing.T) {
	// With no tolerance, Treeline has to ship every change too.
	r := simulate(t, 1, "{base: volatile, zones: 4, duration: 90s, metrics: [{name: level, tolerance: {}}]}")
	if ours, exact := r.Policies["treeline"].Updates, r.Policies["exact"].Updates; ours != exact || ours == 0 {
		t.Errorf("treeline sent %d updates and exact %d", ours, exact)
	}
}

// startCluster returns a cluster whose seconds the test advances itself.
func startCluster(t *testing.T, text string) *cluster {
	s := parse(t, text)
	source, err := s.Source(1)
	if err != nil {
		t.Fatal(err)
	}
	history := workload.NewHistory(source, s.Duration.Seconds())
	if err := history.Extend(s.Duration.Seconds()); err != nil {
		t.Fatal(err)
	}
	return newCluster(s, nil, history, s.Changes(1), 1)
}

func TestTheAuditCountsInputThatASiteCountsTwice(t *testing.T) {
	c := startCluster(t, calm+"faults: []")
	for second := 1; second <= 20; second++ {
		if second == 10 {
			for _, m := range c.machines {
				m.node.windows[0].Add(0, c.history.At(m.index, second).Metrics[0].Sums[0])
			}
		}
		if err := c.Advance(second); err != nil {
			t.Fatal(err)
		}
	}
	const zones, window = 4, 5
	if q := c.audit.finish(); q.Violations < window || q.Violations > zones*window || !strings.Contains(q.FirstViolation, "at 10 s") {
		t.Errorf("%d violations, first: %s", q.Violations, q.FirstViolation)
	}
}

func TestARunStopsWhenAsked(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var done []float64
	_, err := Trial{Scenario: parse(t, calm+"faults: []")}.Run(ctx, func(share float64) { done = append(done, share); cancel() })
	if !errors.Is(err, context.Canceled) || len(done) != 1 || done[0] != 1.0/40 {
		t.Errorf("got %v after %v", err, done)
	}
}
