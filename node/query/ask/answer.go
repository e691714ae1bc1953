package ask

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/precision"
)

// The causes of width that only a question has.
const (
	BySteps  aggregate.Cause = "steps"
	ByCoarse aggregate.Cause = "coarse"
	ByKeys   aggregate.Cause = "keys"
)

var causes = []struct {
	partial.Wide
	aggregate.Cause
}{
	{partial.ByOverlap, aggregate.ByOverlap}, {partial.BySampling, aggregate.BySampling},
	{partial.ByLoss, aggregate.ByLoss}, {partial.ByRemainder, ByCoarse}, {partial.BySteps, BySteps},
}

// answer words the last round's part, for a zone of so many sites.
func (c *compiled) answer(p *part, expected int, missing map[dht.Site]string) *treelinev1.FlowAnswer {
	a := &treelinev1.FlowAnswer{
		Value: c.Value.Name, By: c.By, Where: c.Where,
		Since: timestamp(c.Since), Until: timestamp(c.Until), StepS: uint32(c.Step),
		Coverage: c.coverage(p.cover, expected, missing), Overlapping: api.Strings[string](p.overlapping),
		Unit: string(c.measure().Unit), RateUnit: string(c.measure().RateUnit()), RankedBy: c.rankedBy(),
	}
	if c.Mask != mask.None {
		a.Mask = new(c.Mask.String())
	}
	if p.cover.sites == 0 {
		p.cover.steps, p.Total.Steps = make([]presence, c.steps()), make([]partial.Tally, c.steps())
	}
	for step, present := range p.cover.steps {
		since, until := c.span(step)
		a.Steps = append(a.Steps, &treelinev1.Step{
			Since: timestamp(since), Until: timestamp(until), Sites: present.sites, Partial: present.partial,
		})
	}
	a.Total = c.row(&p.Result, &p.Total, p.cover)
	if p.cover.sites == 0 {
		return a
	}

	for _, cause := range causes {
		if p.Wide&cause.Wide != 0 {
			a.WideBy = append(a.WideBy, string(cause.Cause))
		}
	}
	if len(c.By) > 0 {
		c.list(a, p)
	}
	a.Confidence = new(1.0)
	if isEstimate(&p.Result) {
		a.Confidence = new(precision.Confidence)
	}
	return a
}

func isEstimate(r *partial.Result) bool {
	estimated := r.Wide&partial.Estimated != 0
	r.Each(func(t *partial.Tally, _ int) { estimated = estimated || t.Distinct != nil && !t.Distinct.Exact() })
	return estimated
}

func (q *Question) coverage(c cover, expected int, missing map[dht.Site]string) *treelinev1.FlowCoverage {
	coverage := &treelinev1.FlowCoverage{
		Sites: c.sites, Expected: uint32(expected), Partial: c.partial, LagS: uint32(c.lag),
		Share: float64(c.seconds) / float64(q.Until-q.Since) / float64(max(expected, 1)),
	}
	named := slices.Sorted(maps.Keys(missing))
	for _, site := range named[:min(len(named), aggregate.MaxMissing)] {
		coverage.Gaps = append(coverage.Gaps, siteGap(site, q.Since, q.Until, missing[site]))
		if site != "" {
			coverage.Missing = append(coverage.Missing, string(site))
		}
	}
	coverage.Gaps = longest(append(coverage.Gaps, c.gaps...))
	return coverage
}

// list adds the keys and their floor.
func (c *compiled) list(a *treelinev1.FlowAnswer, p *part) {
	most := func(series *partial.Series) uint64 { return p.Amount(&series.Whole).Hi }
	least := uint64(precision.Unbounded)
	for _, joined := range largest(p.Keys, c.Limit, most) {
		site, key, covered := dht.Site(""), joined, p.cover
		if c.bySite() {
			site, key = cutSite(joined)
			covered = p.siteCovers[site]
		}
		row := c.row(&p.Result, p.Keys[joined], covered)
		if c.by != nil {
			row.Keys = c.by.Parts(key)
			row.Where = c.by.Filter(row.Keys)
		}
		if c.bySite() {
			row.Keys = slices.Insert(row.Keys, slices.Index(c.By, SiteKey), string(site))
		}
		a.Top, least = append(a.Top, row), min(least, size(p.Keys[joined]))
	}
	if floor := p.Traffic(p.Floor).Hi; floor != precision.Unbounded {
		a.Floor = new(outward(precision.Exactly(floor)).GetHi())
	}
	if p.Floor.Hi > least && len(a.GetWideBy()) == 0 {
		a.WideBy = append(a.WideBy, string(ByKeys))
	}
}

func (q *Question) measure() aggregate.Value {
	v := aggregate.Value{Name: q.Value.Name, Unit: aggregate.Count, Total: q.Value.Kind == partial.Sum}
	switch {
	case q.Value.Kind == partial.Ratio:
		v.Unit = aggregate.Fraction
	case q.Value.Kind == partial.Percentile:
		v.Unit = aggregate.Milliseconds
	case v.Name == "bytes":
		v.Unit = aggregate.Bytes
	}
	return v
}

func (q *Question) rankedBy() string {
	switch q.Value.Kind {
	case partial.Ratio:
		return q.Value.Counts[0]
	case partial.Percentile:
		return "samples"
	}
	return q.Value.Name
}

func (q *Question) row(r *partial.Result, series *partial.Series, c cover) *treelinev1.Row {
	row := &treelinev1.Row{Whole: q.figure(r, &series.Whole, c.presence, q.Until-q.Since)}
	if q.rankedBy() != q.Value.Name && c.sites > 0 {
		row.Count = outward(r.Amount(&series.Whole))
	}
	for step, present := range c.steps {
		since, until := q.span(step)
		row.Series = append(row.Series, q.figure(r, &series.Steps[step], present, until-since))
	}
	if c.sites > 0 {
		row.Peak, row.P95 = q.summarize(r, series, c)
	}
	return row
}

// figure is a tally of so many seconds. What passed in a gap may have been any amount, so
// that leaves a rate with a lower bound only.
func (q *Question) figure(r *partial.Result, t *partial.Tally, present presence, seconds int64) *treelinev1.Figure {
	lo, hi, known := r.Bounds(q.Value, t)
	if !known || present.sites == 0 {
		return &treelinev1.Figure{}
	}
	f := &treelinev1.Figure{Range: &treelinev1.Range{Lo: lo, Hi: hi}}
	if q.Value.Kind == partial.Sum {
		f.Range, f.Rate = outward(r.Amount(t)), &treelinev1.Range{}
		pace := aggregate.PaceOf(q.measure(), time.Duration(seconds)*time.Second, uint64(present.partial))
		f.Rate.Lo, f.Rate.Hi = pace.Rate(lo, hi)
	}
	return f
}

// outward holds a range even where a float cannot tell its ends from their neighbours.
func outward(r precision.Range) *treelinev1.Range {
	const exactUpTo = 1 << 53
	out := &treelinev1.Range{Lo: float64(r.Lo), Hi: float64(r.Hi)}
	if r.Lo > exactUpTo {
		out.Lo = math.Nextafter(out.Lo, 0)
	}
	switch {
	case r.Hi == precision.Unbounded:
		out.Hi = math.Inf(1)
	case r.Hi > exactUpTo:
		out.Hi = math.Nextafter(out.Hi, math.Inf(1))
	}
	return out
}
