package aggregate_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// An oracle is the engine's naive twin. It keeps every event of every window.
type oracle map[reading]truth

type truth struct {
	events   []event
	contexts []string
	dormant  bool
}

type reading struct {
	site   dht.Site
	metric string
	window time.Duration
	tick   aggregate.Tick
}

func (o oracle) record(site dht.Site, spec *aggregate.Spec, tick aggregate.Tick, seen map[aggregate.Tick][]event, contexts []string) {
	events := []event{}
	for ago := range aggregate.Tick(spec.Window / time.Second) {
		events = append(events, seen[tick-ago]...)
	}
	_, ran := seen[tick]
	runs := spec.OnlyIn == nil || slices.ContainsFunc(spec.OnlyIn, func(name string) bool { return slices.Contains(contexts, name) })
	o[reading{site, spec.Name, spec.Window, tick}] = truth{events, contexts, !ran || !runs}
}

func (o oracle) judge(spec *aggregate.Spec, a *aggregate.Answer) error {
	if !a.Coverage.Valid() || a.Sites != len(a.Coverage) || !a.Coverage.Disjoint(a.Missing) || a.Expected != a.Sites+len(a.Missing) {
		return fmt.Errorf("covers %d of %d: %v, missing %v", a.Sites, a.Expected, a.Coverage, a.Missing)
	}
	var events []event
	for _, site := range a.Coverage {
		window, closed := o[reading{site, a.Metric, a.Window, a.Tick}]
		if !closed || window.dormant || !a.Zone.MayHold(site) {
			return fmt.Errorf("covers %s, which has no such tick in this zone", site)
		}
		events = append(events, window.events...)
	}
	if err := o.judgeContexts(spec, a); err != nil {
		return err
	}
	exact := exactValues(spec, events)
	for _, v := range a.Values {
		value, exists := exact[v.Name]
		switch {
		case v.Known && (!exists || a.Sites == 0):
			return fmt.Errorf("%s is %v, but cannot be known", v.Name, v)
		case v.Known && (value < v.Lo || v.Hi < value):
			return fmt.Errorf("%v misses %v", v, value)
		case !v.Known && exists && a.Sites > 0 && a.Unknown == 0 && spec.Tolerance.Absolute == 0:
			return fmt.Errorf("%s is absent, and should be %v", v.Name, value)
		}
	}
	if spec.Kind == aggregate.Keyed {
		return errors.Join(judgeKeys(spec, a, events), judgeDistributions(a, events))
	}
	return nil
}

// judgeContexts checks the counts of sites, and what a sum says of its tolerance.
func (o oracle) judgeContexts(spec *aggregate.Spec, a *aggregate.Answer) error {
	var counts []aggregate.ContextSites
	var tolerances []precision.Tolerance
	for _, context := range spec.Contexts {
		sites := 0
		for _, site := range a.Coverage {
			if slices.Contains(o[reading{site, a.Metric, a.Window, a.Tick}].contexts, context.Name) {
				sites++
			}
		}
		if sites > 0 {
			counts = append(counts, aggregate.ContextSites{Name: context.Name, Sites: sites})
		}
		if sites == a.Sites {
			tolerances = append(tolerances, context.Tolerance)
		}
	}
	if !slices.Equal(a.Contexts, counts) {
		return fmt.Errorf("it has the contexts %v, and should have %v", a.Contexts, counts)
	}
	for _, t := range tolerances {
		for _, v := range a.Values {
			if spec.Kind == aggregate.Sum && a.WithinTolerance && v.Hi-v.Lo > t.Width(uint64(v.Lo), uint64(v.Lo))+1e-3 {
				return fmt.Errorf("%v is said to be within %+v", v, t)
			}
		}
	}
	return nil
}

func exactValues(spec *aggregate.Spec, events []event) map[string]float64 {
	var samples []float64
	var sum float64
	for _, e := range events {
		samples, sum = append(samples, float64(e.amount)), sum+float64(e.amount)
	}
	count := float64(len(samples))
	exact := map[string]float64{"amount": sum, "count": count, "samples": count}
	if count == 0 {
		return exact
	}
	exact["ratio"], exact["mean"] = sum/count, sum/count
	exact["min"], exact["max"] = slices.Min(samples), slices.Max(samples)
	if spec.Kind == aggregate.Distribution {
		slices.Sort(samples)
		for _, percent := range []int{50, 95, 99} {
			exact[fmt.Sprint("p", percent)] = samples[int(math.Ceil(float64(percent)*count/100))-1]
		}
	}
	return exact
}

func judgeDistributions(a *aggregate.Answer, events []event) error {
	for _, d := range a.Distributions {
		own := slices.DeleteFunc(slices.Clone(events), func(e event) bool { return e.key != d.Key })
		exact := exactValues(&aggregate.Spec{Kind: aggregate.Distribution}, own)
		for _, v := range d.Values {
			if value, exists := exact[v.Name]; v.Known && (!exists || value < v.Lo || v.Hi < value) {
				return fmt.Errorf("%v of %s misses %v", v, d.Key, value)
			}
		}
	}
	return nil
}

func judgeKeys(spec *aggregate.Spec, a *aggregate.Answer, events []event) error {
	exact := map[string]uint64{}
	for _, e := range events {
		cell, amount := e.cell(spec)
		exact[cell] += amount
	}
	for i, k := range a.Top {
		if exact[k.Key] < k.Lo || k.Hi < exact[k.Key] || i > 0 && k.Hi > a.Top[i-1].Hi {
			return fmt.Errorf("key %d, %s in %v, misses %d or is out of order", i, k.Key, k.Range, exact[k.Key])
		}
		delete(exact, k.Key)
	}
	for key, amount := range exact {
		if amount > a.Floor {
			return fmt.Errorf("unlisted key %s has %d, over the floor %d", key, amount, a.Floor)
		}
	}
	return nil
}
