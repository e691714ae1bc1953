package api

import (
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// EncodeAnswer converts an answer for the wire. If limit is above 0 it lists at
// most that many keys, and raises the floor over the rest.
func EncodeAnswer(a *aggregate.Answer, limit int) *treelinev1.Answer {
	m := &treelinev1.Answer{
		Metric:          a.Metric,
		Zone:            string(a.Zone),
		Time:            timestamppb.New(a.Tick.Time()),
		WindowS:         uint32(a.Window / time.Second),
		EveryS:          uint32(a.Every / time.Second),
		WithinTolerance: a.WithinTolerance,
		Keyed:           a.Keyed,
		SpecHash:        a.Spec,
		Values:          encodeValues(a.Values),
		WideBy:          Strings[string](a.Causes),
		Overlapping:     Strings[string](a.Overlapping),
		Coverage: &treelinev1.Coverage{
			Sites:          uint32(a.Sites),
			Expected:       uint32(a.Expected),
			Missing:        Strings[string](a.Missing),
			Dormant:        uint32(a.Dormant),
			Unjudged:       uint32(a.Unjudged),
			UnjudgedSites:  Strings[string](a.UnjudgedSites),
			Contexts:       EncodeContexts(a.Contexts),
			Warming:        uint32(a.Warming),
			Sampled:        uint32(a.Sampled),
			Overlong:       uint32(a.Overlong),
			LatePackets:    a.Late,
			DroppedPackets: a.Dropped,
			LagS:           uint32(a.Lag),
		},
	}
	if a.Confidence > 0 {
		m.Confidence = new(a.Confidence)
	}
	if a.Host != "" {
		m.Host = new(string(a.Host))
	}
	top, floor, distributions := a.Top, a.Floor, a.Distributions
	if 0 < limit && limit < len(top) {
		floor = max(floor, top[limit].Hi)
		top = top[:limit]
		distributions = distributions[:min(limit, len(distributions))]
	}
	for _, d := range distributions {
		m.Distributions = append(m.Distributions, &treelinev1.Distribution{Key: d.Key, Values: encodeValues(d.Values)})
	}
	for _, k := range top {
		key := &treelinev1.Key{Key: k.Key, Lo: k.Lo, Hi: k.Hi}
		if e, has := a.Estimates[k.Key]; has {
			key.Estimate = &treelinev1.Estimate{Mean: e.Mean, Variance: e.Variance}
		}
		m.Top = append(m.Top, key)
	}
	if a.Keyed && a.Sites > 0 && floor != precision.Unbounded {
		m.Floor = &floor
	}
	return m
}

// DecodeAnswer undoes EncodeAnswer.
func DecodeAnswer(m *treelinev1.Answer) *aggregate.Answer {
	coverage := m.GetCoverage()
	a := &aggregate.Answer{
		Topic:           aggregate.Topic{Metric: m.GetMetric(), Zone: dht.Vertex(m.GetZone())},
		Tick:            aggregate.Tick(m.GetTime().GetSeconds()),
		Window:          time.Duration(m.GetWindowS()) * time.Second,
		Every:           time.Duration(m.GetEveryS()) * time.Second,
		Host:            dht.Site(m.GetHost()),
		WithinTolerance: m.GetWithinTolerance(),
		Keyed:           m.GetKeyed(),
		Floor:           m.GetFloor(),
		Spec:            m.GetSpecHash(),
		Values:          decodeValues(m.GetValues()),
		Confidence:      m.GetConfidence(),
		Causes:          Strings[aggregate.Cause](m.GetWideBy()),
		Overlapping:     Strings[dht.Site](m.GetOverlapping()),

		Unjudged:      int(coverage.GetUnjudged()),
		UnjudgedSites: Strings[dht.Site](coverage.GetUnjudgedSites()),

		Sites:    int(coverage.GetSites()),
		Expected: int(coverage.GetExpected()),
		Missing:  Strings[dht.Site](coverage.GetMissing()),
		Dormant:  int(coverage.GetDormant()),
		Contexts: DecodeContexts(coverage.GetContexts()),
		Caveats: aggregate.Caveats{
			Warming:  uint64(coverage.GetWarming()),
			Sampled:  uint64(coverage.GetSampled()),
			Overlong: uint64(coverage.GetOverlong()),
			Late:     coverage.GetLatePackets(),
			Dropped:  coverage.GetDroppedPackets(),
			Lag:      uint64(coverage.GetLagS()),
		},
	}
	if a.Keyed && a.Sites > 0 && m.Floor == nil {
		a.Floor = precision.Unbounded
	}
	for _, d := range m.GetDistributions() {
		distribution := aggregate.KeyDistribution{Key: d.GetKey(), Values: decodeValues(d.GetValues())}
		a.Distributions = append(a.Distributions, distribution)
	}
	for _, k := range m.GetTop() {
		a.Top = append(a.Top, aggregate.KeyRange{Key: k.GetKey(), Range: precision.Range{Lo: k.GetLo(), Hi: k.GetHi()}})
	}
	a.Estimates = decodeEstimates(m.GetTop())
	return a
}

func decodeEstimates(keys []*treelinev1.Key) (estimates map[string]precision.Estimate) {
	for _, k := range keys {
		if e := k.GetEstimate(); e != nil {
			if estimates == nil {
				estimates = map[string]precision.Estimate{}
			}
			estimates[k.GetKey()] = precision.Estimate{Mean: e.GetMean(), Variance: e.GetVariance()}
		}
	}
	return estimates
}

// EncodeContexts converts the counts of the sites in contexts for the wire.
func EncodeContexts(counts []aggregate.ContextSites) (encoded []*treelinev1.ContextSites) {
	for _, c := range counts {
		encoded = append(encoded, &treelinev1.ContextSites{Context: c.Name, Sites: uint32(c.Sites)})
	}
	return encoded
}

// DecodeContexts undoes EncodeContexts.
func DecodeContexts(encoded []*treelinev1.ContextSites) (counts []aggregate.ContextSites) {
	for _, c := range encoded {
		counts = append(counts, aggregate.ContextSites{Name: c.GetContext(), Sites: int(c.GetSites())})
	}
	return counts
}

func encodeValues(values []aggregate.Value) (encoded []*treelinev1.Value) {
	for _, v := range values {
		value := &treelinev1.Value{Name: v.Name, Unit: string(v.Unit), Total: v.Total}
		if v.Known {
			value.Range = &treelinev1.Range{Lo: v.Lo, Hi: v.Hi}
		}
		encoded = append(encoded, value)
	}
	return encoded
}

func decodeValues(encoded []*treelinev1.Value) (values []aggregate.Value) {
	for _, v := range encoded {
		values = append(values, decodeValue(v))
	}
	return values
}

func decodeValue(v *treelinev1.Value) aggregate.Value {
	r := v.GetRange()
	return aggregate.Value{
		Name: v.GetName(), Unit: aggregate.Unit(v.GetUnit()), Total: v.GetTotal(),
		Known: r != nil, Lo: r.GetLo(), Hi: r.GetHi(),
	}
}

// Certain reports whether an answer's ranges hold for sure: they rest on no sample, and
// on no exporter that lags.
func Certain(answer *treelinev1.Answer) bool {
	return answer.GetConfidence() == 1 && answer.GetCoverage().GetLagS() == 0
}

// Severity is the number by which congested_sites and congested_areas list a state, or 0 if they do not.
func Severity(state string) uint64 { return map[string]uint64{"warning": 1, "congested": 2}[state] }

// Pace turns the totals of one of an answer's values into rates, if it has any.
func Pace(answer *treelinev1.Answer, v *treelinev1.Value) aggregate.Pace {
	window := time.Duration(answer.GetWindowS()) * time.Second
	return aggregate.PaceOf(decodeValue(v), window, uint64(answer.GetCoverage().GetWarming()))
}

// KeyPace is the Pace of an answer's keys and floor.
func KeyPace(answer *treelinev1.Answer) aggregate.Pace {
	if !answer.GetKeyed() || len(answer.GetValues()) == 0 {
		return aggregate.Pace{}
	}
	return Pace(answer, answer.GetValues()[0])
}

// Value returns the range of one of an answer's values, or nil if it is not known.
func Value(answer *treelinev1.Answer, name string) *treelinev1.Range {
	for _, v := range answer.GetValues() {
		if v.GetName() == name {
			return v.GetRange()
		}
	}
	return nil
}

// Unit returns the unit of one of an answer's values.
func Unit(answer *treelinev1.Answer, name string) aggregate.Unit {
	for _, v := range Columns(answer) {
		if v.GetName() == name {
			return aggregate.Unit(v.GetUnit())
		}
	}
	return ""
}

// Columns returns one value of each name in an answer: its own, and then those that
// its distributions have besides.
func Columns(answer *treelinev1.Answer) []*treelinev1.Value {
	columns := slices.Clip(answer.GetValues())
	if len(answer.GetDistributions()) == 0 {
		return columns
	}
	for _, v := range answer.GetDistributions()[0].GetValues() {
		if !slices.ContainsFunc(columns, func(c *treelinev1.Value) bool { return c.GetName() == v.GetName() }) {
			columns = append(columns, v)
		}
	}
	return columns
}

// Strings converts a list between string types, such as site names and their
// form on the wire.
func Strings[To, From ~string | ~[]byte](list []From) []To {
	var converted []To
	for _, item := range list {
		converted = append(converted, To(item))
	}
	return converted
}
