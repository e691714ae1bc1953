package history

import (
	"bytes"

	"go.etcd.io/bbolt"
)

// CopyStep is the most seconds of which a keeper is given just one of a topic's answers.
const CopyStep = 10

// asKept shortens a row's unbroken stretch to what this file has of it. The host may
// have missed no tick, while its disk was full or its copies went to another site. Such
// a hole must show as a gap, so that no chart spans it and other keepers are asked.
func asKept(tx *bbolt.Tx, r *Row) *Row {
	tick, t := tickOf(r), copyTier
	since := tick - CopyStep + 1
	for _, earlier := range []int64{tick, tick - max(everyOf(r), CopyStep)} {
		key := t.key(earlier, r.GetAnswer().GetMetric(), r.GetAnswer().GetZone())
		if before, unbroken, found := peek(key, tx.Bucket(t.name).Get(key)); found && before < tick {
			since = unbroken
			break
		}
	}
	return unbrokenSince(r, max(since, r.GetUnbrokenSince()))
}

// asFound shortens a row's unbroken stretch to its own tick, if the file has lost the
// one before. The finest tier that reaches back so far tells a loss from thinning.
func (s *Store) asFound(tx *bbolt.Tx, r *Row) *Row {
	answer, before := r.GetAnswer(), tickOf(r)-everyOf(r)
	isCopy := answer.GetHost() != string(s.Site)
	// Another keeper may have the last few seconds before a first copy.
	if r.GetMended() || before < r.GetUnbrokenSince() || isCopy && tickOf(r)-CopyStep < r.GetUnbrokenSince() {
		return r
	}
	for _, t := range tiers {
		bucket, key := tx.Bucket(t.name), t.key(before, answer.GetMetric(), answer.GetZone())
		oldest, _ := bucket.Cursor().First()
		switch {
		case isCopy && t.step < CopyStep, oldest == nil, bytes.Compare(key, oldest) < 0:
		case bucket.Get(key) == nil:
			return unbrokenSince(r, tickOf(r))
		default:
			return r
		}
	}
	return r
}
