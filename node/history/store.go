package history

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync"
	"time"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/dht"
)

// MaxWaiting is the most rows that wait to be written. More are dropped.
const MaxWaiting = 1 << 13

const coarsestStep = 600

// tickSize is the length of the time with which a key begins.
const tickSize = 8

// recovery is how many writes in a row end a Failure. On a full disk, one may fit by luck.
const recovery = 3

// A tier holds each topic's first row of each step. A row enters all its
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

func (t tier) keyOf(r *Row) []byte {
	return t.key(tickOf(r), r.GetAnswer().GetMetric(), r.GetAnswer().GetZone())
}

func tickOfKey(key []byte) int64 { return int64(binary.BigEndian.Uint64(key)) }

func isTier(name []byte) bool {
	return slices.ContainsFunc(tiers, func(t tier) bool { return bytes.Equal(t.name, name) })
}

// A Store is one node's history. It is safe for concurrent use. A nil Store keeps nothing.
type Store struct {
	// Site is the host whose every answer is added. Of others' there are only copies. Set it before use.
	Site dht.Site

	path    string
	limit   int64
	scratch *os.File // if set, it stands in for the path
	log     *slog.Logger

	replacing sync.RWMutex // read-held while the file is in use
	db        *bbolt.DB
	file      *os.File  // that of db
	broken    error     // why there is no db
	damage    error     // what is wrong with the file, until it is salvaged
	retry     time.Time // the earliest next try to open it

	flushing sync.Mutex // held while rows are neither waiting nor written

	mu      sync.Mutex
	waiting []*Row
	dropped int
	failure error
	written int // flushes since the failure
}

// Add queues rows for the next Flush. It never waits for the disk.
func (s *Store) Add(rows ...*Row) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	room := min(len(rows), MaxWaiting-len(s.waiting))
	s.waiting = append(s.waiting, rows[:room]...)
	s.dropped += len(rows) - room
}

// Flush returns once the rows added so far are on the disk, or lost.
func (s *Store) Flush() (lost error) {
	if s == nil {
		return nil
	}
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	rows := s.waiting
	if s.dropped > 0 {
		lost = fmt.Errorf("the disk is too slow, and %d answers were dropped", s.dropped)
	}
	s.waiting, s.dropped = nil, 0
	s.mu.Unlock()
	lost = errors.Join(lost, s.use(func() error { return s.writeAll(rows) }))

	s.mu.Lock()
	defer s.mu.Unlock()
	if lost != nil {
		s.failure, s.written = lost, 0
	} else if len(rows) > 0 {
		s.written++
	}
	return lost
}

// Failure says why answers are being lost, or is nil.
func (s *Store) Failure() error {
	if s == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.written >= recovery {
		return nil
	}
	return s.failure
}

func (s *Store) writeAll(rows []*Row) error {
	for len(rows) > 0 {
		if err := s.makeRoom(tickOf(rows[len(rows)-1])); err != nil {
			return err
		}
		if err := s.db.Update(func(tx *bbolt.Tx) (err error) {
			rows, err = s.write(tx, rows)
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// write stops well within the room that makeRoom leaves, and returns the rest.
func (s *Store) write(tx *bbolt.Tx, rows []*Row) ([]*Row, error) {
	for written := int64(0); len(rows) > 0 && written < s.limit/32; rows = rows[1:] {
		if holdsTick(tx, rows[0]) {
			continue
		}
		row := asKept(tx, rows[0])
		for _, t := range tiers {
			size, err := t.put(tx.Bucket(t.name), row)
			if err != nil {
				return nil, err
			}
			written += int64(size)
		}
	}
	return rows, nil
}

// holdsTick reports whether any tier has an answer of a row's topic and tick. A tick
// comes twice from two hosts, or after a clock is set back. The first answer stands.
func holdsTick(tx *bbolt.Tx, r *Row) bool {
	return slices.ContainsFunc(tiers, func(t tier) bool {
		key := t.keyOf(r)
		held := unseal(key, tx.Bucket(t.name).Get(key))
		return held != nil && tickOf(held) == tickOf(r)
	})
}

// put keeps a row unless its step has one, and returns the bytes that it took.
func (t tier) put(bucket *bbolt.Bucket, r *Row) (int, error) {
	key := t.keyOf(r)
	if bucket.Get(key) != nil {
		return 0, nil
	}
	value, err := seal(key, Trim(r, t.keys))
	if err != nil {
		return 0, err
	}
	return len(key) + len(value), store(bucket, key, value)
}

// store puts a value, and keeps count of the bucket's bytes.
func store(bucket *bbolt.Bucket, key, value []byte) error {
	bucket.FillPercent = 0.9 // keys come nearly in order
	total := bucket.Sequence() + uint64(len(key)+len(value))
	if held := bucket.Get(key); held != nil {
		total -= uint64(len(key) + len(held))
	}
	return errors.Join(bucket.Put(key, value), bucket.SetSequence(total))
}

// makeRoom drops rows until a quarter of the limit is free, for the next write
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
		size := max(s.limit/64, (used-s.limit)/4)
		if err := s.db.Update(func(tx *bbolt.Tx) error { return dropOldest(tx, now, size) }); err != nil {
			return err
		}
	}
}

// dropOldest takes so many bytes from the largest tier.
func dropOldest(tx *bbolt.Tx, now, size int64) error {
	bucket := tx.Bucket(slices.MaxFunc(tiers, func(a, b tier) int {
		return cmp.Compare(tx.Bucket(a.name).Sequence(), tx.Bucket(b.name).Sequence())
	}).name)
	var keys [][]byte
	var freed int64
	cursor := bucket.Cursor()
	for key, value := seekOldest(cursor, now); key != nil && freed < size; key, value = cursor.Next() {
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

// seekOldest finds the row to drop first. That is the earliest, unless the clock has been
// set back and the rows ahead of it begin further off than that. Those are then the older
// by any clock, and left alone they would in time leave no room for the present.
func seekOldest(cursor *bbolt.Cursor, now int64) (key, value []byte) {
	first, _ := cursor.First()
	key, value = cursor.Seek(binary.BigEndian.AppendUint64(nil, uint64(now)+Settling))
	if key != nil && tickOfKey(key)-now > now-tickOfKey(first) {
		return key, value
	}
	return cursor.First()
}
