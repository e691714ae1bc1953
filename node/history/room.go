package history

import (
	"cmp"
	"errors"
	"slices"

	"go.etcd.io/bbolt"
)

// makeRoom drops rows until a quarter of the limit is free, for the next write
// and the pages that bbolt copies. It frees a little more, so that it is seldom needed.
func (s *Store) makeRoom(now int64) error { return s.dropDownTo(s.limit/4*3, now) }

// dropDownTo drops rows until no more than so many bytes are in use. With a now of 0,
// the earliest count as the oldest.
func (s *Store) dropDownTo(most, now int64) error {
	for {
		var used int64
		if err := s.db.View(func(tx *bbolt.Tx) error {
			used = tx.Size() - int64(s.db.Stats().FreeAlloc)
			return nil
		}); err != nil || used <= most {
			return err
		}
		size := max(s.limit/64, (used-s.limit)/4)
		if err := s.db.Update(func(tx *bbolt.Tx) error { return dropOldest(tx, now, size) }); err != nil {
			return err
		}
	}
}

// dropOldest takes so many bytes from the tier that is largest for its share.
func dropOldest(tx *bbolt.Tx, now, size int64) error {
	t := slices.MaxFunc(tiers, func(a, b tier) int {
		return cmp.Compare(a.bucket(tx).Sequence()*b.share, b.bucket(tx).Sequence()*a.share)
	})
	bucket := tx.Bucket(t.name)
	var keys [][]byte
	var freed int64
	cursor := bucket.Cursor()
	for key, value := seekOldest(cursor, now); key != nil && freed < size; key, value = cursor.Next() {
		keys, freed = append(keys, key), freed+int64(len(key)+len(value))
	}
	if freed == 0 {
		return errors.New("no row is left to drop")
	}
	if last := tickOfKey(keys[len(keys)-1]); now == 0 || last < now {
		if err := t.horizonNote().setTick(tx, last); err != nil {
			return err
		}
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
	key, value = cursor.Seek(tickKey(now + Settling))
	if key != nil && now > 0 && tickOfKey(key)-now > now-tickOfKey(first) {
		return key, value
	}
	return cursor.First()
}
