// Package history keeps past answers in a file of bounded size, copies them to a second
// node, and puts together what several hold. It owns that file, reads the overlay's snapshot
// and the metrics, and calls other nodes through the pool of peers. Keeper tells the protocol.
//
// Nothing is ever averaged. History is coarsened by keeping fewer whole answers,
// each with fewer keys under a higher floor, so every range and coverage in it is
// as true as when it was given.
package history

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
)

// The most keys, and names of missing and of overlapping sites, that a kept answer lists.
const (
	MaxKeys    = 25
	MaxMissing = 20
)

// A Row is a past answer. Rows are shared, so nothing changes one.
type Row = peerv1.Row

func tickOf(r *Row) int64  { return r.GetAnswer().GetTime().GetSeconds() }
func specOf(r *Row) uint64 { return r.GetAnswer().GetSpecHash() }
func everyOf(r *Row) int64 { return int64(r.GetAnswer().GetEveryS()) }

// sitesOf counts those that the answer's host has heard, whether covered or dormant.
func sitesOf(r *Row) uint32 {
	return r.GetAnswer().GetCoverage().GetSites() + r.GetAnswer().GetCoverage().GetDormant()
}

// A Tracker makes rows of the answers that a node computes. The zero Tracker is ready.
type Tracker struct{ last map[aggregate.Topic]*Row }

// Row notes for how long the answer's topic has missed no tick.
func (r *Tracker) Row(answer *aggregate.Answer) *Row {
	row := &Row{Answer: api.EncodeAnswer(answer, MaxKeys), UnbrokenSince: int64(answer.Tick)}
	coverage := row.Answer.Coverage
	coverage.Missing = coverage.Missing[:min(len(coverage.Missing), MaxMissing)]
	row.Answer.Overlapping = row.Answer.Overlapping[:min(len(answer.Overlapping), MaxMissing)]
	if last := r.last[answer.Topic]; specOf(last) == answer.Spec && tickOf(last)+everyOf(last) == tickOf(row) {
		row.UnbrokenSince = last.GetUnbrokenSince()
	}
	if r.last == nil {
		r.last = map[aggregate.Topic]*Row{}
	}
	r.last[answer.Topic] = row
	return row
}

// Forget drops the topics that have had no answer since a tick.
func (r *Tracker) Forget(before int64) {
	for topic, last := range r.last {
		if tickOf(last) < before {
			delete(r.last, topic)
		}
	}
}

// Trim returns the row with at most so many keys, and its floor raised over the
// rest. With 0 it keeps all.
func Trim(r *Row, keys int) *Row {
	if keys <= 0 || len(r.GetAnswer().GetTop()) <= keys {
		return r
	}
	r = proto.CloneOf(r)
	a := r.GetAnswer()
	a.Top, a.Floor = a.Top[:keys], new(max(a.GetFloor(), a.Top[keys].GetHi()))
	a.Distributions = a.Distributions[:min(keys, len(a.Distributions))]
	return r
}

// Withhold returns the row without the hidden keys, and its floor raised over them.
func Withhold(r *Row, hidden func(key string) bool) *Row {
	isHidden := func(k *treelinev1.Key) bool { return hidden(k.GetKey()) }
	if !slices.ContainsFunc(r.GetAnswer().GetTop(), isHidden) {
		return r
	}
	r = proto.CloneOf(r)
	a := r.GetAnswer()
	for _, k := range a.GetTop() {
		if isHidden(k) {
			a.Floor = new(max(a.GetFloor(), k.GetHi()))
		}
	}
	a.Top = slices.DeleteFunc(a.Top, isHidden)
	ofHiddenKey := func(d *treelinev1.Distribution) bool { return hidden(d.GetKey()) }
	a.Distributions = slices.DeleteFunc(a.Distributions, ofHiddenKey)
	return r
}
