package rulebench

import (
	"bytes"
	"strings"
	"testing"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

func parse(t testing.TB, source string) *lang.Program {
	t.Helper()
	program, err := lang.Parse("test", []byte(source))
	if err != nil {
		t.Fatal(err)
	}
	return program
}

func TestBaselinesDeriveTheSameEvents(t *testing.T) {
	var results []Result
	for _, w := range workloads(Config{Segments: 2, Seed: 1}) {
		if !w.Headline {
			continue
		}
		if err := w.measure(t.Context(), 1); err != nil || w.Derived == 0 || w.TimeShare <= 0 || w.TimeShare > 1 {
			t.Errorf("%+v: %v", w.Result, err)
		}
		w.Gain = new(2.0) // the clock may be too coarse for so short a run
		results = append(results, w.Result)
	}
	var svg bytes.Buffer
	if err := Plot(&svg, results); err != nil || len(results) != 3 || !strings.Contains(svg.String(), results[0].Workload) {
		t.Errorf("the plot of %+v lacks the first: %v", results, err)
	}
}

// A rule that never matches would be work for the baseline alone.
func TestEveryRuleOfTheRoadFires(t *testing.T) {
	program, fired := parse(t, roadRules(controlRoom)), map[*event.Type]bool{}
	run(compile(program, rules.Options{}), road{1, 5, roadSeconds, 0.4}.traffic(program), func(ev *event.Event) { fired[ev.Type] = true })
	for _, r := range program.Rules {
		if r.Derives != nil && !fired[r.Derives] {
			t.Errorf("no %s was derived", r.Derives.Name)
		}
	}
}

func TestAWrongBaselineIsRefused(t *testing.T) {
	program := parse(t, tollRules)
	cramped := rules.DefaultLimits
	cramped.Held = 1
	for want, baseline := range map[string]*rules.Plan{
		"differ":      compile(parse(t, strings.Replace(tollRules, "5 AS", "6 AS", 1)), rules.Options{}),
		"passed over": compile(program, rules.Options{Limits: cramped}),
	} {
		_, err := agree([]*rules.Plan{compile(program, rules.Options{}), baseline}, tollTraffic(program, 1, 500))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// BenchmarkHeadline is for profiles of the default plan.
func BenchmarkHeadline(b *testing.B) {
	for _, w := range workloads(Config{Segments: 50, Seed: 1}) {
		if !w.Headline {
			continue
		}
		b.Run(w.Benchmark, func(b *testing.B) {
			program := parse(b, w.source)
			plan, events := compile(program, rules.Options{}), w.traffic(program)
			for b.Loop() {
				run(plan, events, func(*event.Event) {})
			}
		})
	}
}
