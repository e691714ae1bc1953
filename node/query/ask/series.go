package ask

import (
	"math"
	"slices"

	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/precision"
)

// summarize bounds the greatest step of a series, and the least that 95% of its steps do not pass.
// Neither can fall when a step rises, so each lies between that of the lower ends and that of the
// upper ends. Both are nil if no step has a value.
func (q *Question) summarize(r *partial.Result, series *partial.Series, c cover) (peak, p95 *treelinev1.Range) {
	// The ranges of all the steps must hold at once, so each may fail only as much less often.
	tail := math.Log(2 / (1 - precision.Confidence))
	stricter := 1 + math.Log(float64(max(len(c.steps), 1)))/tail
	strict := &partial.Result{Weight: precision.Ceil(stricter * float64(r.Weight))}

	var lows, highs []float64
	doubtful := 0 // steps that may have no value
	for step, present := range c.steps {
		tally := series.Steps[step]
		tally.Counts[0].Variance *= stricter
		since, until := q.span(step)
		f := q.figure(strict, &tally, present, until-since)
		bounds := f.GetRange()
		if f.GetRate() != nil {
			bounds = f.GetRate()
		}
		switch {
		case present.sites-present.partial < c.sites:
			bounds = q.withGap(bounds)
		case bounds == nil:
			continue
		}
		lows, highs = append(lows, bounds.GetLo()), append(highs, bounds.GetHi())
		if q.mayLackValue(&tally) {
			highs[len(highs)-1], highs[doubtful] = highs[doubtful], bounds.GetHi()
			doubtful++
		}
	}
	if len(lows) == 0 {
		return nil, nil
	}
	peak = &treelinev1.Range{Lo: slices.Max(lows), Hi: slices.Max(highs)}
	for i := range doubtful {
		highs[i] = peak.GetHi() // to count it as that is never less than to leave it out
	}
	return peak, &treelinev1.Range{Lo: percentile95(lows), Hi: percentile95(highs)}
}

// withGap bounds a step of which some site does not know all.
func (q *Question) withGap(known *treelinev1.Range) *treelinev1.Range {
	switch q.Value.Kind {
	case partial.Ratio:
		return &treelinev1.Range{Hi: 1}
	case partial.Percentile:
		return &treelinev1.Range{Hi: math.Inf(1)}
	}
	return &treelinev1.Range{Lo: known.GetLo(), Hi: math.Inf(1)}
}

func (q *Question) mayLackValue(t *partial.Tally) bool {
	return q.Value.Kind == partial.Ratio && t.Counts[1].Lo == 0 ||
		q.Value.Kind == partial.Percentile && t.Counts[0].Lo == 0
}

// percentile95 is the greatest that is left when the top 5% are dropped, as in billing.
func percentile95(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)-len(values)/20-1]
}
