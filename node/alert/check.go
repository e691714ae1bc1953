package alert

import (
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
	case r.Share && r.Limit < spec.Threshold:
		const advice = "give at least that, or lower the metric's threshold"
		return wrong("over", "%s lists keys only from %.4g%% of the total; %s", spec.Name, 100*spec.Threshold, advice)
	}
	return nil
}

func (r *rule) checkValue(spec aggregate.Spec) error {
	empty, err := aggregate.Combine(spec, r.topic.Zone, 0, nil, nil, nil)
	if err != nil {
		return err
	}
	var names []string
	for _, v := range empty.Values {
		if v.Name == r.Value && r.Share && v.Unit != aggregate.Fraction {
			return wrong(r.side(), "%s of %s is no share; give a plain number", v.Name, spec.Name)
		}
		names = append(names, v.Name)
	}
	return oneOf("value", r.Value, names...)
}
