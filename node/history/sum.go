package history

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// A sum makes a zone's answer for one tick of those of its parts, which have no site in common.
type sum struct {
	spec   *aggregate.Spec
	parts  []*aggregate.Answer // at least one
	absent dht.Set             // the sites of the parts that have none
	// shared says that parts may have counted the same packets. Only the largest is then sure.
	shared bool
	// given is the zone's own answer over fewer sites, or nil. It may be sure of more than any one part.
	given *aggregate.Answer
}

func (s sum) answer() *aggregate.Answer {
	a := s.coverage()
	if s.given != nil && (!s.shared || a.Sites < a.Expected || s.given.Sites == 0) {
		s.given = nil // it adds nothing, or may have a site that the sum lacks
	}
	a.Values = slices.Clone(s.parts[0].Values)
	s.parts = slices.DeleteFunc(slices.Clone(s.parts), func(p *aggregate.Answer) bool { return p.Sites == 0 })
	if len(s.parts) == 0 {
		return a
	}
	a.Confidence, a.WithinTolerance = 1, !a.Keyed || s.spec.ListsStates() // parts keep too few keys for that
	if s.shared && len(s.parts) > 1 {
		a.Causes = []aggregate.Cause{aggregate.ByOverlap}
	}
	for _, p := range s.parts {
		a.Confidence = min(a.Confidence, p.Confidence)
		a.WithinTolerance = a.WithinTolerance && p.WithinTolerance
		for _, cause := range p.Causes {
			if !slices.Contains(a.Causes, cause) {
				a.Causes = append(a.Causes, cause)
			}
		}
	}
	s.setValues(a.Values)
	if a.Keyed {
		a.Top, a.Floor = s.keys()
	}
	return a
}

// coverage gives an answer with all but its figures.
func (s sum) coverage() *aggregate.Answer {
	one := s.parts[0]
	a := &aggregate.Answer{
		Spec: one.Spec, Tick: one.Tick, Window: one.Window, Every: one.Every, Keyed: one.Keyed,
		Expected: len(s.absent), Missing: s.absent,
	}
	contexts := map[string]int{}
	for _, p := range s.parts {
		a.Sites += p.Sites
		a.Expected += p.Expected
		a.Dormant += p.Dormant
		a.Unjudged += p.Unjudged
		a.Missing, a.UnjudgedSites = a.Missing.Union(p.Missing), a.UnjudgedSites.Union(p.UnjudgedSites)
		a.Overlapping = a.Overlapping.Union(p.Overlapping)
		a.Warming += p.Warming
		a.Sampled += p.Sampled
		a.Overlong += p.Overlong
		a.Late += p.Late
		a.Dropped += p.Dropped
		a.Lag = max(a.Lag, p.Lag)
		for _, c := range p.Contexts {
			contexts[c.Name] += c.Sites
		}
	}
	for _, name := range slices.Sorted(maps.Keys(contexts)) {
		a.Contexts = append(a.Contexts, aggregate.ContextSites{Name: name, Sites: contexts[name]})
	}
	return a
}

// setValues gives each value its range. Their order is that of the engine's answers.
func (s sum) setValues(values []aggregate.Value) {
	set := func(i int, r bounds) { values[i].Known, values[i].Lo, values[i].Hi = r.known, r.lo, r.hi }
	for i := range values {
		set(i, s.total(i))
	}
	switch s.spec.Kind {
	case aggregate.Ratio:
		part, whole := s.total(1), s.total(2)
		set(0, bounds{})
		if part.known && whole.known && whole.lo > 0 {
			set(0, bounds{true, part.lo / whole.hi, part.hi / whole.lo})
		}
	case aggregate.Min:
		set(0, s.ofSamples(0, math.Min, math.Min))
	case aggregate.Max:
		set(0, s.ofSamples(0, math.Max, math.Max))
	case aggregate.Distribution:
		for i := range len(values) - 1 { // a mean or a percentile of all lies between those of the parts
			set(i, s.ofSamples(i, math.Min, math.Max))
		}
	default:
	}
}

// bounds are the range of a value, if that is known.
type bounds struct {
	known  bool
	lo, hi float64
}

func boundsOf(a *aggregate.Answer, value int) bounds {
	if a == nil || value >= len(a.Values) {
		return bounds{}
	}
	return bounds{a.Values[value].Known, a.Values[value].Lo, a.Values[value].Hi}
}

// total adds up a value that counts something.
func (s sum) total(value int) bounds {
	total := bounds{known: true, lo: boundsOf(s.given, value).lo}
	for _, p := range s.parts {
		r := boundsOf(p, value)
		if !r.known {
			return bounds{}
		}
		if s.shared {
			total.lo = max(total.lo, r.lo)
		} else {
			total.lo += r.lo
		}
		total.lo, total.hi = outward(total.lo, total.hi+r.hi)
	}
	return total
}

// ofSamples combines each end of a value over the parts that may have samples, which their last value counts.
func (s sum) ofSamples(value int, lower, upper func(a, b float64) float64) (all bounds) {
	for _, p := range s.parts {
		r, samples := boundsOf(p, value), boundsOf(p, len(p.Values)-1)
		switch {
		case samples.known && samples.hi == 0:
		case !r.known:
			return bounds{}
		case all.known:
			all.lo, all.hi = lower(all.lo, r.lo), upper(all.hi, r.hi)
		default:
			all = r
		}
	}
	return all
}

// keys adds up each key. Where a part does not list it, it may have as much as that part's floor.
func (s sum) keys() (top []aggregate.KeyRange, floor uint64) {
	add := precision.Sum
	largest := func(a, b uint64) uint64 { return max(a, b) }
	addLo, states := add, s.spec.ListsStates()
	if s.shared {
		addLo = largest
	}
	ranges, floorsOfListers := map[string]precision.Range{}, map[string]uint64{}
	for _, p := range s.parts {
		for _, k := range p.Top {
			r := ranges[k.Key]
			ranges[k.Key] = precision.Range{Lo: addLo(r.Lo, k.Lo), Hi: add(r.Hi, k.Hi)}
			floorsOfListers[k.Key] += p.Floor
		}
		if states { // each key is of one site
			floor = largest(floor, p.Floor)
		} else {
			floor = add(floor, p.Floor)
		}
	}
	if floor == precision.Unbounded {
		return nil, floor
	}
	for key, r := range ranges {
		if !states {
			r.Hi = add(r.Hi, floor-floorsOfListers[key])
		}
		r.Lo = max(r.Lo, s.givenOf(key))
		top = append(top, aggregate.KeyRange{Key: key, Range: r})
	}
	slices.SortFunc(top, func(a, b aggregate.KeyRange) int {
		return cmp.Or(cmp.Compare(b.Hi, a.Hi), cmp.Compare(b.Lo, a.Lo), cmp.Compare(a.Key, b.Key))
	})
	return top, floor
}

// givenOf is the least that the zone's own answer has of a key.
func (s sum) givenOf(key string) uint64 {
	if s.given == nil {
		return 0
	}
	if i := slices.IndexFunc(s.given.Top, func(k aggregate.KeyRange) bool { return k.Key == key }); i >= 0 {
		return s.given.Top[i].Lo
	}
	return 0
}
