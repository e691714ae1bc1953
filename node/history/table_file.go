package history

import (
	"bytes"
	"encoding/binary"
	"maps"
	"slices"
	"time"

	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
)

// RecordRoom is the most bytes of records that a node holds. They also take at most an eighth of its file.
const RecordRoom = 32_000_000

func (s *Store) recordRoom() int64 {
	if s == nil {
		return RecordRoom
	}
	return min(RecordRoom, s.limit/8)
}

func (id recordID) key() []byte {
	return append(binary.BigEndian.AppendUint64([]byte(recordPrefix), id.id), id.kind...)
}

// unsealRecord returns nil for a value that has been damaged, or is no record.
func unsealRecord(key, value []byte) *peerv1.Record {
	r := &peerv1.Record{}
	if !bytes.HasPrefix(key, []byte(recordPrefix)) || !unsealInto(r, key, value) {
		return nil
	}
	return r
}

// Save makes the file's records those of a table. At the first call, and after a
// failure or a salvage, each of the two gets what only the other had.
func (s *Store) Save(t *table, now time.Time) error {
	if s == nil {
		t.takeUnsaved(false)
		return nil
	}
	return s.writing(func() error {
		anew := s.saved != s.db
		s.saved = nil
		if anew {
			if err := s.db.View(func(tx *bbolt.Tx) error { return load(tx, t) }); err != nil {
				return err
			}
		}
		if err := s.saveChanges(t.takeUnsaved(anew), now); err != nil {
			s.fail(err)
			return err
		}
		s.saved = s.db
		return nil
	})
}

// trimRecords drops those for which a lowered limit has no room, so that they crowd out no answers.
func (s *Store) trimRecords() error {
	t := newTable(s.recordRoom())
	err := s.db.View(func(tx *bbolt.Tx) error {
		if int64(tx.Bucket(recordBucket).Sequence()) <= t.limit {
			return nil
		}
		return load(tx, t)
	})
	changes := t.takeUnsaved(false)
	if err != nil || len(changes) == 0 {
		return err
	}
	return s.db.Update(func(tx *bbolt.Tx) error {
		return saveRecords(tx, slices.Collect(maps.Keys(changes)), changes)
	})
}

func load(tx *bbolt.Tx, t *table) error {
	return tx.Bucket(recordBucket).ForEach(func(key, value []byte) error {
		if r := unsealRecord(key, value); r != nil {
			t.put(r)
		}
		return nil
	})
}

func (s *Store) saveChanges(changes map[recordID]*peerv1.Record, now time.Time) error {
	size := func(id recordID) int { return proto.Size(changes[id]) + pageSize } // each may be in a page of its own
	for batch := range batches(slices.Collect(maps.Keys(changes)), s.batchBytes(), size) {
		if err := s.makeRoom(now.Unix()); err != nil {
			return err
		}
		if err := s.db.Update(func(tx *bbolt.Tx) error { return saveRecords(tx, batch, changes) }); err != nil {
			return err
		}
	}
	return nil
}

func saveRecords(tx *bbolt.Tx, ids []recordID, changes map[recordID]*peerv1.Record) error {
	for _, id := range ids {
		if err := saveRecord(tx.Bucket(recordBucket), id.key(), changes[id]); err != nil {
			return err
		}
	}
	return nil
}

// saveRecord removes the key of a nil record.
func saveRecord(bucket *bbolt.Bucket, key []byte, r *peerv1.Record) error {
	if r == nil {
		return remove(bucket, key)
	}
	value, err := seal(key, r)
	if err != nil || bytes.Equal(bucket.Get(key), value) {
		return err
	}
	return store(bucket, key, value)
}
