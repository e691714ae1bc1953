package history

import (
	"bytes"
	"fmt"
	"time"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
)

const longestTick = int64(aggregate.MaxEvery / time.Second)

// Recall returns what Select picks from the rows on the disk.
func (s *Store) Recall(request *peerv1.RecallRequest) ([]*Row, error) {
	since, until, step := request.GetSince(), request.GetUntil(), request.GetStep()
	if since < 0 || until < since || until > 1<<40 || step < 1 || (until-since)/step > max(MaxPoints, 2*reach) {
		return nil, fmt.Errorf("bad period: from %d to %d by %d s", since, until, step)
	}
	if s == nil {
		return nil, nil
	}
	var rows []*Row
	err := s.use(func() error {
		return s.db.View(func(tx *bbolt.Tx) error {
			found, err := scanTiers(tx, request)
			rows = Select(found, request)
			for i, r := range rows {
				rows[i] = s.asFound(tx, r)
			}
			return err
		})
	})
	return rows, err
}

func scanTiers(tx *bbolt.Tx, request *peerv1.RecallRequest) (rows []*Row, _ error) {
	since, until := request.GetSince(), request.GetUntil()
	for i, t := range tiers {
		from, to := since, until+t.step+longestTick // which has the next row after the period
		if i+1 < len(tiers) && tiers[i+1].step <= request.GetStep() {
			// The next tier has each step's first row. This one may have the period's last.
			from = max(since, until-tiers[i+1].step-longestTick)
		}
		found, err := t.scan(tx.Bucket(t.name).Cursor(), request, from, to)
		if err != nil {
			return nil, err
		}
		rows = append(rows, found...)
	}
	return rows, nil
}

// scan seeks the topic in each of the tier's steps.
func (t tier) scan(cursor *bbolt.Cursor, request *peerv1.RecallRequest, from, to int64) (rows []*Row, _ error) {
	for tick := from - from%t.step; tick <= to; {
		wanted := t.key(tick, request.GetMetric(), request.GetZone())
		key, value := cursor.Seek(wanted)
		if key == nil {
			break
		}
		if !sealed(key, value) && !isMark(key, value) {
			return nil, fmt.Errorf("%w: a record fails its checksum", errDamaged)
		}
		if bytes.Equal(key, wanted) {
			if row := unseal(key, value); row != nil {
				rows = append(rows, row)
			}
		}
		if len(rows) > 4*reach {
			rows = Select(rows, request) // so memory follows the points, not the period
		}
		tick = max(tick+t.step, tickOfKey(key))
	}
	return rows, nil
}
