package kept

import (
	"cmp"
	"maps"
	"slices"

	"github.com/treeline-net/treeline/node/history/kept/partial"
	"github.com/treeline-net/treeline/node/history/kept/scan"
	"github.com/treeline-net/treeline/precision"
)

// A Gap is a stretch of a question's period that the site does not cover. Any traffic may
// have passed then, so the answer's upper ends hold only for the rest of the period.
type Gap struct {
	Span
	Cause string // for a person; some are the constants below
}

// The usual causes of a gap.
const (
	NotKept     = "no flows were kept: the node was down, had no traffic to see, or has deleted them"
	TurnedOff   = "keeping flows is turned off, for the cluster or by this node's --keep-mb 0"
	NotYet      = "that is later than the newest kept flows"
	NotReported = "the exporters may not have reported all of it"
	ClockSet    = "the site's clock was set back, so it has two stretches with these times"
	ClockWrong  = "the site's clock was wrong"
	Sampled     = "samples do not tell how many flows there were; ask for distinct:flow, which gives a least number"
)

// spans are in order, and apart.
type spans []Span

func unionOf(all []Span) spans {
	all = slices.DeleteFunc(all, Span.empty)
	slices.SortFunc(all, func(a, b Span) int { return cmp.Compare(a.From, b.From) })
	return joinAll(all, func(a *Span, b Span) bool {
		if a.Until < b.From {
			return false
		}
		*a = a.join(b)
		return true
	})
}

func (s spans) without(other spans) (rest spans) {
	for _, span := range s {
		for len(other) > 0 && other[0].Until <= span.From {
			other = other[1:]
		}
		for _, hole := range other {
			if hole.From >= span.Until {
				break
			}
			rest = append(rest, Span{span.From, hole.From})
			span.From = hole.Until
		}
		rest = append(rest, span)
	}
	return slices.DeleteFunc(rest, Span.empty)
}

// countsOf names the counts whose gaps and losses a value shares. Each flow may have a key of its own.
func countsOf(v partial.Value) []string {
	switch v.Kind {
	case partial.Percentile:
		return []string{"rtt"}
	case partial.DistinctKeys:
		return []string{"flows"}
	}
	return v.Counts
}

// lag is the longest that the records of a period may have taken to come.
func (n *notes) lag(period Span) (lag int64) {
	for _, w := range n.Watched {
		if w.Until > period.From {
			lag = max(lag, w.Lag)
		}
	}
	return lag
}

// twice has the seconds that the site has watched more than once. Two captures may share one.
func (n *notes) twice() spans {
	slices.SortFunc(n.Watched, func(a, b watch) int { return cmp.Compare(a.From, b.From) })
	var again []Span
	var until int64
	for _, w := range n.Watched {
		if until > w.From+1 {
			again = append(again, Span{w.From, min(until, w.Until)})
		}
		until = max(until, w.Until)
	}
	return unionOf(again)
}

// gaps takes the notes of the question's period and of its lag after that. No file reaches beyond newest.
func (n *notes) gaps(q *scan.Question, newest int64) (gaps []Gap) {
	period := Span{q.Since, q.Until}
	lag := n.lag(period)
	reach := Span{q.Since, q.Until + lag}

	byCause := map[string][]Span{ClockSet: n.twice()}
	for _, g := range n.Gaps {
		if (g.Count == "" || slices.Contains(countsOf(q.Value), g.Count)) && (q.Owned || !g.Owned) {
			byCause[g.Cause] = append(byCause[g.Cause], g.Span)
		}
	}
	var watched []Span
	for _, w := range n.Watched {
		watched = append(watched, w.Span)
		if w.PacketsWeight > 0 && q.Value.Name == "flows" {
			byCause[Sampled] = append(byCause[Sampled], w.Span)
		}
	}

	var missing spans // so far
	add := func(cause string, stretches []Span) {
		fresh := unionOf(stretches).without(missing)
		for _, span := range fresh {
			if span.meets(period) {
				gaps = append(gaps, Gap{span.within(period), cause})
			}
		}
		missing = unionOf(append(missing, fresh...))
	}
	for _, cause := range slices.Sorted(maps.Keys(byCause)) {
		add(cause, byCause[cause])
	}
	unwatched := spans{reach}.without(unionOf(watched))
	if newest > 0 {
		add(NotYet, unwatched.without(spans{{0, newest}}))
	}
	add(NotKept, unwatched)

	// A record that was due in a gap tells of the time before it.
	var before []Span
	for _, span := range missing {
		before = append(before, Span{span.From - lag, span.From})
	}
	add(NotReported, before)

	slices.SortFunc(gaps, func(a, b Gap) int { return cmp.Compare(a.From, b.From) })
	return gaps
}

// widen makes a result allow for the period's sampling and losses.
func (n *notes) widen(r *partial.Result, q *scan.Question) {
	reach := Span{q.Since, q.Until + n.lag(Span{q.Since, q.Until})}
	sampled := false
	for _, w := range n.Watched {
		if w.meets(reach) {
			weights := map[string]uint64{"bytes": w.BytesWeight, "packets": w.PacketsWeight}
			r.Weight, sampled = max(r.Weight, weights[q.Value.Name]), sampled || w.BytesWeight > 0
		}
	}
	if sampled {
		r.Wide |= partial.BySampling | partial.Estimated
	}

	for i, count := range countsOf(q.Value) {
		var losses []lostIn
		for _, l := range n.Losses {
			if l.Count == count || l.Count == "" {
				losses = append(losses, l)
			}
		}
		for _, span := range n.twice() {
			losses = append(losses, lostIn{Span: span, Spurious: precision.Unbounded})
		}
		if sampled && q.Value.Kind == partial.DistinctKeys {
			losses = append(losses, lostIn{Span: reach, Lost: precision.Unbounded})
		}
		widenByLosses(r, q, i, losses)
	}
}

// widenByLosses widens one count of every tally, since what was lost may have had any key.
func widenByLosses(r *partial.Result, q *scan.Question, count int, losses []lostIn) {
	sums := map[int]*lostIn{} // by step
	add := func(step int, l lostIn) {
		sums[step] = cmp.Or(sums[step], &lostIn{})
		sums[step].add(l)
	}
	for _, l := range losses {
		if !l.meets(Span{q.Since, q.Until}) {
			continue
		}
		add(partial.Whole, l)
		if q.Step > 0 {
			first, last := q.StepsOf(l.From, l.Until)
			for step := first; step <= last; step++ {
				add(step, l)
			}
		}
	}
	all := sums[partial.Whole]
	if all == nil {
		return
	}
	if all.Lost != precision.Unbounded {
		r.Wide |= partial.ByLoss
	}
	if all.Unseen != (precision.Estimate{}) {
		r.Wide |= partial.Estimated
	}
	if count == 0 && q.By != nil {
		r.Floor.Hi = precision.Sum(r.Floor.Hi, all.most())
	}
	r.Each(func(t *partial.Tally, step int) {
		if l := sums[step]; l != nil {
			t.Widen(count, l.Spurious, l.most())
		}
	})
}

func (l *lostIn) most() uint64 { return precision.Sum(l.Lost, l.Unseen.Most()) }
