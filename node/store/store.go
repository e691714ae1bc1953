// Package store is what a node keeps on disk: one bbolt file in its data folder.
// Every write is a transaction, so a kill leaves either all of it or none.
package store

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/treeline-net/treeline/dht"
)

// Format is the version of the layout that this release writes: tables of JSON
// values, and a stamp in the table "store".
const Format = 1

// FileName is the store's name within a data folder.
const FileName = "node.db"

// lockWait is long enough for a node that was just killed to let go.
const lockWait = 2 * time.Second

const stampTable, stampKey = "store", "stamp"

type stamp struct {
	Format int      `json:"format"`
	Site   dht.Site `json:"site"`
}

// A Store holds tables of values by key. A nil Store holds nothing and forgets
// every write, for a node that needs no memory.
type Store struct{ db *bbolt.DB }

// Open opens the site's store in a folder, and makes both if need be.
func Open(folder string, site dht.Site) (*Store, error) {
	path := filepath.Join(folder, FileName)
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := create(path, stamp{Format, site}); err != nil {
			return nil, fmt.Errorf("cannot make a store in %s: %w; give --data a folder that this user can write", folder, err)
		}
	}
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{Timeout: lockWait})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("another node is using %s; give each its own folder with --data", folder)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot open %s: %w; check its permissions, or move it aside to start empty", path, err)
	}
	s := &Store{db}
	stamps, err := Load[stamp](s, stampTable)
	switch found := stamps[stampKey]; {
	case err != nil || found.Format == 0:
		err = fmt.Errorf("%s is no Treeline store; move it aside, or give another folder with --data", path)
	case found.Format != Format:
		err = fmt.Errorf("%s has format %d, and this release reads format %d; run the release that wrote it, or a later one", path, found.Format, Format)
	case found.Site != site:
		err = fmt.Errorf("%s belongs to site %s; give %s its own folder with --data", folder, found.Site, site)
	}
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return s, nil
}

// create gives the file its name only once it is whole and stamped.
func create(path string, first stamp) error {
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
	if err := errors.Join(Save(&Store{db}, stampTable, map[string]stamp{stampKey: first}), db.Close()); err != nil {
		return err
	}
	return os.Rename(draft, path)
}

// Close releases the file.
func (s *Store) Close() error {
	if s == nil {
		return nil
	}
	return s.db.Close()
}

// Save writes values into a table, and returns once they are on the disk.
func Save[Value any](s *Store, table string, values map[string]Value) error {
	if s == nil || len(values) == 0 {
		return nil
	}
	return s.db.Update(func(tx *bbolt.Tx) error {
		bucket, err := tx.CreateBucketIfNotExists([]byte(table))
		if err != nil {
			return err
		}
		for key, value := range values {
			data, err := json.Marshal(value)
			if err != nil {
				return err
			}
			if err := bucket.Put([]byte(key), data); err != nil {
				return err
			}
		}
		return nil
	})
}

// Load reads a whole table.
func Load[Value any](s *Store, table string) (map[string]Value, error) {
	values := map[string]Value{}
	if s == nil {
		return values, nil
	}
	return values, s.db.View(func(tx *bbolt.Tx) error {
		bucket := tx.Bucket([]byte(table))
		if bucket == nil {
			return nil
		}
		return bucket.ForEach(func(key, data []byte) error {
			var value Value
			if err := json.Unmarshal(data, &value); err != nil {
				return fmt.Errorf("%s is damaged at %s %q: %w; move it aside to start empty", s.db.Path(), table, key, err)
			}
			values[string(key)] = value
			return nil
		})
	})
}
