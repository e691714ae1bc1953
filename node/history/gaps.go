package history

import (
	"slices"

	"github.com/treeline-net/treeline/api/peerv1"
)

// follows reports whether every tick after known, up to a row, had an answer.
func follows(r *Row, known int64) bool { return r.GetUnbrokenSince()-everyOf(r) <= known }

// gapsBefore tells, for each selected row within a period, whether a tick since the one before
// may have had no answer, or one of another spec.
func gapsBefore(rows []*Row, since, until int64) (gaps []bool) {
	_, within, _ := split(rows, since, until)
	answered, known := runsOf(rows...), since-1
	for i, r := range within {
		changed := i > 0 && specOf(r) != specOf(within[i-1])
		gaps = append(gaps, changed || !follows(r, answered.during(known, tickOf(r)).through(known)))
		known = tickOf(r)
	}
	return gaps
}

// endsInGap reports whether a tick after the last selected row of a period may
// have had no answer. Those of the last few seconds may yet get one, unless a later has.
func endsInGap(rows []*Row, since, until, now int64) bool {
	before, within, after := split(rows, since, until)
	held, known := slices.Concat(before, within), since-1
	if len(within) > 0 {
		known = tickOf(within[len(within)-1])
	}
	known = runsOf(held...).through(known)
	if len(after) == 0 {
		until = min(until, now-computing)
	} else if follows(after[0], known) {
		return false
	}
	return len(held) == 0 || known < until
}

// rowAt returns the last of the selected rows at or before a time, or nil if the
// time may lie in a gap.
func rowAt(rows []*Row, at, now int64) *Row {
	_, within, after := split(rows, 0, at)
	if len(within) == 0 {
		return nil
	}
	last := bare(within[len(within)-1])
	if endsInGap(append([]*Row{last}, after...), 0, at, now) {
		return nil
	}
	return last
}

// gapless reports whether the selected rows leave no gap for another keeper to fill.
func gapless(rows []*Row, request *peerv1.RecallRequest, now int64) bool {
	if request.Around != nil {
		return rowAt(rows, request.GetAround(), now) != nil
	}
	since, until := request.GetSince(), request.GetUntil()
	return !slices.Contains(gapsBefore(rows, since, until), true) && !endsInGap(rows, since, until, now)
}

// isNarrow reports whether a row has a tick that covers no more than half of its zone. Its host
// may have been cut off, while another had the fuller answer.
func isNarrow(r *Row) bool {
	return slices.ContainsFunc(runsOf(r), func(r run) bool { return r.heard <= r.missing })
}
