package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/dht"
)

const stampTable, stampKey = "store", "stamp"

// A stamp says what a store is, and whose.
type stamp struct {
	Format int      `json:"format"`
	Site   dht.Site `json:"site"`
	// Sum adds up the checksums of the format, the site and every other pair. So it
	// shows a pair that is missing as well as one that has changed.
	Sum uint64 `json:"sum,omitempty"`
}

var errNoStamp = errors.New("it has no Treeline stamp")

func readStamp(tx *bbolt.Tx) (stamp, error) {
	var s stamp
	bucket := tx.Bucket([]byte(stampTable))
	if bucket == nil || json.Unmarshal(bucket.Get([]byte(stampKey)), &s) != nil || s.Format < 1 || !s.Site.Valid() {
		return s, errNoStamp
	}
	return s, nil
}

func (s stamp) write(tx *bbolt.Tx) error {
	_, err := Change{stampTable, stampKey, s}.apply(tx)
	return err
}

// stampAnew vouches for the pairs as they are.
func stampAnew(tx *bbolt.Tx, site dht.Site) error {
	sum, err := sumPairs(tx, site)
	if err != nil {
		return err
	}
	return stamp{Format, site, sum}.write(tx)
}

// checksum is 0 for a pair that does not exist.
func checksum(table, key, value []byte) uint64 {
	if value == nil {
		return 0
	}
	hash := xxhash.New()
	_, _ = fmt.Fprintf(hash, "%q%q", table, key) // a hash takes every write
	_, _ = hash.Write(value)
	return hash.Sum64()
}

func sumPairs(tx *bbolt.Tx, site dht.Site) (uint64, error) {
	sum := xxhash.Sum64(fmt.Appendf(nil, "%d %s", Format, site))
	err := tx.ForEach(func(table []byte, bucket *bbolt.Bucket) error {
		return bucket.ForEach(func(key, value []byte) error {
			if string(table) != stampTable || string(key) != stampKey {
				sum += checksum(table, key, value)
			}
			return nil
		})
	})
	return sum, err
}

// inspect returns the stamp of a store that is whole. It never writes.
func inspect(path string) (found stamp, err error) {
	if err := checkLength(path); err != nil {
		return found, err
	}
	// Opened like this, bbolt takes the lock and reads only the two meta pages.
	db, err := bbolt.Open(path, 0, &bbolt.Options{Timeout: lockWait, ReadOnly: true})
	if err != nil {
		return found, err
	}
	defer db.Close()
	file, err := os.ReadFile(path)
	if err != nil {
		return found, err
	}
	if err := checkPages(file); err != nil {
		return found, err
	}
	err = db.View(func(tx *bbolt.Tx) error {
		found, err = checkPairs(tx)
		return err
	})
	return found, err
}

func checkPairs(tx *bbolt.Tx) (stamp, error) {
	var disorder error
	for range tx.Check() { // its own words quote keys at any length
		disorder = errors.New("its pages do not fit together")
	}
	found, err := readStamp(tx)
	if err := cmp.Or(disorder, err); err != nil {
		return found, err
	}
	sum, err := sumPairs(tx, found.Site)
	if err != nil {
		return found, err
	}
	// The sum covers this release's format, so it must fail for any other.
	if (sum == found.Sum) != (found.Format == Format) || found.Format == 1 && found.Sum != 0 {
		return found, errors.New("its checksum is wrong")
	}
	if found.Format == 1 {
		return found, tx.ForEach(checkFormat1Table)
	}
	return found, nil
}

// checkFormat1Table stands in for a checksum: a table whose name is damaged would pass for empty.
func checkFormat1Table(name []byte, _ *bbolt.Bucket) error {
	if !slices.Contains([]string{stampTable, "ledger", "baselines", "checkpoints"}, string(name)) {
		return fmt.Errorf("it has a table %.40q", name)
	}
	return nil
}
