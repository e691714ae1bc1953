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

// inOrder puts the earliest first. Of one tick's records, as hosts on two sides of
// a partition give, the fullest is first.
func inOrder(a, b *Record) int {
	return cmp.Or(
		cmp.Compare(tickOf(a), tickOf(b)),
		cmp.Compare(sitesOf(b), sitesOf(a)),
		cmp.Compare(a.GetUnbrokenSince(), b.GetUnbrokenSince()),
		cmp.Compare(len(b.GetAnswer().GetTop()), len(a.GetAnswer().GetTop())),
	)
}

// Select picks, from any keepers' records of one topic, those that a request wants:
// the two around a time, or of a period the first of each step and the last. The
// next after the period is picked too, since it tells whether that ends in a gap.
func Select(records []*Record, request *peerv1.RecallRequest) (selected []*Record) {
	records = slices.DeleteFunc(slices.Clone(records), func(r *Record) bool { return tickOf(r) < request.GetSince() })
	slices.SortStableFunc(records, inOrder)
	records = slices.CompactFunc(records, func(a, b *Record) bool { return tickOf(a) == tickOf(b) })
	step, end := max(request.GetStep(), 1), endOf(request)
	within, after := split(records, end)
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

// split gives the ordered records up to a time, and the next one or nil.
func split(records []*Record, end int64) (within []*Record, after *Record) {
	if next := slices.IndexFunc(records, func(r *Record) bool { return tickOf(r) > end }); next >= 0 {
		return records[:next], records[next]
	}
	return records, nil
}

// follows reports whether every tick after known, up to a record, had an answer.
func follows(r *Record, known int64) bool {
	return r != nil && r.GetUnbrokenSince()-everyOf(r) <= known
}

// Moments marks the gaps in the selected records of a period, and those that are not
// of the present spec.
func Moments(records []*Record, since, until int64, spec uint64) (moments []*treelinev1.Moment) {
	records, _ = split(records, until)
	known := since - 1
	for i, r := range records {
		moments = append(moments, &treelinev1.Moment{
			Answer: r.GetAnswer(), OtherSpec: specOf(r) != spec,
			AfterGap: !follows(r, known) || i > 0 && specOf(r) != specOf(records[i-1]),
		})
		known = tickOf(r)
	}
	return moments
}

// EndsInGap reports whether a tick after the last selected record of a period may
// have had no answer. Those of the last few seconds may yet get one, unless a later has.
func EndsInGap(records []*Record, since, until, now int64) bool {
	within, after := split(records, until)
	if len(within) == 0 {
		return !follows(after, since-1)
	}
	last := within[len(within)-1]
	if after == nil {
		until = min(until, now-computing)
	}
	return !follows(after, tickOf(last)) && tickOf(last)+everyOf(last) <= until
}

// At returns the last of the selected records at or before a time, or nil if the
// time may lie in a gap.
func At(records []*Record, at, now int64) *Record {
	within, _ := split(records, at)
	if len(within) == 0 || EndsInGap(records, 0, at, now) {
		return nil
	}
	return within[len(within)-1]
}

// Gapless reports whether the selected records leave no gap for another keeper to fill.
func Gapless(records []*Record, request *peerv1.RecallRequest, now int64) bool {
	if request.Around != nil {
		return At(records, request.GetAround(), now) != nil
	}
	since, until := request.GetSince(), request.GetUntil()
	gapWithin := slices.ContainsFunc(Moments(records, since, until, 0), (*treelinev1.Moment).GetAfterGap)
	return !gapWithin && !EndsInGap(records, since, until, now)
}

// Narrow reports whether a record covers no more than half of its zone. Its host
// may have been cut off, while another had the fuller answer.
func Narrow(r *Record) bool {
	coverage := r.GetAnswer().GetCoverage()
	return 2*sitesOf(r) <= coverage.GetExpected()+coverage.GetDormant()
}
