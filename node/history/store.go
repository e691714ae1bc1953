package history

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"

	"go.etcd.io/bbolt"
)

// MaxWaiting is the most records that wait to be written. More are dropped.
const MaxWaiting = 1 << 13

const coarsestStep = 600

// A tier holds each topic's first record of each step. A record enters all its
// tiers at once, and each loses its oldest when the file is full, so the coarser
// reach further back. A bucket's sequence counts the bytes in it.
type tier struct {
	name []byte
	step int64 // in seconds
	keys int
}

var (
	copyTier = tier{[]byte("10s"), CopyStep, MaxKeys} // the finest in which a second keeper fills each step
	tiers    = []tier{{[]byte("1s"), 1, MaxKeys}, copyTier, {[]byte("1m"), 60, 10}, {[]byte("10m"), coarsestStep, 10}}
)

// key puts time first, so that a write touches only the last pages of a tier.
func (t tier) key(tick int64, metric, zone string) []byte {
	return append(binary.BigEndian.AppendUint64(nil, uint64(tick-tick%t.step)), metric+" "+zone...)
}

// A Store is one node's history. It is safe for concurrent use. A nil Store keeps nothing.
type Store struct {
	path    string
	limit   int64
	scratch *os.File // if set, it stands in for the path
	log     *slog.Logger

	replacing sync.RWMutex // read-held while the file is in use
	db        *bbolt.DB
	file      *os.File // that of db
	broken    error    // why a damaged file could not be replaced

	flushing sync.Mutex // held while records are neither waiting nor written

	mu      sync.Mutex
	waiting []*Record
	dropped int
}

// Add queues records for the next Flush. It never waits for the disk.
func (s *Store) Add(records ...*Record) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	room := min(len(records), MaxWaiting-len(s.waiting))
	s.waiting = append(s.waiting, records[:room]...)
	s.dropped += len(records) - room
}

// Flush returns once the records added so far are on the disk, or lost.
func (s *Store) Flush() (lost error) {
	if s == nil {
		return nil
	}
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	records := s.waiting
	if s.dropped > 0 {
		lost = fmt.Errorf("the disk is too slow, and %d answers were dropped", s.dropped)
	}
	s.waiting, s.dropped = nil, 0
	s.mu.Unlock()
	return errors.Join(lost, s.use(func() error { return s.writeAll(records) }))
}

func (s *Store) writeAll(records []*Record) error {
	for len(records) > 0 {
		if err := s.makeRoom(tickOf(records[len(records)-1])); err != nil {
			return err
		}
		if err := s.db.Update(func(tx *bbolt.Tx) (err error) {
			records, err = s.write(tx, records)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// write stops well within the room that makeRoom leaves, and returns the rest.
func (s *Store) write(tx *bbolt.Tx, records []*Record) ([]*Record, error) {
	for written := int64(0); len(records) > 0 && written < s.limit/32; records = records[1:] {
		record := asKept(tx, records[0])
		for _, t := range tiers {
			size, err := t.put(tx.Bucket(t.name), record)
			if err != nil {
				return nil, err
			}
			written += int64(size)
		}
	}
	return records, nil
}

func (t tier) put(bucket *bbolt.Bucket, r *Record) (int, error) {
	key := t.key(tickOf(r), r.GetAnswer().GetMetric(), r.GetAnswer().GetZone())
	held := bucket.Get(key)
	if held != nil && !displaces(r, unseal(key, held)) {
		return 0, nil
	}
	value, err := seal(key, Trim(r, t.keys))
	if err != nil {
		return 0, err
	}
	bucket.FillPercent = 0.9 // keys come nearly in order
	size, total := len(key)+len(value), bucket.Sequence()
	if held != nil {
		total -= uint64(len(key) + len(held))
	}
	return size, errors.Join(bucket.Put(key, value), bucket.SetSequence(total+uint64(size)))
}

// displaces reports whether a record takes the place of its step from the one that
// is held. A tick comes twice from two hosts, or once a clock that was fast has been set.
func displaces(r, held *Record) bool {
	return held == nil || cmp.Or(cmp.Compare(tickOf(r), tickOf(held)), cmp.Compare(sitesOf(held), sitesOf(r))) <= 0
}

// makeRoom drops records until a quarter of the limit is free, for the next write
// and the pages that bbolt copies. It frees a little more, so that it is seldom needed.
func (s *Store) makeRoom(now int64) error {
	for {
		var used int64
		if err := s.db.View(func(tx *bbolt.Tx) error {
			used = tx.Size() - int64(s.db.Stats().FreeAlloc)
			return nil
		}); err != nil || used <= s.limit/4*3 {
			return err
		}
		if err := s.db.Update(func(tx *bbolt.Tx) error { return dropOldest(tx, now, max(s.limit/64, (used-s.limit)/4)) }); err != nil {
			return err
		}
	}
}

// dropOldest takes so many bytes from the largest tier. What a wrong clock has put
// in the future goes first, or in time it would leave no room for the present.
func dropOldest(tx *bbolt.Tx, now, size int64) error {
	bucket := tx.Bucket(slices.MaxFunc(tiers, func(a, b tier) int {
		return cmp.Compare(tx.Bucket(a.name).Sequence(), tx.Bucket(b.name).Sequence())
	}).name)
	var keys [][]byte
	var freed int64
	cursor := bucket.Cursor()
	key, value := cursor.Seek(binary.BigEndian.AppendUint64(nil, uint64(now)+coarsestStep))
	if key == nil {
		key, value = cursor.First()
	}
	for ; key != nil && freed < size; key, value = cursor.Next() {
		keys, freed = append(keys, key), freed+int64(len(key)+len(value))
	}
	if freed == 0 {
		return errors.New("no record is left to drop")
	}
	for _, key := range keys {
		if err := bucket.Delete(key); err != nil {
			return err
		}
	}
	return bucket.SetSequence(bucket.Sequence() - uint64(freed))
}
