package alert

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/alert/judge"
)

// check says why a rule cannot be judged in the cluster as it is now, or returns nil.
func (s *Service) check(r *rule) error {
	if len(s.sitesIn(r.topic.Zone)) == 0 {
		return wrong("zone", `no site is in it; "treeline sites" lists them`)
	}
	if r.On == judge.Event {
		return s.checkEvent(r)
	}
	specs := s.config.Metrics.Current().Specs()
	var names []string
	for _, spec := range specs {
		names = append(names, spec.Name)
	}
	if err := oneOf("metric", r.topic.Metric, names...); err != nil {
		return err
	}
	spec := specs[slices.Index(names, r.topic.Metric)]
	switch r.On {
	case judge.HeavyHitter:
		return r.checkKeys(spec)
	case judge.Threshold:
		return r.checkValue(spec)
	}
	return nil
}

func (s *Service) sitesIn(zone dht.Vertex) []dht.Site {
	sites := slices.Clone(s.config.Overlay.Snapshot().Roster.Sites())
	return slices.DeleteFunc(sites, func(site dht.Site) bool { return !zone.MayHold(site) })
}

func (s *Service) checkEvent(r *rule) error {
	types, err := r.findTypes(s.config.Rules.Current())
	if err != nil {
		return err
	}
	zone := r.topic.Zone
	isSite := s.config.Overlay.Snapshot().Roster.Sites().Has(dht.Site(zone))
	if !types[0].ArisesIn(zone, isSite) {
		return wrong("zone", "%s is derived across a zone that is not within it; name that zone, or / for all",
			types[0].Name)
	}
	return nil
}

func (r *rule) checkKeys(spec aggregate.Spec) error {
	switch {
	case spec.Kind != aggregate.Keyed:
		return wrong("metric", "%s has no key; choose one that has, like top_dst, or alert on a threshold", spec.Name)
	case spec.KeyRatio:
		return r.checkUnit(spec, aggregate.Value{Name: "ratio", Unit: aggregate.Fraction})
	case spec.Bands != nil && r.Unit != "" && !r.IsRate():
		return wrong("on", "for each key's percentile, alert on a threshold with a value like %s", spec.KeyValues()[1].Name)
	case r.Share && r.Limit < spec.Threshold:
		const advice = "give at least that, or lower the metric's threshold"
		return wrong("over", "%s lists keys only from %.4g%% of the total; %s", spec.Name, 100*spec.Threshold, advice)
	}
	values, err := r.valuesOf(spec)
	if err != nil {
		return err
	}
	return r.checkUnit(spec, values[0])
}

func (r *rule) checkValue(spec aggregate.Spec) error {
	values, err := r.valuesOf(spec)
	if err != nil {
		return err
	}
	values = append(values, spec.KeyValues()...)
	var names []string
	for _, v := range values {
		names = append(names, v.Name)
	}
	if err := oneOf("value", r.Value, names...); err != nil {
		return err
	}
	v := values[slices.Index(names, r.Value)]
	if r.Share && v.Unit != aggregate.Fraction {
		return wrong(r.side(), "%s of %s is no share; give %s", v.Name, spec.Name, limitsOf(v))
	}
	return cmp.Or(r.checkUnit(spec, v), r.checkEdges(spec))
}

// checkEdges refuses a limit on a percentile that its bands could never show to be crossed, or to be kept.
func (r *rule) checkEdges(spec aggregate.Spec) error {
	if !r.WithSpec(spec).Banded {
		return nil
	}
	first, last := spec.Bands[0].Edge, spec.Bands[len(spec.Bands)-2].Edge
	if r.Limit < first || r.Limit > last || r.Under && r.Limit == first {
		const advice = "give a limit between them, or add it to the metric's edges"
		return wrong(r.side(), "the edges of %s reach from %g to %g; %s", spec.Name, first, last, advice)
	}
	return nil
}

// valuesOf gives the values of a metric's answers, with their units.
func (r *rule) valuesOf(spec aggregate.Spec) ([]aggregate.Value, error) {
	empty, err := aggregate.Combine(spec, r.topic.Zone, 0, nil, nil, nil)
	if err != nil {
		return nil, err
	}
	return empty.Values, nil
}

func (r *rule) checkUnit(spec aggregate.Spec, v aggregate.Value) error {
	switch {
	case r.Suits(v):
		return nil
	case r.IsRate() && v.RateUnit() == "":
		return wrong(r.side(), "%s of %s has no rate; give %s", v.Name, spec.Name, limitsOf(v))
	}
	return wrong(r.side(), "that unit does not suit %s of %s; give %s", v.Name, spec.Name, limitsOf(v))
}

// limitsOf gives examples of the limits that suit a value.
func limitsOf(v aggregate.Value) string {
	switch rate := v.RateUnit(); {
	case rate == aggregate.BitsPerSecond:
		return "a rate like 800Mbit/s, or a total over the window like 60MB"
	case rate == aggregate.PacketsPerSecond:
		return "a rate like 50kpps, or a plain number for the total over the window"
	case rate != "":
		return "a rate like 15000/s, or a plain number for the total over the window"
	case v.Unit == aggregate.Bytes:
		return "a size like 60MB"
	case v.Unit == aggregate.Milliseconds:
		return "a time like 250ms"
	case v.Unit == aggregate.Fraction:
		return "a share like 2%"
	}
	return "a plain number"
}
