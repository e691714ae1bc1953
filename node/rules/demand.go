package rules

import (
	"slices"

	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

// A Demand tells which built-in events a program can use, so that a site makes no others.
// It is for one goroutine.
type Demand struct {
	// steps has, by type, a filter for each step that reads it. Of Tick and HeavyHitter
	// it tests the metric's name, and otherwise nothing.
	steps map[int][]*Filter
}

const metricField = 1 // of Tick and of HeavyHitter

// DemandOf looks through a program's patterns.
func DemandOf(program *lang.Program) *Demand {
	d := &Demand{steps: map[int][]*Filter{}}
	for _, rule := range program.Rules {
		for i := range rule.Alternatives {
			d.add(&rule.Alternatives[i])
		}
	}
	return d
}

func (d *Demand) add(a *lang.Alternative) {
	for i, step := range a.Steps {
		if step.Type.Origin == event.BuiltIn {
			onMetric := slices.DeleteFunc(Conditions(a, i), namesMoreThanMetric)
			d.steps[step.Type.ID] = append(d.steps[step.Type.ID], NewFilter(onMetric))
		}
	}
}

func namesMoreThanMetric(x *lang.Expr) bool {
	if x.Op == lang.TimeOf || x.Op == lang.FieldOf && x.Index != metricField {
		return true
	}
	return slices.ContainsFunc(x.Args, namesMoreThanMetric)
}

// Type reports whether any rule reads events of a built-in type.
func (d *Demand) Type(typeID int) bool { return len(d.steps[typeID]) > 0 }

// Metric reports whether a rule reads a metric's events of the type Tick, or HeavyHitter.
func (d *Demand) Metric(typeID int, name string) bool {
	probe := event.Event{Fields: []event.Value{metricField: event.TextOf(name)}}
	return slices.ContainsFunc(d.steps[typeID], func(f *Filter) bool { return f.Passes(&probe) })
}

// Window reports whether a rule reads either type of event of a metric.
func (d *Demand) Window(metric string) bool {
	return d.Metric(event.Tick, metric) || d.Metric(event.HeavyHitter, metric)
}
