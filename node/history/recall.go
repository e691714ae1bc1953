package history

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"time"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
)

const longestTick = int64(aggregate.MaxEvery / time.Second)

// Recall returns what Select picks from the records on the disk.
func (s *Store) Recall(request *peerv1.RecallRequest) ([]*Record, error) {
	since, until, step := request.GetSince(), request.GetUntil(), request.GetStep()
	if since < 0 || until < since || until > 1<<40 || step < 1 || (until-since)/step > max(MaxPoints, 2*reach) {
		return nil, fmt.Errorf("bad period: from %d to %d by %d s", since, until, step)
	}
	if s == nil {
		return nil, nil
	}
	var records []*Record
	err := s.use(func() error {
		return s.db.View(func(tx *bbolt.Tx) error {
			records = scanTiers(tx, request)
			return nil
		})
	})
	return Select(records, request), err
}

func scanTiers(tx *bbolt.Tx, request *peerv1.RecallRequest) (records []*Record) {
	since, until := request.GetSince(), request.GetUntil()
	for i, t := range tiers {
		from, to := since, until+t.step+longestTick // which has the next record after the period
		if i+1 < len(tiers) && tiers[i+1].step <= request.GetStep() {
			// The next tier has each step's first record. This one may have the period's last.
			from = max(since, until-tiers[i+1].step-longestTick)
		}
		records = append(records, t.scan(tx.Bucket(t.name).Cursor(), request, from, to)...)
	}
	return records
}

// scan seeks the topic in each of the tier's steps, and skips those that hold nothing sound.
func (t tier) scan(cursor *bbolt.Cursor, request *peerv1.RecallRequest, from, to int64) (records []*Record) {
	for tick := from - from%t.step; tick <= to; {
		wanted := t.key(tick, request.GetMetric(), request.GetZone())
		key, value := cursor.Seek(wanted)
		if key == nil {
			break
		}
		if bytes.Equal(key, wanted) {
			if record := unseal(key, value); record != nil {
				records = append(records, record)
			}
		}
		if len(records) > 4*reach {
			records = Select(records, request) // so memory follows the points, not the period
		}
		tick = max(tick+t.step, int64(binary.BigEndian.Uint64(key)))
	}
	return records
}
