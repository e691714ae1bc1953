package history

import (
	"cmp"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/precision"
)

// momentsOf gives the selected rows of a period as clients get them. It marks the gaps, and
// those that are not of the present spec.
func momentsOf(rows []*Row, since, until int64, spec uint64) (moments []*treelinev1.Moment) {
	before, within, _ := split(rows, since, until)
	gaps := gapsBefore(rows, since, until)
	for i, r := range within {
		m := &treelinev1.Moment{Answer: r.GetAnswer(), OtherSpec: specOf(r) != spec, AfterGap: gaps[i], Filled: r.GetFilled()}
		if i == 0 && len(before) > 0 {
			m.Summary = summarize(append(slices.Clone(before), r), until, 0)
		} else if r.GetSummary() != nil {
			m.Summary = summaryOf(r).describe(r.GetAnswer())
		}
		moments = append(moments, m)
	}
	return moments
}

// summarize sums up the selected rows of a period that have the last one's spec. With
// a limit, it lists at most so many keys. It is nil if there are no rows.
func summarize(rows []*Row, until int64, limit int) *treelinev1.Summary {
	_, rows, _ = split(rows, 0, until)
	if len(rows) == 0 {
		return nil
	}
	last := rows[len(rows)-1]
	var all summary
	for _, r := range rows {
		if specOf(r) == specOf(last) {
			all.add(summaryOf(r))
		}
	}
	most := MaxKeys
	if listsStates(last.GetAnswer()) {
		most = MaxStates
	}
	all.trim(cmp.Or(limit, most))
	// Any answer has the units, but one without keys lacks those of their distributions.
	model := slices.MaxFunc(rows, func(a, b *Row) int { return cmp.Compare(detail(a, last), detail(b, last)) })
	return all.describe(model.GetAnswer())
}

// detail is how many values an answer describes, of those of another's spec.
func detail(r, like *Row) int {
	if specOf(r) != specOf(like) {
		return -1
	}
	return len(api.Columns(r.GetAnswer()))
}

// describe takes the units and the window from an answer of the summary's spec.
func (s summary) describe(a *treelinev1.Answer) *treelinev1.Summary {
	all := func(extremes []extreme) (list []*treelinev1.Extreme) {
		for _, e := range extremes {
			list = append(list, e.describe(a))
		}
		return list
	}
	every := max(int64(a.GetEveryS()), 1)
	from, to := s.runs.span()
	described := &treelinev1.Summary{
		First: timeOf(from), Last: timeOf(to - every), Ticks: uint32(s.runs.seconds() / every),
		Lowest: all(s.lowest), Highest: all(s.highest), Keys: all(s.keys),
	}
	if a.GetKeyed() && len(s.highest) > 0 && s.floor != precision.Unbounded {
		described.Floor = &s.floor
	}
	worst := slices.MaxFunc(s.runs, func(a, b run) int { return cmp.Compare(a.missing, b.missing) })
	if worst.missing > 0 {
		described.LeastCovered = &treelinev1.Extreme{
			Time: timeOf(worst.from), Sites: worst.heard, Expected: worst.heard + worst.missing,
		}
	}
	return described
}

func (e extreme) describe(a *treelinev1.Answer) *treelinev1.Extreme {
	described := &treelinev1.Extreme{
		Name: e.name, Time: timeOf(e.tick), Range: &treelinev1.Range{Lo: e.lo, Hi: e.hi},
		Sites: e.reach.sites, Expected: e.reach.expected, Warming: e.reach.warming,
	}
	if e.key != "" {
		described.Key = &e.key
	}
	described.Unit = string(api.Unit(a, e.name))
	if pace := api.ExtremePace(a, described); pace.HasRate() {
		lo, hi := pace.Rate(e.lo, e.hi)
		described.Rate = &treelinev1.Range{Lo: lo, Hi: hi}
	}
	return described
}

func timeOf(tick int64) *timestamppb.Timestamp { return timestamppb.New(time.Unix(tick, 0)) }

// fit leaves out the points that a change of spec has added to a step, the earliest first, until
// there are no more than were asked for.
func fit(moments []*treelinev1.Moment, most int, step int64) []*treelinev1.Moment {
	stepOf := func(m *treelinev1.Moment) int64 { return m.GetAnswer().GetTime().GetSeconds() / step }
	for i := 0; len(moments) > most && i+2 < len(moments); {
		if stepOf(moments[i]) == stepOf(moments[i+1]) {
			moments = slices.Delete(moments, i, i+1)
		} else {
			i++
		}
	}
	return moments
}
