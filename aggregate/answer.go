package aggregate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/precision"
)

// MaxMissing is the most missing sites that an answer names.
const MaxMissing = 100

func firstSites(sites dht.Set) dht.Set { return sites[:min(len(sites), MaxMissing)] }

// An Answer is one zone's view of one tree at one tick. Every range in it
// contains the traffic that passed the zone's sites that are not missing.
type Answer struct {
	Topic
	Spec   uint64 // the hash of its tree's spec
	Tick   Tick
	Window time.Duration
	Every  time.Duration
	Host   dht.Site // empty if no site of the zone is live

	// It covers Sites of the Expected sites, which are those that its host knows but
	// for the Dormant. Missing names up to MaxMissing of the rest. Coverage names the
	// covered, but only at the host.
	Sites, Expected, Dormant int
	Missing, Coverage        dht.Set
	Caveats
	// A metric that ListsStates has Unjudged sites in place of dormant ones, and names up to MaxMissing.
	Unjudged      int
	UnjudgedSites dht.Set

	// Confidence is 1, or precision.Confidence if a range rests on samples. It is 0 if not known.
	Confidence float64
	// Causes are those that widen its ranges, the largest first.
	Causes []Cause
	// Overlapping names up to MaxMissing sites that see the same flows as others.
	Overlapping dht.Set

	// WithinTolerance is about the budget alone, whatever else widens the ranges. It is by
	// the spec's own tolerance, and by that of each of the Contexts that holds at all covered sites.
	Contexts        []ContextSites
	WithinTolerance bool
	Values          []Value

	// A keyed metric lists every key whose count may reach the threshold, heaviest
	// first. No other key exceeds Floor. If the keys cannot be bounded, none is listed,
	// and Floor is precision.Unbounded.
	Keyed bool
	Top   []KeyRange
	Floor uint64
	// Estimates has what the keys of Top most likely are, if the spec asks for that. It is nil where
	// nothing is in doubt, so that the middle of a range is as good.
	Estimates map[string]precision.Estimate
	// Distributions has the keys with a band in Top, in the order of their first.
	Distributions []KeyDistribution

	Events []byte // what a tree of events shows of this tick
	// Onset is set while a tree of events lacks sites or is warming. It has the tick
	// and the coverage with which that began, as far back as this host has seen.
	Onset *Answer
}

// Certain reports whether the ranges hold the traffic of the window for sure: they rest on
// no sample, and on no exporter that lags.
func (a *Answer) Certain() bool { return a.Confidence == 1 && a.Lag == 0 }

// A Value is a named range in an answer.
type Value struct {
	Name   string
	Unit   Unit
	Total  bool // it is added up over the window, unlike a gauge, a quotient or a sample
	Known  bool // false for a mean of no samples, a sum over no sites, or one that may reach 2^64 - 1
	Lo, Hi float64
}

func (v Value) in(unit Unit) Value {
	v.Unit = unit
	return v
}

// percentiles are those that a Distribution answers.
var percentiles = []uint64{50, 95, 99}

func newAnswer(l *layout, zone dht.Vertex, tick Tick, sum *state, roster dht.Set) *Answer {
	seen := sum.seen(l)
	a := answerOf(l, zone, tick, seen, roster)
	if seen != sum && !sum.isOf(zone) { // a zone's budget is for what its sites own
		a.WithinTolerance = answerOf(l, zone, tick, sum, roster).WithinTolerance
	}
	if seen != sum && len(sum.coverage) > 1 { // one site's answer has all that it sees at both ends
		a.Causes = sum.causes(l, seen)
	}
	return a
}

func answerOf(l *layout, zone dht.Vertex, tick Tick, sum *state, roster dht.Set) *Answer {
	missing := roster.Minus(sum.coverage).Minus(sum.dormant)
	a := &Answer{
		Topic: l.tree.At(zone), Spec: l.hash, Tick: tick, Window: l.Window, Every: l.Every,
		Sites: len(sum.coverage), Expected: len(sum.coverage) + len(missing), Dormant: len(sum.dormant),
		Missing: firstSites(missing), Coverage: sum.coverage,
		Caveats: sum.caveats, Contexts: sum.contexts, Overlapping: sum.coveredOverlap(),
		Values: l.values(sum.traffic()), Keyed: l.Kind == Keyed, Events: sum.shown,
	}
	if l.ListsStates() && a.Dormant > 0 {
		a.Dormant, a.Unjudged = 0, len(sum.dormant)
		a.UnjudgedSites = firstSites(sum.dormant)
	}
	for i, v := range a.Values {
		if a.Sites == 0 || l.Kind == Sum && a.Unknown&(1<<i) != 0 {
			a.Values[i] = Value{Name: v.Name, Unit: v.Unit, Total: v.Total}
		}
	}
	if a.Sites == 0 {
		return a
	}
	aim := l.aim(sum)
	a.WithinTolerance = true
	for cell, r := range sum.cells {
		a.WithinTolerance = a.WithinTolerance && l.toleranceOf(cell, aim.Tolerance).Allows(r, sum.total(l))
		if r.Hi == precision.Unbounded && l.additive() {
			a.WithinTolerance = false
		}
	}
	switch {
	case a.Keyed && !sum.boundsKeys():
		a.Floor, a.WithinTolerance, a.Values[0].Known = precision.Unbounded, false, false
		a.Values[0].Lo, a.Values[0].Hi = 0, 0
	case a.Keyed:
		a.rank(l, sum, aim)
	}
	a.Confidence, a.Causes = sum.confidence(), sum.causes(l, sum)
	return a
}

func (a *Answer) rank(l *layout, sum *state, aim Context) {
	total := sum.total(l)
	threshold := aim.Threshold * float64(total)
	countedFloor := sum.floor
	a.Floor = sum.trafficFloor()
	for _, k := range sum.keys {
		traffic := sum.trafficOf(k)
		if k.Hi == 0 || float64(k.Hi) < threshold {
			countedFloor = max(countedFloor, k.Hi)
			a.Floor = max(a.Floor, traffic.Hi)
			continue
		}
		a.Top = append(a.Top, KeyRange{l.Key.Format(k.text), traffic})
		if l.Estimates && sum.doubtful() {
			a.estimate(l.Key.Format(k.text), k.Range, sum.keyDoubt(k))
		}
		a.WithinTolerance = a.WithinTolerance && aim.Tolerance.Allows(k.Range, total)
	}
	slices.SortFunc(a.Top, heaviestFirst)
	a.WithinTolerance = a.distribute(l, sum, aim.Tolerance) && a.WithinTolerance && float64(countedFloor) <= threshold
}

// estimate counts each packet once. A range that is widened for sampling or loss is lopsided, and hides that count.
func (a *Answer) estimate(key string, counted precision.Range, d precision.Doubt) {
	if a.Estimates == nil {
		a.Estimates = map[string]precision.Estimate{}
	}
	mean := (1 - d.Shared) * (float64(counted.Lo) + float64(counted.Hi)) / 2
	a.Estimates[key] = precision.Estimate{Mean: mean, Variance: (1 - d.Shared) * d.Variance(counted)}
}

func heaviestFirst(a, b KeyRange) int {
	return cmp.Or(cmp.Compare(b.Hi, a.Hi), cmp.Compare(b.Lo, a.Lo), cmp.Compare(a.Key, b.Key))
}

// values derives what an answer shows from the cells, by range arithmetic.
func (l *layout) values(cells []precision.Range) []Value {
	var values []Value
	switch l.Kind {
	case Min, Max:
		extreme := bounded(map[Kind]string{Min: "min", Max: "max"}[l.Kind], cells[extremeCell])
		extreme.Known = cells[samplesCell].Lo > 0
		return []Value{l.inUnit(extreme), summed("samples", cells[samplesCell]).in(Count)}
	case Distribution:
		values = append(values, l.inUnit(quotient("mean", cells[keptSumCell], cells[keptCell])))
		for _, percent := range percentiles {
			values = append(values, l.inUnit(l.percentile(percent, cells)))
		}
		return append(values, summed("samples", cells[samplesCell]).in(Count))
	case Ratio:
		values = append(values, quotient("ratio", cells[partCell], cells[wholeCell]).in(Fraction))
	}
	for cell, name := range l.Values {
		v := summed(name, cells[cell]).in(l.unitOf(cell))
		v.Total = l.IsTotal(name)
		values = append(values, v)
	}
	return values
}

// bounded converts a range, rounding outward where a float64 cannot hold it.
func bounded(name string, r precision.Range) Value {
	const exactBelow = 1 << 53
	v := Value{Name: name, Known: true, Lo: float64(r.Lo), Hi: float64(r.Hi)}
	if r.Hi > exactBelow {
		v.Lo, v.Hi = math.Nextafter(v.Lo, 0), math.Nextafter(v.Hi, math.Inf(1))
	}
	return v
}

// summed is bounded for a sum, which has no range once it has stopped.
func summed(name string, r precision.Range) Value {
	if r.Hi == precision.Unbounded {
		return Value{Name: name}
	}
	return bounded(name, r)
}

func quotient(name string, part, whole precision.Range) Value {
	if whole.Lo == 0 || max(part.Hi, whole.Hi) == precision.Unbounded {
		return Value{Name: name}
	}
	p, w := bounded(name, part), bounded(name, whole)
	return Value{Name: name, Known: true, Lo: p.Lo / w.Hi, Hi: p.Hi / w.Lo}
}

// percentile bounds the least sample that has at least percent of all samples at
// or under it: that is, at most the remaining share above it.
func (l *layout) percentile(percent uint64, cells []precision.Range) Value {
	name, samples := fmt.Sprintf("p%d", percent), cells[samplesCell]
	if samples.Lo == 0 || samples.Hi == precision.Unbounded {
		return Value{Name: name}
	}
	rest := func(n uint64) uint64 { return n/100*(100-percent) + n%100*(100-percent)/100 }
	r := precision.Range{Hi: math.MaxUint64}
	for i, edge := range l.edges {
		above := cells[firstEdgeCell+i]
		if above.Hi <= rest(samples.Lo) {
			r.Hi = edge
			break
		}
		if above.Lo > rest(samples.Hi) {
			r.Lo = edge
		}
	}
	return bounded(name, r)
}

func (l *layout) inUnit(v Value) Value {
	if l.PerUnit > 0 {
		v.Lo, v.Hi = v.Lo/l.PerUnit, v.Hi/l.PerUnit
	}
	return l.named(v)
}

// named gives a value the unit of samples, in its name too, and leaves an unknown one nothing else.
func (l *layout) named(v Value) Value {
	if !v.Known {
		v = Value{Name: v.Name}
	}
	if l.Unit != "" {
		v.Name += "_" + l.Unit
	}
	return v.in(Unit(l.Unit))
}
