// Package partial has what some sites know of a question's answer, in a form that adds up
// over sites, and the true ranges that follow from it. All here is a plain value.
package partial

import (
	"math"

	"github.com/treeline-net/treeline/precision"
)

// A Result answers a question for the stretches that its sites cover. Its counts allow for
// coarse rows and for loss. Amount and Bounds add the doubt of sampling, which does not add up.
type Result struct {
	Total Series
	Keys  map[string]*Series // by the bytes of the question's key
	Floor Count              // its Hi is the most that any other key's first count can be

	Weight uint64 // the most that one sample can stand for; 0 if nothing is sampled
	Wide   Wide

	Draws Draws // none unless the question asks for them

	LeftOut bool // some traffic is not in it, since its owner counts that
}

// Wide is a set of reasons why ranges may be wide.
type Wide uint8

// The reasons.
const (
	BySteps     Wide = 1 << iota // the period, or a step of it, cuts through the span of some rows
	ByRemainder                  // some rows have been merged, and lack what the question asks of them
	ByLoss                       // some traffic was lost, or may have been counted falsely
	ByOverlap                    // some traffic passed the zone, and belongs to a site outside it
	BySampling
	Estimated // some bound holds only with precision.Confidence
)

// A Series is what is known of the total, or of one key.
type Series struct {
	Whole Tally
	Steps []Tally // none if the question has no step
}

// A Tally is what is known of a value over some time.
type Tally struct {
	// Counts has a sum, or the two parts of a ratio. For a percentile the first is the number of
	// samples, and for a distinct count a bound on it. Keys are ranked by the first.
	Counts   [2]Count
	Samples  *Samples  // for a percentile; nil if there are none
	Distinct *Distinct // for a distinct count; nil if there are none
}

// A Count is a range of what was counted, with the variance of the samples among it.
type Count struct {
	precision.Range
	Variance float64
}

// Add takes in another count.
func (c *Count) Add(other Count) {
	c.Range = c.Range.Add(other.Range)
	c.Variance += other.Variance
}

// Merge takes in a tally of other traffic.
func (t *Tally) Merge(other *Tally) {
	for i := range t.Counts {
		t.Counts[i].Add(other.Counts[i])
	}
	if other.Samples != nil {
		if t.Samples == nil {
			t.Samples = &Samples{}
		}
		t.Samples.merge(other.Samples)
	}
	if other.Distinct != nil {
		if t.Distinct == nil {
			t.Distinct = &Distinct{}
		}
		t.Distinct.merge(other.Distinct)
	}
}

// Traffic is the range of what really passed, given one of the result's counts, or its floor.
func (r *Result) Traffic(c Count) precision.Range {
	return precision.Sampled(c.Range, c.Variance, r.Weight)
}

// Amount is the true range of a sum or a distinct count, in one of the result's tallies. For
// other values it is that of their first count. Hi may be precision.Unbounded.
func (r *Result) Amount(t *Tally) precision.Range {
	if t.Distinct != nil {
		return t.Distinct.Range()
	}
	return r.Traffic(t.Counts[0])
}

// Bounds is the true range of any value: a ratio as a share of 1, and a percentile in milliseconds.
// Hi may be infinite. It reports false if there is no such value, as for a ratio of nothing.
func (r *Result) Bounds(v Value, t *Tally) (lo, hi float64, ok bool) {
	switch v.Kind {
	case Ratio:
		part, whole := t.Counts[0], t.Counts[1]
		if whole.Hi == 0 {
			return 0, 0, false
		}
		lo = float64(part.Lo) / float64(whole.Hi)
		return lo, min(float64(part.Hi)/float64(max(whole.Lo, 1)), 1), true
	case Percentile:
		lo, hi = t.Samples.percentile(v.Percent, t.Counts[0].Range)
		return lo / 1000, hi / 1000, t.Counts[0].Hi > 0
	}
	amount := r.Amount(t)
	if amount.Hi == precision.Unbounded {
		return float64(amount.Lo), math.Inf(1), true
	}
	return float64(amount.Lo), float64(amount.Hi), true
}

// Whole stands for the whole period, where a step could be named.
const Whole = -1

// Each visits every tally, with its step or Whole.
func (r *Result) Each(visit func(t *Tally, step int)) {
	each := func(s *Series) {
		visit(&s.Whole, Whole)
		for step := range s.Steps {
			visit(&s.Steps[step], step)
		}
	}
	each(&r.Total)
	for _, series := range r.Keys {
		each(series)
	}
}

// Widen allows for so much of a count being false, and for so much being lost.
func (t *Tally) Widen(count int, spurious, lost uint64) {
	t.Counts[count].Range = t.Counts[count].Widen(spurious, lost)
	if d := t.Distinct; d != nil {
		d.Spurious, d.Unseen = precision.Sum(d.Spurious, spurious), precision.Sum(d.Unseen, lost)
	}
}
