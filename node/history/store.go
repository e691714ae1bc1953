package history

import (
	"bytes"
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

// A tier has a row for each topic and step: the first answer, with a summary of all. A row
// enters all its tiers at once, and each loses its oldest when the file is full, so the coarser
// reach further back. A bucket's sequence counts the bytes in it.
type tier struct {
	name  []byte
	step  int64 // in seconds
	keys  int
	share uint64 // of the file, beside the others'
}

var (
	copyTier = tier{[]byte("10s"), CopyStep, MaxKeys, 1} // the finest in which a second keeper fills each step
	coarsest = tier{[]byte("10m"), coarsestStep, 10, 3}
	tiers    = []tier{{[]byte("1s"), 1, MaxKeys, 1}, copyTier, {[]byte("1m"), 60, 10, 1}, coarsest}
)

func (t tier) bucket(tx *bbolt.Tx) *bbolt.Bucket {
	bucket := tx.Bucket(t.name)
	bucket.FillPercent = 0.9 // keys come nearly in order
	return bucket
}

// key puts time first, so that a write touches only the last pages of a tier.
func (t tier) key(tick int64, metric, zone string) []byte {
	return append(tickKey(tick-tick%t.step), metric+" "+zone...)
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
	// recordsOnly leaves the answers in the file as they are, and neither reads them nor adds any.
	recordsOnly bool

	replacing sync.RWMutex // read-held while the file is in use
	db        *bbolt.DB
	file      *os.File  // that of db
	broken    error     // why there is no db
	damage    error     // what is wrong with the file, until it is salvaged
	retry     time.Time // the earliest next try to open it

	flushing sync.Mutex // held by whoever writes, and while rows are neither waiting nor written
	unfolded []*Row     // written, but not yet in the summaries
	behind   bool       // the file has more such rows than those
	saved    *bbolt.DB  // that has the table's records
	withhold func(*Row) *Row
	present  int64 // the tick of the last row that was new

	mu      sync.Mutex
	waiting []*Row
	dropped int
	failure error
	written int // flushes since the failure
}

func (s *Store) keepsAnswers() bool { return s != nil && !s.recordsOnly }

// Add queues rows for the next Flush. It never waits for the disk.
func (s *Store) Add(rows ...*Row) {
	if !s.keepsAnswers() {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	room := min(len(rows), MaxWaiting-len(s.waiting))
	s.waiting = append(s.waiting, rows[:room]...)
	s.dropped += len(rows) - room
}

// Flush returns once the rows added so far are on the disk and in its summaries, or lost.
func (s *Store) Flush() error { return s.flush(true) }

func (s *Store) flush(fold bool) (lost error) {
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
	lost = errors.Join(lost, s.use(func() error {
		err := s.inBatches(rows, s.write)
		if err != nil || !fold && len(s.unfolded) < MaxWaiting {
			return err
		}
		return s.foldWritten()
	}))
	if lost != nil {
		s.fail(lost)
	} else if len(rows) > 0 || s.recordsOnly && s.saved != nil {
		s.succeed()
	}
	return lost
}

func (s *Store) fail(cause error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure, s.written = cause, 0
}

func (s *Store) succeed() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written++
}

// writing runs work that changes the file.
func (s *Store) writing(work func() error) error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	return s.use(work)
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

// batchBytes is what one transaction may write. It is well within the room that makeRoom leaves.
func (s *Store) batchBytes() int { return int(min(s.limit/32, 4<<20)) }

// inBatches makes room for some of the rows at a time, and has them written.
func (s *Store) inBatches(rows []*Row, write func(*bbolt.Tx, []*Row) error) error {
	for batch := range batches(rows, s.batchBytes()/2, sizeOf) { // a row may go in several tiers
		if last := rows[len(rows)-1]; !last.GetMended() {
			s.present = tickOf(last)
		}
		if err := s.makeRoom(s.present); err != nil {
			return err
		}
		if err := s.db.Update(func(tx *bbolt.Tx) error { return write(tx, batch) }); err != nil {
			return err
		}
	}
	return nil
}

// write puts each row in the tiers in which it begins a step, and leaves the rest to folding.
func (s *Store) write(tx *bbolt.Tx, rows []*Row) error {
	var written []*Row
	for _, r := range rows {
		if r.GetSummary() == nil && holdsTick(tx, r) {
			continue
		}
		r = asKept(tx, s.conceal(r))
		for _, t := range tiers {
			if err := t.put(tx, r); err != nil {
				return err
			}
		}
		written = append(written, r)
	}
	if len(written) == 0 {
		return nil
	}
	tx.OnCommit(func() { s.unfolded = append(s.unfolded, written...) })
	earliest := tickOf(slices.MinFunc(written, inOrder))
	if since, noted := unfoldedNote.tick(tx); noted && since <= earliest {
		return nil
	}
	return unfoldedNote.setTick(tx, earliest)
}

// holdsTick reports whether any tier has an answer of a row's topic and tick. A tick
// comes twice from two hosts, or after a clock is set back. The first answer stands.
func holdsTick(tx *bbolt.Tx, r *Row) bool {
	return slices.ContainsFunc(tiers, func(t tier) bool {
		key := t.keyOf(r)
		held, _, found := peek(key, t.bucket(tx).Get(key))
		return found && held == tickOf(r)
	})
}

// put keeps a row unless its step has one.
func (t tier) put(tx *bbolt.Tx, r *Row) error {
	bucket, key := t.bucket(tx), t.keyOf(r)
	if bucket.Get(key) != nil {
		return nil
	}
	if max(len(r.GetAnswer().GetTop()), len(r.GetSummary().GetKeys())) > t.keys {
		r = stepOf(r).row(t.keys)
	}
	value, err := seal(key, r)
	if err != nil {
		return err
	}
	return store(bucket, key, value)
}

// store puts a value, and keeps count of the bucket's bytes.
func store(bucket *bbolt.Bucket, key, value []byte) error {
	total := bucket.Sequence() + uint64(len(key)+len(value))
	if held := bucket.Get(key); held != nil {
		total -= uint64(len(key) + len(held))
	}
	return errors.Join(bucket.Put(key, value), bucket.SetSequence(total))
}

// remove undoes store.
func remove(bucket *bbolt.Bucket, key []byte) error {
	held := bucket.Get(key)
	if held == nil {
		return nil
	}
	total := bucket.Sequence() - uint64(len(key)+len(held))
	return errors.Join(bucket.Delete(key), bucket.SetSequence(total))
}
