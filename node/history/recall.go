package history

import (
	"bytes"
	"fmt"
	"time"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api/peerv1"
	"github.com/treeline-net/treeline/dht"
)

const longestTick = int64(aggregate.MaxEvery / time.Second)

// Recall returns what selectRows makes of the rows on the disk.
func (s *Store) Recall(request *peerv1.RecallRequest) ([]*Row, error) {
	since, until, step := request.GetSince(), request.GetUntil(), request.GetStep()
	if since < 0 || until < since || until > 1<<40 || step < 1 || (until-since)/step > max(MaxPoints, 2*reach) {
		return nil, fmt.Errorf("bad period: from %d to %d by %d s", since, until, step)
	}
	var rows []*Row
	err := s.view(func(tx *bbolt.Tx) error {
		found, err := scanTiers(tx, request)
		rows = selectRows(found, request)
		for i, r := range rows {
			rows[i] = s.asFound(tx, r)
		}
		return err
	})
	return rows, err
}

// scanTiers goes from fine to coarse, so that a selection on the way never lacks the finer rows.
func scanTiers(tx *bbolt.Tx, request *peerv1.RecallRequest) (rows []*Row, _ error) {
	topic := aggregate.Topic{Metric: request.GetMetric(), Zone: dht.Vertex(request.GetZone())}
	take := func(r *Row) {
		rows = append(rows, r)
		if len(rows) > 8*reach {
			rows = selectRows(rows, request) // so memory follows the points, not the period
		}
	}
	since, until := request.GetSince(), request.GetUntil()
	for i, t := range tiers {
		from, to := since-CopyStep, until+t.step+longestTick // which has the next row after the period
		if i+1 < len(tiers) && tiers[i+1].step <= request.GetStep() {
			// The next tier will do, but for its steps that the two ends of the period cut.
			cut := tiers[i+1].step + longestTick
			if err := t.scan(tx, topic, from, since+cut, take); err != nil {
				return nil, err
			}
			from = max(since+cut, until-cut)
		}
		if err := t.scan(tx, topic, from, to, take); err != nil {
			return nil, err
		}
	}
	return rows, nil
}

// scan seeks a topic in each of the tier's steps.
func (t tier) scan(tx *bbolt.Tx, topic aggregate.Topic, from, to int64, take func(*Row)) error {
	cursor := t.bucket(tx).Cursor()
	for tick := max(from-from%t.step, 0); tick <= to; {
		wanted := t.key(tick, topic.Metric, string(topic.Zone))
		key, value := cursor.Seek(wanted)
		for ; isOfStep(key, wanted); key, value = cursor.Next() {
			row := unseal(key, value)
			if row == nil {
				return errBadRow
			}
			take(row)
		}
		if key == nil {
			break
		}
		if !sealed(key, value) && !isMark(key, value) {
			return errBadRow
		}
		tick = max(tick+t.step, tickOfKey(key))
	}
	return nil
}

var errBadRow = fmt.Errorf("%w: a row fails its checksum", errDamaged)

// isOfStep reports whether a key is a step's own, or that with the hash of a spec.
func isOfStep(key, own []byte) bool {
	rest, found := bytes.CutPrefix(key, own)
	return found && (len(rest) == 0 || rest[0] == ' ')
}
