// Package store is what a node keeps on disk: one bbolt file in its data folder.
// Every write is a transaction, so a kill leaves either all of it or none.
//
// A store opens whole or not at all. Open checks the file's pages before bbolt
// follows them, and then every key-value pair against the checksum in the stamp.
//
// It owns the file and the stamp, and touches no other. Each table belongs to the
// package that writes it, and the store never looks into its keys and values.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/treeline-net/treeline/dht"
)

// Format is the version of the layout that this release writes: tables of JSON
// values, and a stamp in the table "store". Format 1 had no checksum in its stamp.
const Format = 2

// FileName is the store's name within a data folder.
const FileName = "node.db"

// lockWait is long enough for a node that was just killed to let go.
const lockWait = 2 * time.Second

// A Store holds tables of values by key. A nil Store holds nothing and forgets
// every write, for a node that needs no memory.
type Store struct {
	db   *bbolt.DB
	path string

	mu     sync.Mutex
	broken error // set once bbolt has panicked, after which it may hold its locks
}

// Open opens the site's store in a folder, and makes both if need be. It brings a
// store of an earlier format up to date.
func Open(folder string, site dht.Site) (*Store, error) {
	path := filepath.Join(folder, FileName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path, site); err != nil {
			return nil, fmt.Errorf("cannot make a store in %s: %w; give --data a folder that this user can write",
				folder, err)
		}
	}
	found, err := inspect(path)
	switch {
	case err != nil:
		return nil, cannotOpen(path, err)
	case found.Format > Format:
		return nil, fmt.Errorf("%s has format %d, and this release reads up to format %d; "+
			"run the release that wrote it, or a later one", path, found.Format, Format)
	case found.Site != site:
		return nil, fmt.Errorf("%s belongs to site %s; give %s its own folder with --data", path, found.Site, site)
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
	if err != nil {
		return nil, cannotOpen(path, err)
	}
	if found.Format < Format {
		if err := db.Update(func(tx *bbolt.Tx) error { return stampAnew(tx, site) }); err != nil {
			return nil, errors.Join(fmt.Errorf("cannot bring %s up to format %d: %w", path, Format, err), db.Close())
		}
	}
	return &Store{db: db, path: path}, nil
}

func cannotOpen(path string, cause error) error {
	var system syscall.Errno
	switch {
	case errors.Is(cause, bolterrors.ErrTimeout):
		return fmt.Errorf("another node is using %s; give each its own folder with --data", filepath.Dir(path))
	case errors.As(cause, &system):
		return fmt.Errorf("cannot open %s: %w; check its permissions, or move it aside to start empty", path, cause)
	}
	return damaged(path, cause)
}

func damaged(path string, cause error) error {
	return fmt.Errorf("%s is damaged: %w; move it aside and start the node with --join, "+
		"to get the cluster's settings from another node, or put back a copy", path, cause)
}

// Damaged is the error for a pair that was read but makes no sense.
func (s *Store) Damaged(table, key string) error {
	return damaged(s.path, fmt.Errorf("record %.80q of table %s cannot be read", key, table))
}

// create gives the file its name only once it is whole and stamped.
func create(path string, site dht.Site) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := bbolt.Open(draft, 0o600, &bbolt.Options{Timeout: lockWait})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error { return stampAnew(tx, site) })
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// Close releases the file.
func (s *Store) Close() error {
	if s == nil {
		return nil
	}
	return s.guard(s.db.Close)
}

// guard makes an error of the panic or memory fault with which bbolt meets a file
// that was damaged after Open.
func (s *Store) guard(use func() error) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil {
		return s.broken
	}
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			s.broken = damaged(s.path, fmt.Errorf("it changed under the running node (%.80s)", fmt.Sprint(cause)))
			err = s.broken
		}
	}()
	return use()
}

// A Change sets one pair, or removes it if Value is nil.
type Change struct {
	Table, Key string
	Value      any
}

// Write makes all the changes or none, and returns once they are on the disk.
func (s *Store) Write(changes []Change) error {
	if s == nil || len(changes) == 0 {
		return nil
	}
	write := func(tx *bbolt.Tx) error {
		stamp, err := readStamp(tx)
		if err != nil {
			return damaged(s.path, err)
		}
		for _, change := range changes {
			difference, err := change.apply(tx)
			if err != nil {
				return err
			}
			stamp.Sum += difference
		}
		return stamp.write(tx)
	}
	return s.guard(func() error { return s.db.Update(write) })
}

// apply returns what the change adds to the store's checksum.
func (c Change) apply(tx *bbolt.Tx) (uint64, error) {
	table, key := []byte(c.Table), []byte(c.Key)
	bucket, err := tx.CreateBucketIfNotExists(table)
	if err != nil {
		return 0, err
	}
	before := checksum(table, key, bucket.Get(key))
	if c.Value == nil {
		return -before, bucket.Delete(key)
	}
	data, err := json.Marshal(c.Value)
	if err != nil {
		return 0, err
	}
	return checksum(table, key, data) - before, bucket.Put(key, data)
}

// Save writes values into a table, and returns once they are on the disk.
func Save[Value any](s *Store, table string, values map[string]Value) error {
	var changes []Change
	for key, value := range values {
		changes = append(changes, Change{table, key, value})
	}
	return s.Write(changes)
}

// Load reads a whole table.
func Load[Value any](s *Store, table string) (map[string]Value, error) {
	values := map[string]Value{}
	if s == nil {
		return values, nil
	}
	read := func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte(table))
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(key, data []byte) error {
			var value Value
			if json.Unmarshal(data, &value) != nil {
				return s.Damaged(table, string(key))
			}
			values[string(key)] = value
			return nil
		})
	}
	return values, s.guard(func() error { return s.db.View(read) })
}
