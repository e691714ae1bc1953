// Package rulebench measures the rule engine on seeded events that are already in
// memory, beside plans that lack push-down or sharing. It starts no node or other process.
//
// A time is the whole process's, user and system, with garbage collection. Plans
// take turns within each round, so a machine that slows down slows them all.
package rulebench

import (
	"context"
	"fmt"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/testnet/bench"
)

// maxSegments keeps every workload within the engine's default limits.
const maxSegments = 200

// Config describes a benchmark.
type Config struct {
	Segments int // of the road; all workloads grow with it
	Rounds   int
	Seed     uint64
	Step     func(string) // is told what is being done
}

// The benchmarks, by name.
const (
	Contexts = "contexts" // a road's rules, against evaluating every rule always
	Sharing  = "sharing"  // overlapping context windows, against an operator for each rule
	Tolls    = "tolls"    // two chained rules, by themselves
)

// A Result is one workload under the default plan, and under its baseline if it has one.
type Result struct {
	Benchmark string `json:"benchmark"`
	Workload  string `json:"workload"`
	Headline  bool   `json:"headline"`
	Events    int    `json:"events"`
	Derived   uint64 `json:"derived"`

	// How much of the time, and of the reports, fell in a context other than the default.
	TimeShare   float64 `json:"time_share"`
	ReportShare float64 `json:"report_share"`

	Seconds         float64  `json:"cpu_s"` // the median
	BaselineSeconds *float64 `json:"baseline_cpu_s"`
	Gain            *float64 `json:"gain"` // the median of the rounds' own ratios
}

// A workload is a file of rules, whose events include Position, and its traffic.
type workload struct {
	Result
	source   string
	traffic  func(*lang.Program) []event.Event
	baseline *rules.Options
}

func workloads(config Config) []workload {
	return append(append(contextWorkloads(config), sharingWorkloads(config)...), tollWorkload(config))
}

// Run fails if a baseline derives other events than the default plan does.
func Run(ctx context.Context, config Config) ([]Result, error) {
	if config.Segments < 1 || config.Segments > maxSegments {
		return nil, fmt.Errorf("--segments is %d; give a number from 1 to %d", config.Segments, maxSegments)
	}
	if config.Rounds < 1 || config.Rounds > bench.MaxRounds {
		return nil, fmt.Errorf("--rounds is %d; give a number from 1 to %d", config.Rounds, bench.MaxRounds)
	}
	var results []Result
	all := workloads(config)
	for i, w := range all {
		config.Step(fmt.Sprintf("%d of %d: %s, %s", i+1, len(all), w.Benchmark, w.Workload))
		if err := w.measure(ctx, config.Rounds); err != nil {
			return nil, fmt.Errorf("%s, %s: %w", w.Benchmark, w.Workload, err)
		}
		results = append(results, w.Result)
	}
	return results, nil
}

// newEvent makes an input event that names no site.
func newEvent(t *event.Type, second int, values ...event.Value) event.Event {
	fields := make([]event.Value, len(t.Fields))
	copy(fields, values)
	return t.New(event.Time(second)*event.Second, fields)
}

func integer(n int) event.Value { return event.IntOf(int64(n)) }
