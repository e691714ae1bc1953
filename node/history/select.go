package history

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// Settling is how many seconds an answer may take to reach both of its keepers.
const Settling = 15

// computing is how many seconds a host may take over an answer.
const computing = 5

// inOrder puts the earliest first. Of one tick's rows, as hosts on two sides of
// a partition give, the fullest is first.
func inOrder(a, b *Row) int {
	return cmp.Or(
		cmp.Compare(tickOf(a), tickOf(b)),
		cmp.Compare(sitesOf(b), sitesOf(a)),
		cmp.Compare(a.GetUnbrokenSince(), b.GetUnbrokenSince()),
		cmp.Compare(len(b.GetAnswer().GetTop()), len(a.GetAnswer().GetTop())),
	)
}

// Select picks, from any keepers' rows of one topic, those that a request wants:
// the two around a time, or of a period the first of each step and the last. The
// next after the period is picked too, since it tells whether that ends in a gap.
func Select(rows []*Row, request *peerv1.RecallRequest) (selected []*Row) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *Row) bool { return tickOf(r) < request.GetSince() })
	slices.SortStableFunc(rows, inOrder)
	rows = slices.CompactFunc(rows, func(a, b *Row) bool { return tickOf(a) == tickOf(b) })
	step, end := max(request.GetStep(), 1), endOf(request)
	within, after := split(rows, end)
	for i, r := range within {
		if i == len(within)-1 || request.Around == nil && (i == 0 || tickOf(within[i-1])/step != tickOf(r)/step) {
			selected = append(selected, Trim(r, int(request.GetLimit())))
		}
	}
	if after != nil {
		selected = append(selected, Trim(after, int(request.GetLimit())))
	}
	return selected
}

// endOf is the last time that a request asks about.
func endOf(request *peerv1.RecallRequest) int64 {
	if request.Around != nil {
		return request.GetAround()
	}
	return request.GetUntil()
}

// split gives the ordered rows up to a time, and the next one or nil.
func split(rows []*Row, end int64) (within []*Row, after *Row) {
	if next := slices.IndexFunc(rows, func(r *Row) bool { return tickOf(r) > end }); next >= 0 {
		return rows[:next], rows[next]
	}
	return rows, nil
}

// follows reports whether every tick after known, up to a row, had an answer.
func follows(r *Row, known int64) bool {
	return r != nil && r.GetUnbrokenSince()-everyOf(r) <= known
}

// Moments marks the gaps in the selected rows of a period, and those that are not
// of the present spec.
func Moments(rows []*Row, since, until int64, spec uint64) (moments []*treelinev1.Moment) {
	rows, _ = split(rows, until)
	known := since - 1
	for i, r := range rows {
		moments = append(moments, &treelinev1.Moment{
			Answer: r.GetAnswer(), OtherSpec: specOf(r) != spec,
			AfterGap: !follows(r, known) || i > 0 && specOf(r) != specOf(rows[i-1]),
		})
		known = tickOf(r)
	}
	return moments
}

// EndsInGap reports whether a tick after the last selected row of a period may
// have had no answer. Those of the last few seconds may yet get one, unless a later has.
func EndsInGap(rows []*Row, since, until, now int64) bool {
	within, after := split(rows, until)
	if len(within) == 0 {
		return !follows(after, since-1)
	}
	last := within[len(within)-1]
	if after == nil {
		until = min(until, now-computing)
	}
	return !follows(after, tickOf(last)) && tickOf(last)+everyOf(last) <= until
}

// At returns the last of the selected rows at or before a time, or nil if the
// time may lie in a gap.
func At(rows []*Row, at, now int64) *Row {
	within, _ := split(rows, at)
	if len(within) == 0 || EndsInGap(rows, 0, at, now) {
		return nil
	}
	return within[len(within)-1]
}

// Gapless reports whether the selected rows leave no gap for another keeper to fill.
func Gapless(rows []*Row, request *peerv1.RecallRequest, now int64) bool {
	if request.Around != nil {
		return At(rows, request.GetAround(), now) != nil
	}
	since, until := request.GetSince(), request.GetUntil()
	gapWithin := slices.ContainsFunc(Moments(rows, since, until, 0), (*treelinev1.Moment).GetAfterGap)
	return !gapWithin && !EndsInGap(rows, since, until, now)
}

// Narrow reports whether a row covers no more than half of its zone. Its host
// may have been cut off, while another had the fuller answer.
func Narrow(r *Row) bool {
	coverage := r.GetAnswer().GetCoverage()
	return 2*sitesOf(r) <= coverage.GetExpected()+coverage.GetDormant()
}
