package history

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	berrors "go.etcd.io/bbolt/errors"

	"github.com/treeline-net/treeline/node/cluster/store/boltfile"
)

// FileName is the history's name within a data folder.
const FileName = "history.db"

// FileFormat is the version of the layout that this release writes: a bucket of rows for each
// tier, one of records, and the format as the sequence of the bucket "history". Format 1 had
// no records and no summaries. See isLaterFormat before choosing the next.
const FileFormat = 2

// MinLimit is the least limit on the file's size, in bytes.
const MinLimit = 1_000_000

const pageSize = 4096

var stampBucket = []byte("history")

// Open opens the history in a folder, and makes it if need be. A file that is over
// the limit loses its oldest rows, and one that is damaged is salvaged.
//
// Past answers are no reason to stop measuring. So if the disk has no room for that, Open
// succeeds, and the Store has a Failure until a later use finds room.
func Open(folder string, limit int64, log *slog.Logger) (*Store, error) {
	return start(&Store{path: filepath.Join(folder, FileName), limit: max(limit, MinLimit), log: log})
}

// OpenForRecords is Open for a node that keeps no answers. Any that the file has stay in it.
func OpenForRecords(folder string, log *slog.Logger) (*Store, error) {
	const unlimited = 1 << 60 // records have a limit of their own
	return start(&Store{path: filepath.Join(folder, FileName), limit: unlimited, log: log, recordsOnly: true})
}

func start(s *Store) (*Store, error) {
	s.reopen()
	if errors.Is(s.broken, errDamaged) { // by bbolt's verdict alone
		s.reopen()
	}
	if s.broken != nil && !noRoom(s.broken) {
		return nil, s.broken
	}
	return s, nil
}

func noRoom(err error) bool {
	// bbolt keeps only the text of some causes.
	return slices.ContainsFunc([]error{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}, func(cause error) bool {
		return strings.Contains(err.Error(), cause.Error())
	})
}

// reopen sets either db or broken. Tries that fail take a tenth of the time at most.
func (s *Store) reopen() {
	began := time.Now()
	s.broken = s.check()
	if s.broken == nil {
		s.broken = guard(s.openWithinLimit)
	}
	if s.broken != nil {
		s.db, s.retry = nil, time.Now().Add(9*time.Since(began))
	}
	if errors.Is(s.broken, errDamaged) {
		s.damage = s.broken
	}
}

// check reads all of the file before bbolt trusts it, and salvages it if it is damaged.
func (s *Store) check() error {
	file, err := os.Open(s.path)
	if err != nil {
		return nil // bbolt makes it, or says what is wrong
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || info.IsDir() || info.Size() == 0 && s.damage == nil {
		return err
	}
	found := surveyFile(boltfile.File{ReaderAt: file, PageSize: pageSize, Pages: uint64(info.Size() / pageSize)})
	if isLaterFormat(found.format) {
		return s.otherFormat(found.format)
	}
	s.damage = cmp.Or(found.damage, s.damage)
	if s.damage == nil {
		return nil
	}
	draft, err := s.salvage(found)
	if err != nil {
		return fmt.Errorf("%s is damaged, and cannot be repaired: %w; make room for a copy, or remove it", s.path, err)
	}
	_ = file.Close() // Windows renames no open file
	return s.replaceWith(draft)
}

func (s *Store) otherFormat(format uint64) error {
	return fmt.Errorf("%s has format %d, and this release reads up to format %d; "+
		"run the release that wrote it, or move it aside", s.path, format, FileFormat)
}

func (s *Store) openWithinLimit() error {
	if err := s.open(); err != nil {
		return err
	}
	info, err := os.Stat(s.path)
	if err == nil && info.Size() > s.limit {
		err = s.shrink()
	}
	if err != nil {
		err = fmt.Errorf("cannot bring %s within its limit: %w; free some disk, or move it aside", s.path, err)
		return errors.Join(err, s.db.Close())
	}
	return nil
}

// OpenScratch opens the history in a file that need have no name, and need not outlast
// the machine. It must not be over the limit. The Store closes it.
func OpenScratch(file *os.File, limit int64) (*Store, error) {
	s := &Store{path: file.Name(), limit: max(limit, MinLimit), scratch: file}
	if err := guard(s.open); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *Store) openBolt(path string) (*bbolt.DB, error) {
	// Small pages on every machine, so that a write and a limit mean the same on all.
	options := &bbolt.Options{Timeout: 2 * time.Second, PageSize: pageSize, FreelistType: bbolt.FreelistMapType}
	if s.scratch != nil {
		options.NoSync, options.NoGrowSync = true, true
	}
	options.OpenFile = func(path string, flags int, mode os.FileMode) (file *os.File, err error) {
		file = s.scratch
		if file == nil {
			file, err = os.OpenFile(path, flags, mode)
		}
		s.file = file
		return file, err
	}
	db, err := bbolt.Open(path, 0o600, options)
	if err == nil {
		db.AllocSize = int(min(s.limit/32, 1<<20))
	}
	return db, err
}

func (s *Store) open() error {
	db, err := s.openBolt(s.path)
	// What neither the system nor another process has caused is bbolt's verdict on the contents.
	_, ofSystem := errors.AsType[syscall.Errno](err)
	if err != nil && !ofSystem && !errors.Is(err, berrors.ErrTimeout) {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	if err != nil {
		return fmt.Errorf("cannot open %s: %w; check its permissions, or move it aside to start with no history",
			s.path, err)
	}
	err = db.View(s.stamp) // so a full disk leaves the past readable
	if errors.Is(err, berrors.ErrTxNotWritable) {
		err = db.Update(s.stamp)
	}
	if err != nil {
		return errors.Join(err, db.Close())
	}
	s.db = db
	err = cmp.Or(s.trimRecords(), s.refold())
	if err != nil && !noRoom(err) { // it is done once there is room
		return errors.Join(err, db.Close())
	}
	s.behind = err != nil
	return nil
}

// stamp lays out an empty file, upgrades one of format 1, and checks any other.
func (s *Store) stamp(tx *bbolt.Tx) error {
	if name, _ := tx.Cursor().First(); name != nil {
		switch stamp := tx.Bucket(stampBucket); {
		case stamp == nil:
			return fmt.Errorf("%w: it has no stamp", errDamaged)
		case stamp.Sequence() == 1:
			return s.upgrade(tx)
		case stamp.Sequence() != FileFormat:
			return s.otherFormat(stamp.Sequence())
		}
		return nil
	}
	for _, t := range tiers {
		if _, err := tx.CreateBucket(t.name); err != nil {
			return err
		}
	}
	if _, err := tx.CreateBucket(recordBucket); err != nil {
		return err
	}
	stamp, err := tx.CreateBucket(stampBucket)
	if err != nil {
		return err
	}
	return stamp.SetSequence(FileFormat)
}

// upgrade leaves every row as it is, and notes that all are yet to be folded.
func (s *Store) upgrade(tx *bbolt.Tx) error {
	if _, err := tx.CreateBucket(recordBucket); err != nil {
		return err
	}
	if s.log != nil {
		s.log.Info("upgrading history, which earlier releases cannot read after this", "file", s.path, "format", FileFormat)
	}
	return errors.Join(unfoldedNote.setTick(tx, 0), tx.Bucket(stampBucket).SetSequence(FileFormat))
}

// shrink copies what fits into a new file, since bbolt never gives space back.
func (s *Store) shrink() error {
	const copiedAtOnce = 4 << 20
	draft := s.path + ".new"
	defer os.Remove(draft) // one that is left would keep a disk full
	if err := errors.Join(s.makeRoom(time.Now().Unix()), os.RemoveAll(draft)); err != nil {
		return err
	}
	smaller, err := s.openBolt(draft)
	if err != nil {
		return err
	}
	if err := errors.Join(bbolt.Compact(smaller, s.db, copiedAtOnce), smaller.Close(), s.db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, s.path); err != nil {
		return err
	}
	return s.open()
}

// Close writes what is waiting, and releases the file.
func (s *Store) Close() error {
	if s == nil {
		return nil
	}
	lost := s.Flush()
	_, err := s.try(func() error { return s.db.Close() })
	return cmp.Or(lost, err)
}
