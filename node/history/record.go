// Package history keeps past answers in a file of bounded size, and puts together
// what several keepers hold.
//
// Nothing is ever averaged. History is coarsened by keeping fewer whole answers,
// each with fewer keys under a higher floor, so every range and coverage in it is
// as true as when it was given.
package history

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// The most keys, and names of missing sites, that a kept answer lists.
const (
	MaxKeys    = 25
	MaxMissing = 20
)

// A Record is a past answer. Records are shared, so nothing changes one.
type Record = peerv1.Record

func tickOf(r *Record) int64  { return r.GetAnswer().GetTime().GetSeconds() }
func everyOf(r *Record) int64 { return int64(r.GetAnswer().GetEveryS()) }

// A Recorder makes records of the answers that a node computes. The zero Recorder is ready.
type Recorder struct{ last map[aggregate.Topic]*Record }

// Record notes for how long the answer's topic has missed no tick.
func (r *Recorder) Record(answer *aggregate.Answer, spec uint64) *Record {
	record := &Record{Answer: api.EncodeAnswer(answer, MaxKeys), UnbrokenSince: int64(answer.Tick), Spec: spec}
	coverage := record.Answer.Coverage
	coverage.Missing = coverage.Missing[:min(len(coverage.Missing), MaxMissing)]
	if last := r.last[answer.Topic]; last.GetSpec() == spec && tickOf(last)+everyOf(last) == tickOf(record) {
		record.UnbrokenSince = last.GetUnbrokenSince()
	}
	if r.last == nil {
		r.last = map[aggregate.Topic]*Record{}
	}
	r.last[answer.Topic] = record
	return record
}

// Forget drops the topics that have had no answer since a tick.
func (r *Recorder) Forget(before int64) {
	for topic, last := range r.last {
		if tickOf(last) < before {
			delete(r.last, topic)
		}
	}
}

// Trim returns the record with at most so many keys, and its floor raised over the
// rest. With 0 it keeps all.
func Trim(r *Record, keys int) *Record {
	if keys <= 0 || len(r.GetAnswer().GetTop()) <= keys {
		return r
	}
	r = proto.CloneOf(r)
	a := r.GetAnswer()
	a.Top, a.Floor = a.Top[:keys], new(max(a.GetFloor(), a.Top[keys].GetHi()))
	a.Distributions = a.Distributions[:min(keys, len(a.Distributions))]
	return r
}

// inOrder puts the earliest first. Of one tick's records, as hosts on two sides of
// a partition give, the fullest is first.
func inOrder(a, b *Record) int {
	return cmp.Or(
		cmp.Compare(tickOf(a), tickOf(b)),
		cmp.Compare(b.GetAnswer().GetCoverage().GetSites(), a.GetAnswer().GetCoverage().GetSites()),
		cmp.Compare(a.GetUnbrokenSince(), b.GetUnbrokenSince()),
		cmp.Compare(len(b.GetAnswer().GetTop()), len(a.GetAnswer().GetTop())),
	)
}

// Select picks, from any keepers' records of one topic, those that a request wants:
// the first of each step and the last of all, or the two around a time.
func Select(records []*Record, request *peerv1.RecallRequest) (selected []*Record) {
	records = slices.DeleteFunc(slices.Clone(records), func(r *Record) bool {
		return tickOf(r) < request.GetSince() || tickOf(r) > request.GetUntil()
	})
	slices.SortStableFunc(records, inOrder)
	records = slices.CompactFunc(records, func(a, b *Record) bool { return tickOf(a) == tickOf(b) })
	step, at := max(request.GetStep(), 1), request.GetAround()
	for i, r := range records {
		first, last := i == 0, i == len(records)-1
		wanted := first || last || tickOf(records[i-1])/step != tickOf(r)/step
		if request.Around != nil {
			wanted = (first || tickOf(records[i-1]) <= at) && (last || tickOf(records[i+1]) > at)
		}
		if wanted {
			selected = append(selected, Trim(r, int(request.GetLimit())))
		}
	}
	return selected
}

// Moments marks the gaps in the selected records of a period, and those that are not
// of the present spec.
func Moments(records []*Record, since int64, spec uint64) (moments []*treelinev1.Moment) {
	known := since - 1
	for i, r := range records {
		moments = append(moments, &treelinev1.Moment{
			Answer: r.GetAnswer(), OtherSpec: r.GetSpec() != spec,
			AfterGap: r.GetUnbrokenSince()-everyOf(r) > known || i > 0 && r.GetSpec() != records[i-1].GetSpec(),
		})
		known = tickOf(r)
	}
	return moments
}

// At returns the last of the selected records at or before a time, or nil if the
// time may lie in a gap.
func At(records []*Record, at int64) *Record {
	next := slices.IndexFunc(records, func(r *Record) bool { return tickOf(r) > at })
	if next < 0 {
		next = len(records)
	}
	if next == 0 {
		return nil
	}
	r := records[next-1]
	if at < tickOf(r)+everyOf(r) || next < len(records) && records[next].GetUnbrokenSince() <= tickOf(r) {
		return r
	}
	return nil
}

// Settling is how many seconds an answer may take to reach both of its keepers.
const Settling = 15

// Complete reports whether the selected records leave no gap for another keeper to fill.
func Complete(records []*Record, request *peerv1.RecallRequest) bool {
	if request.Around != nil {
		return At(records, request.GetAround()) != nil
	}
	if len(records) == 0 || slices.ContainsFunc(Moments(records, request.GetSince(), 0), (*treelinev1.Moment).GetAfterGap) {
		return false
	}
	last := records[len(records)-1]
	return request.GetUntil()-tickOf(last) < everyOf(last)+Settling
}
