package history

import (
	"cmp"
	"slices"

	"github.com/treeline-net/treeline/api/peerv1"
)

// A run is a stretch of seconds in which every tick had an answer, and all of one coverage.
// A tick takes up the seconds until the next.
type run struct {
	from, to       int64 // to is the first second after it
	heard, missing uint32
}

// runs say which ticks something stands for. They are in order, and do not overlap.
type runs []run

func runOf(r *Row) run {
	coverage := r.GetAnswer().GetCoverage()
	missing := coverage.GetExpected() - min(coverage.GetSites(), coverage.GetExpected())
	return run{tickOf(r), tickOf(r) + max(everyOf(r), 1), sitesOf(r), missing}
}

// runsOf gives the ticks that some rows stand for.
func runsOf(rows ...*Row) (all runs) {
	for _, r := range rows {
		if r.GetSummary() == nil {
			all.add(runOf(r))
		} else {
			all.add(decodeRuns(r.GetSummary().GetRuns(), tickOf(r))...)
		}
	}
	return all
}

func (r run) during(from, to int64) run {
	r.from, r.to = max(r.from, from), min(r.to, to)
	return r
}

func (r run) isEmpty() bool { return r.from >= r.to }

// fuller is the one that has heard more sites, or as many and misses fewer.
func fuller(a, b run) run {
	if cmp.Or(cmp.Compare(b.heard, a.heard), cmp.Compare(a.missing, b.missing)) > 0 {
		return b
	}
	return a
}

// touching gives the places of the runs that overlap a stretch, or border on it.
func (rs runs) touching(from, to int64) (first, end int) {
	first, _ = slices.BinarySearchFunc(rs, from, func(r run, second int64) int { return cmp.Compare(r.to, second) })
	end = first
	for end < len(rs) && rs[end].from <= to {
		end++
	}
	return first, end
}

// push appends a run that begins no earlier than the last one ends.
func (rs *runs) push(r run) {
	if r.isEmpty() {
		return
	}
	if n := len(*rs); n > 0 {
		last := &(*rs)[n-1]
		if last.to == r.from && last.heard == r.heard && last.missing == r.missing {
			last.to = r.to
			return
		}
	}
	*rs = append(*rs, r)
}

// add unites more runs with these. Where both have a second, the fuller stands.
func (rs *runs) add(more ...run) {
	for _, r := range more {
		if n := len(*rs); n == 0 || (*rs)[n-1].to <= r.from {
			rs.push(r)
			continue
		}
		first, end := rs.touching(r.from, r.to)
		var united runs
		rest := r
		for _, held := range (*rs)[first:end] {
			united.push(held.during(held.from, r.from))
			united.push(rest.during(rest.from, held.from))
			both := held.during(r.from, r.to)
			united.push(fuller(both, r.during(both.from, both.to)))
			united.push(held.during(r.to, held.to))
			rest = r.during(held.to, r.to)
		}
		united.push(rest)
		*rs = slices.Replace(*rs, first, end, united...)
	}
}

// beyond gives the parts that others lack, or in which they have heard fewer sites.
func (rs runs) beyond(others runs) (parts runs) {
	for _, r := range rs {
		first, end := others.touching(r.from, r.to)
		for _, other := range others[first:end] {
			if other.heard >= r.heard {
				parts.push(r.during(r.from, other.from))
				r = r.during(other.to, r.to)
			}
		}
		parts.push(r)
	}
	return parts
}

// during gives the parts from one second up to another.
func (rs runs) during(from, to int64) (parts runs) {
	first, end := rs.touching(from, to)
	for _, r := range rs[first:end] {
		parts.push(r.during(from, to))
	}
	return parts
}

// through gives the last second up to which the runs go on unbroken after a known one.
func (rs runs) through(known int64) int64 {
	first, _ := rs.touching(known+1, known+1)
	for _, r := range rs[first:] {
		if r.from > known+1 {
			break
		}
		known = r.to - 1
	}
	return known
}

// span gives the first second, and the first after the last. There must be a run.
func (rs runs) span() (from, to int64) { return rs[0].from, rs[len(rs)-1].to }

func (rs runs) seconds() (total int64) {
	for _, r := range rs {
		total += r.to - r.from
	}
	return total
}

func (rs runs) encode(origin int64) (encoded []*peerv1.Run) {
	for _, r := range rs {
		encoded = append(encoded, &peerv1.Run{
			Start: r.from - origin, Seconds: uint32(r.to - r.from), Heard: r.heard, Missing: r.missing,
		})
	}
	return encoded
}

func decodeRuns(encoded []*peerv1.Run, origin int64) (rs runs) {
	for _, r := range encoded {
		from := origin + r.GetStart()
		rs.add(run{from, from + int64(r.GetSeconds()), r.GetHeard(), r.GetMissing()})
	}
	return rs
}

// lacking gives the runs that miss sites, and the gaps between runs.
func (rs runs) lacking() (lacking runs) {
	for i, r := range rs {
		if i > 0 {
			lacking.push(run{from: rs[i-1].to, to: r.from})
		}
		if r.missing > 0 {
			lacking.push(r)
		}
	}
	return lacking
}

// joined makes one run of those that border on each other, with the most sites that any has heard.
func (rs runs) joined() (joined runs) {
	for _, r := range rs {
		if n := len(joined); n > 0 && joined[n-1].to == r.from {
			joined[n-1].to, joined[n-1].heard = r.to, max(joined[n-1].heard, r.heard)
		} else {
			joined = append(joined, r)
		}
	}
	return joined
}

// plus gives the sites that either has heard at each second.
func (rs runs) plus(others runs) runs {
	sum := slices.Clone(rs)
	sum.add(others...)
	for _, other := range others {
		for _, both := range rs.during(other.from, other.to) {
			both.heard += other.heard
			sum.add(both)
		}
	}
	return sum
}
