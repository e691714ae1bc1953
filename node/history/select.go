package history

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/api/peerv1"
)

// Settling is how many seconds an answer may take to reach both of its keepers.
const Settling = 15

// computing is how many seconds a host may take over an answer.
const computing = 5

// inOrder puts the earliest first. Of one tick's rows, as hosts on two sides of
// a partition give, the fullest is first.
func inOrder(a, b *Row) int {
	if order := cmp.Compare(tickOf(a), tickOf(b)); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(sitesOf(b), sitesOf(a)),
		cmp.Compare(count(a.GetFilled()), count(b.GetFilled())),
		cmp.Compare(len(b.GetAnswer().GetTop()), len(a.GetAnswer().GetTop())),
		cmp.Compare(a.GetUnbrokenSince(), b.GetUnbrokenSince()),
	)
}

func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// selectRows makes, of any keepers' rows of one topic, those that a request wants: the two around a
// time, or of a period one for each step and spec, and the last. The next after the period is
// picked too, since it tells whether that ends in a gap. So is any before it that reaches into it.
func selectRows(rows []*Row, request *peerv1.RecallRequest) (selected []*Row) {
	since, end := request.GetSince(), endOf(request)
	rows = slices.Clone(rows)
	slices.SortStableFunc(rows, inOrder)
	narrow(rows, request)
	before, within, after := split(rows, since, end)
	before = slices.DeleteFunc(before, func(r *Row) bool { return lastTickOf(r) < since })
	if request.Around == nil {
		selected = slices.Concat(merge(before, since+1), merge(within, max(request.GetStep(), 1)))
	}
	if len(within) > 0 {
		last := first(within, tickOf(within[len(within)-1]))
		if len(selected) == 0 || tickOf(selected[len(selected)-1]) < tickOf(last) {
			selected = append(selected, last)
		}
	}
	if len(after) > 0 {
		selected = append(selected, first(after, tickOf(after[0])))
	}
	for i, r := range selected {
		selected[i] = trimKeys(r, int(request.GetLimit()))
	}
	return selected
}

// first gives the answer that stands for a tick, among ordered rows that have it.
func first(rows []*Row, tick int64) *Row {
	_, same, _ := split(rows, tick, tick)
	best := bare(same[0])
	for _, r := range same {
		best.UnbrokenSince = min(best.GetUnbrokenSince(), r.GetUnbrokenSince())
	}
	return best
}

// narrow takes the summary from each row that reaches out of its step or the period,
// unless it has ticks that finer rows lack.
func narrow(rows []*Row, request *peerv1.RecallRequest) {
	since, until, step := request.GetSince(), request.GetUntil(), max(request.GetStep(), 1)
	var wide []int
	var covered runs
	for i, r := range rows {
		tick, last := tickOf(r), lastTickOf(r)
		switch {
		case request.Around != nil:
			rows[i] = bare(r)
		case tick == last, tick >= since && last <= until && tick/step == last/step:
			covered.add(runsOf(r)...)
		default:
			covered.add(runOf(r))
			wide = append(wide, i)
		}
	}
	width := func(i int) int64 { return lastTickOf(rows[i]) - tickOf(rows[i]) }
	slices.SortStableFunc(wide, func(a, b int) int { return cmp.Compare(width(a), width(b)) })
	for _, i := range wide {
		every := max(everyOf(rows[i]), 1)
		firstTick := since + (every-since%every)%every
		own := runsOf(rows[i]).during(firstTick, until+1)
		if len(own.beyond(covered)) == 0 {
			rows[i] = bare(rows[i])
		}
		covered.add(own...)
	}
}

// merge makes one row of the ordered rows of each step and spec.
func merge(rows []*Row, seconds int64) (merged []*Row) {
	for len(rows) > 0 {
		_, together, later := split(rows, 0, tickOf(rows[0])/seconds*seconds+seconds-1)
		rows = later
		if len(together) == 1 {
			merged = append(merged, together[0])
			continue
		}
		var steps []*step
		for _, r := range together {
			i := slices.IndexFunc(steps, func(s *step) bool { return specOf(s.first) == specOf(r) })
			if i >= 0 {
				steps[i].add(r, summaryOf(r))
			} else if len(steps) == 0 || tickOf(steps[len(steps)-1].first) < tickOf(r) {
				steps = append(steps, stepOf(r))
			}
		}
		for _, s := range steps {
			merged = append(merged, s.row(MaxKeys))
		}
	}
	return merged
}

// endOf is the last time that a request asks about.
func endOf(request *peerv1.RecallRequest) int64 {
	if request.Around != nil {
		return request.GetAround()
	}
	return request.GetUntil()
}

// split cuts ordered rows at the two ends of a period.
func split(rows []*Row, since, until int64) (before, within, after []*Row) {
	from := func(tick int64) int {
		i, _ := slices.BinarySearchFunc(rows, tick, func(r *Row, tick int64) int { return cmp.Compare(tickOf(r), tick) })
		return i
	}
	start, end := from(since), from(until+1)
	return rows[:start:start], rows[start:end:end], rows[end:]
}
