// Package history keeps past answers and records in a file of bounded size, copies them to a second
// node, and puts together what several hold. It owns that file, reads the overlay's snapshot, the
// metrics and the rules, and calls other nodes through the pool of peers. Keeper tells the protocol.
//
// Nothing is ever averaged. History is coarsened by keeping one whole answer for a step, with a
// summary of the step's extremes, each of which names its tick and its coverage. Both list fewer keys
// under a higher floor. So every range and coverage in it is as true as when it was given.
package history

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/dht"
)

// The most keys, and names of missing and of overlapping sites, that a kept answer lists.
const (
	MaxKeys    = 25
	MaxMissing = 20
)

// A Row is a past answer, and may have a summary of the ticks from there on. Rows are shared, so nothing changes one.
type Row = peerv1.Row

func tickOf(r *Row) int64  { return r.GetAnswer().GetTime().GetSeconds() }
func specOf(r *Row) uint64 { return r.GetAnswer().GetSpecHash() }
func everyOf(r *Row) int64 { return int64(r.GetAnswer().GetEveryS()) }

func topicOf(r *Row) aggregate.Topic {
	return aggregate.Topic{Metric: r.GetAnswer().GetMetric(), Zone: dht.Vertex(r.GetAnswer().GetZone())}
}

// lastTickOf is the last that a row stands for.
func lastTickOf(r *Row) int64 {
	all := r.GetSummary().GetRuns()
	if len(all) == 0 {
		return tickOf(r)
	}
	last := all[len(all)-1]
	return tickOf(r) + last.GetStart() + int64(last.GetSeconds()) - everyOf(r)
}

// sitesOf counts those that the answer's host has heard, whether covered, dormant or unjudged.
func sitesOf(r *Row) uint32 {
	c := coverageOf(r.GetAnswer().GetCoverage())
	return c.sites + c.dormant
}

// unbrokenSince gives a new row like another, which is unbroken since a tick.
func unbrokenSince(r *Row, tick int64) *Row {
	return &Row{
		Answer: r.GetAnswer(), Summary: r.GetSummary(), Filled: r.GetFilled(), Mended: r.GetMended(), UnbrokenSince: tick,
	}
}

// bare gives a new row like another, without its summary.
func bare(r *Row) *Row {
	r = unbrokenSince(r, r.GetUnbrokenSince())
	r.Summary = nil
	return r
}

// A Tracker makes rows of the answers that a node computes. The zero Tracker is ready.
type Tracker struct{ last map[aggregate.Topic]*Row }

// Row notes for how long the answer's topic has missed no tick.
func (r *Tracker) Row(answer *aggregate.Answer) *Row {
	row := &Row{Answer: api.EncodeAnswer(answer, MaxKeys), UnbrokenSince: int64(answer.Tick)}
	coverage := row.Answer.Coverage
	coverage.Missing = coverage.Missing[:min(len(coverage.Missing), MaxMissing)]
	coverage.UnjudgedSites = coverage.UnjudgedSites[:min(len(coverage.UnjudgedSites), MaxMissing)]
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

// trimKeys returns the row with at most so many keys, and its floors raised over the
// rest. With 0 it keeps all.
func trimKeys(r *Row, keys int) *Row {
	if keys <= 0 || max(len(r.GetAnswer().GetTop()), len(r.GetSummary().GetKeys())) <= keys {
		return r
	}
	return revise(r, func(s *summary) { s.trim(keys) }, func(a *treelinev1.Answer) {
		if len(a.Top) > keys {
			a.Top, a.Floor = a.Top[:keys], new(max(a.GetFloor(), a.Top[keys].GetHi()))
		}
		a.Distributions = a.Distributions[:min(keys, len(a.Distributions))]
	})
}

// withholdKeys returns the row without the hidden keys, and its floors raised over them.
func withholdKeys(r *Row, hidden func(key string) bool) *Row {
	isHidden := func(k *treelinev1.Key) bool { return hidden(k.GetKey()) }
	spellsHidden := func(e *peerv1.Extreme) bool { return e.GetKey() != "" && hidden(e.GetKey()) }
	ofHiddenKey := func(d *treelinev1.Distribution) bool { return hidden(d.GetKey()) }
	if !slices.ContainsFunc(r.GetAnswer().GetTop(), isHidden) &&
		!slices.ContainsFunc(r.GetSummary().GetKeys(), spellsHidden) &&
		!slices.ContainsFunc(r.GetAnswer().GetDistributions(), ofHiddenKey) {
		return r
	}
	dropHidden := func(s *summary) { s.drop(func(e extreme) bool { return hidden(e.key) }) }
	return revise(r, dropHidden, func(a *treelinev1.Answer) {
		for _, k := range a.GetTop() {
			if isHidden(k) {
				a.Floor = new(max(a.GetFloor(), k.GetHi()))
			}
		}
		a.Top = slices.DeleteFunc(a.Top, isHidden)
		a.Distributions = slices.DeleteFunc(a.Distributions, ofHiddenKey)
	})
}

// revise gives a row with a change to its summary, if it has one, and to its answer.
func revise(r *Row, summarized func(*summary), answered func(*treelinev1.Answer)) *Row {
	revised := bare(r)
	revised.Answer = proto.CloneOf(r.GetAnswer())
	answered(revised.Answer)
	if r.GetSummary() == nil {
		return revised
	}
	s := unpack(r)
	summarized(&s)
	return pack(revised, s)
}
