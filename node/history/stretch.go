package history

import "go.etcd.io/bbolt"

// CopyStep is the most seconds of which a keeper is given just one of a topic's answers.
const CopyStep = 10

// asKept shortens a record's unbroken stretch to what this file has of it. The host may
// have missed no tick, while its disk was full or its copies went to another site. Such
// a hole must show as a gap, so that no chart spans it and other keepers are asked.
func asKept(tx *bbolt.Tx, r *Record) *Record {
	tick, t := tickOf(r), copyTier
	since := tick - CopyStep + 1
	for _, earlier := range []int64{tick, tick - max(everyOf(r), CopyStep)} {
		key := t.key(earlier, r.GetAnswer().GetMetric(), r.GetAnswer().GetZone())
		if before := unseal(key, tx.Bucket(t.name).Get(key)); before != nil && tickOf(before) < tick {
			since = before.GetUnbrokenSince()
			break
		}
	}
	return &Record{Answer: r.GetAnswer(), UnbrokenSince: max(since, r.GetUnbrokenSince())}
}
