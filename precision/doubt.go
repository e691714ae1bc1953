package precision

import "math"

// Confidence is the least chance that a range which rests on samples holds the traffic.
const Confidence = 0.999

// Tail is ln(2 / (1 - Confidence)), at which each end of such a range fails half as often as allowed.
var Tail = math.Log(2 / (1 - Confidence))

// Sampled widens a count that is scaled up from samples, to hold the traffic with Confidence.
//
// The variance is the sum, over the samples, of (scaled amount)² x (1 - 1/rate). The weight
// is the most that one sample can stand for, whether or not any such was drawn. Both ends
// are Chernoff bounds. Only the upper needs the weight, for the packets that no sample shows.
func Sampled(counted Range, variance float64, weight uint64) Range {
	margin := math.Sqrt(2 * Tail * variance)
	return counted.Widen(Ceil(margin), Ceil(margin+Tail*float64(weight)))
}

// A Doubt is how far the traffic may lie from the range of a count of it. Each field is an
// upper bound, so a greater one is still true. The zero Doubt says that the count is the traffic.
//
// Spread and Shared are in proportion to the count, and so stand still under a tide of traffic.
type Doubt struct {
	Spread float64 // the variance of the samples, for each unit of the count's Hi
	Weight uint64  // the most that one sample can stand for; 0 if nothing is sampled
	Shared float64 // the share of the count's Lo that may be packets which are counted again

	Lost     uint64 // what may have passed uncounted
	Spurious uint64 // what may have been counted, and not have passed
}

// Valid reports whether the fields are numbers that a Doubt can have.
func (d Doubt) Valid() bool {
	return 0 <= d.Spread && d.Spread <= math.MaxFloat32 && 0 <= d.Shared && d.Shared <= 1
}

// Variance is the most that the samples of a count can have.
func (d Doubt) Variance(counted Range) float64 { return d.Spread * float64(counted.Hi) }

// Once is the least that a count can be with each packet in it once.
func (d Doubt) Once(counted Range) uint64 {
	return counted.Lo - min(Ceil(d.Shared*float64(counted.Lo)), counted.Lo)
}

// Traffic returns the range of what passed. It contains the count's.
func (d Doubt) Traffic(counted Range) Range {
	once := Range{Lo: d.Once(counted), Hi: counted.Hi}
	return Sampled(once, d.Variance(counted), d.Weight).Widen(d.Spurious, d.Lost)
}

// A promised doubt is a little above the actual one, and stands until it is far above. Spread,
// Lost and Spurious are padded by a factor, and Shared, which has a ceiling, by a difference.
const (
	doubtPadding, doubtSlack   = 1.05, 1.25
	sharedPadding, sharedSlack = 0.005, 0.02
)

// Revise is the suppression filter for doubts. It returns the one to promise in place of
// d: d itself, as long as that covers actual and is not much greater.
func (d Doubt) Revise(actual Doubt) Doubt {
	next := Doubt{
		Spread:   reviseBound(d.Spread, actual.Spread),
		Weight:   actual.Weight,
		Shared:   d.Shared,
		Lost:     reviseAmount(d.Lost, actual.Lost),
		Spurious: reviseAmount(d.Spurious, actual.Spurious),
	}
	switch {
	case actual.Shared == 0:
		next.Shared = 0
	case d.Shared < actual.Shared || d.Shared > actual.Shared+sharedSlack:
		next.Shared = min(actual.Shared+sharedPadding, 1)
	}
	return next
}

func reviseBound(promised, actual float64) float64 {
	if actual <= promised && promised <= doubtSlack*actual {
		return promised
	}
	return min(doubtPadding*actual, math.MaxFloat32)
}

func reviseAmount(promised, actual uint64) uint64 {
	if actual <= promised && float64(promised) <= doubtSlack*float64(actual) {
		return promised
	}
	return Sum(actual, uint64((doubtPadding-1)*float64(actual)))
}

// A Tally adds up counts with their doubts. Variances add, not margins, so a sum is relatively
// narrower than its parts, and a part that is not sampled adds nothing.
type Tally struct {
	Counted  Range
	Variance float64
	Once     uint64 // the least that it can be with each packet in it once

	Weight, Lost, Spurious uint64
}

// Add takes in a count that shares no packet with those before it.
func (t *Tally) Add(counted Range, d Doubt) {
	t.Counted = t.Counted.Add(counted)
	t.Variance += d.Variance(counted)
	t.Once = Sum(t.Once, d.Once(counted))
	t.Weight = max(t.Weight, d.Weight)
	t.Lost = Sum(t.Lost, d.Lost)
	t.Spurious = Sum(t.Spurious, d.Spurious)
}

// Doubt is that of the sum.
func (t *Tally) Doubt() Doubt {
	d := Doubt{Weight: t.Weight, Lost: t.Lost, Spurious: t.Spurious}
	if t.Counted.Hi > 0 {
		d.Spread = min(t.Variance/float64(t.Counted.Hi), math.MaxFloat32)
	}
	if t.Once < t.Counted.Lo {
		d.Shared = float64(t.Counted.Lo-t.Once) / float64(t.Counted.Lo)
	}
	return d
}
