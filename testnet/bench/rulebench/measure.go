package rulebench

import (
	"context"
	"encoding/binary"
	"fmt"
	"runtime"
	"runtime/metrics"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
	"github.com/treeline-net/treeline/testnet/bench"
)

func (w *workload) measure(ctx context.Context, rounds int) error {
	program, err := lang.Parse(w.Benchmark, []byte(w.source))
	if err != nil {
		return err
	}
	if err := w.measureShares(program); err != nil {
		return err
	}
	events, plans := w.traffic(program), []*rules.Plan{compile(program, rules.Options{})}
	if w.baseline != nil {
		plans = append(plans, compile(program, *w.baseline))
	}
	w.Events = len(events)
	if w.Derived, err = agree(plans, events); err != nil {
		return err
	}

	var seconds [2][]float64 // by plan
	runtime.GC()
	for range rounds {
		for i, plan := range plans {
			if err := ctx.Err(); err != nil {
				return err
			}
			seconds[i] = append(seconds[i], cost(func() { run(plan, events, func(*event.Event) {}) }))
		}
	}
	runtime.KeepAlive(events) // so that the last collection is like the others
	w.Seconds = bench.Median(seconds[0])
	if w.baseline != nil {
		w.BaselineSeconds = new(bench.Median(seconds[1]))
		w.Gain = bench.Ratio(seconds[1], seconds[0])
	}
	return nil
}

func compile(program *lang.Program, options rules.Options) *rules.Plan {
	return rules.Compile(program, func(*lang.Rule) bool { return true }, options)
}

func run(plan *rules.Plan, events []event.Event, emit func(*event.Event)) rules.Counters {
	engine := rules.NewEngine(plan, "", emit)
	for i := range events {
		engine.Push(&events[i])
	}
	engine.Advance(events[len(events)-1].Time)
	return engine.Counters()
}

// agree counts the events that the plans derive, and fails unless they are the
// same ones in the same order, with none lost to a limit.
func agree(plans []*rules.Plan, events []event.Event) (derived uint64, err error) {
	var want uint64
	for i, plan := range plans {
		var encoded []byte
		digest := xxhash.New()
		counters := run(plan, events, func(ev *event.Event) {
			encoded = binary.AppendVarint(encoded[:0], int64(ev.Time))
			encoded = ev.Partition.Append(append(encoded, ev.Type.Name...))
			for _, field := range ev.Fields {
				encoded = field.Append(encoded)
			}
			_, _ = digest.Write(encoded) // it cannot fail
		})
		switch {
		case counters.Losses()+counters.Late > 0:
			return 0, fmt.Errorf("a plan passed over some of its work: %+v", counters)
		case i == 0:
			want = digest.Sum64()
			derived = counters.Derived
		case digest.Sum64() != want:
			return 0, fmt.Errorf("the baseline's %d derived events differ from the default plan's %d", counters.Derived, derived)
		}
	}
	return derived, nil
}

// cost is the CPU seconds of work that starts on a collected heap, and it leaves
// one. The events in memory make collections so rare that a run could escape
// them, so it pays for the next as far as it has filled the heap towards it.
func cost(work func()) float64 {
	start := cpuSeconds()
	work()
	end := cpuSeconds()

	heap := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/gc/heap/goal:bytes"},
	}
	metrics.Read(heap)
	live, used, goal := float64(heap[0].Value.Uint64()), float64(heap[1].Value.Uint64()), float64(heap[2].Value.Uint64())
	runtime.GC()
	return end - start + (cpuSeconds()-end)*min(max(used-live, 0)/(goal-live), 1)
}

// measureShares asks the engine how much the contexts hold, by one more rule that
// repeats each report made in one. A report stands for the time since the one
// before it in its partition.
func (w *workload) measureShares(plain *lang.Program) error {
	probe := fmt.Sprintf("DERIVE Probe(p.id) PATTERN Position p CONTEXT %s;", strings.Join(plain.Contexts[1:], ", "))
	program, err := lang.Parse(w.Benchmark, []byte(w.source+probe))
	if err != nil {
		return err
	}
	type instant struct {
		partition event.Value
		time      event.Time
	}
	events, holds := w.traffic(program), map[instant]bool{}
	positions, probes := program.Type("Position"), program.Type("Probe")
	needed := func(r *lang.Rule) bool { return r.In == 0 || r.Action != lang.Derive || r.Derives == probes }
	run(rules.Compile(program, needed, rules.Options{}), events, func(ev *event.Event) {
		if ev.Type == probes {
			holds[instant{ev.Partition, ev.Time}] = true
		}
	})

	var all, held struct{ reports, seconds float64 }
	previous := map[event.Value]event.Time{}
	for _, ev := range events {
		if ev.Type != positions {
			continue
		}
		span := (ev.Time - previous[ev.Partition]).Seconds()
		previous[ev.Partition] = ev.Time
		all.reports++
		all.seconds += span
		if holds[instant{ev.Partition, ev.Time}] {
			held.reports++
			held.seconds += span
		}
	}
	w.TimeShare, w.ReportShare = held.seconds/all.seconds, held.reports/all.reports
	return nil
}
