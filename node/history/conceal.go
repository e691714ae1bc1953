package history

import (
	"bytes"
	"context"
	"errors"
	"time"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/node/cluster/store/boltfile"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/sleep"
)

// Obey has all that is written from now on pass through withhold, which must take out what a
// mask hides. If the file may hold more than that mask shows, it is rewritten first, and its damaged
// copies are removed. The records must have been saved under the mask.
func (s *Store) Obey(ctx context.Context, m mask.Mask, withhold func(*Row) *Row) error {
	if s == nil {
		return nil
	}
	obeyed := mask.None
	err := s.writing(func() error {
		s.withhold = withhold
		return s.db.View(func(tx *bbolt.Tx) error {
			obeyed, _ = mask.Parse(maskNote.text(tx))
			return nil
		})
	})
	if err != nil || obeyed == m {
		return err
	}
	if !obeyed.Covers(m) {
		if err := s.rewrite(ctx); err != nil {
			return err
		}
	}
	return s.writing(func() error {
		return s.db.Update(func(tx *bbolt.Tx) error { return maskNote.set(tx, m.String()) })
	})
}

// conceal is for whoever holds the lock on flushing.
func (s *Store) conceal(r *Row) *Row {
	if s.withhold == nil {
		return r
	}
	return s.withhold(r)
}

// rewrite conceals every row, in batches between which others can write.
func (s *Store) rewrite(ctx context.Context) error {
	for _, t := range tiers {
		for next := tickKey(0); next != nil; {
			err := s.writing(func() error {
				return s.db.Update(func(tx *bbolt.Tx) (err error) {
					next, err = s.rewriteSome(t.bucket(tx), next)
					return err
				})
			})
			if err := errors.Join(err, ctx.Err()); err != nil {
				return err
			}
		}
	}
	return errors.Join(s.wipe(), s.removeDamaged())
}

// rewriteSome conceals the rows from a key on, and returns the key of the first that it left.
func (s *Store) rewriteSome(bucket *bbolt.Bucket, from []byte) (next []byte, _ error) {
	var changed []boltfile.Element
	cursor := bucket.Cursor()
	key, value := cursor.Seek(from)
	for read := 0; key != nil && read < s.batchBytes(); key, value = cursor.Next() {
		read += len(key) + len(value)
		r := unseal(key, value)
		if r == nil {
			continue
		}
		if concealed := s.conceal(r); concealed != r {
			value, err := seal(key, concealed)
			if err != nil {
				return nil, err
			}
			changed = append(changed, boltfile.Element{Key: bytes.Clone(key), Value: value})
		}
	}
	next = bytes.Clone(key)
	for _, e := range changed {
		if err := store(bucket, e.Key, e.Value); err != nil {
			return nil, err
		}
	}
	return next, nil
}

// wipe fills the free pages with zeros, since bbolt leaves in them what they held.
func (s *Store) wipe() error {
	s.replacing.Lock() // a reader may still be in one
	defer s.replacing.Unlock()
	if s.db == nil {
		return s.broken
	}
	info, err := s.file.Stat()
	if err != nil {
		return err
	}
	file := boltfile.File{ReaderAt: s.file, PageSize: pageSize, Pages: uint64(info.Size() / pageSize)}
	found := surveyFile(file) // so that no page in use is wiped on a bad freelist's word
	if found.damage != nil {
		return found.damage
	}
	zeros := make([]byte, pageSize)
	for id := range found.free {
		if _, err := s.file.WriteAt(zeros, int64(id)*pageSize); err != nil {
			return err
		}
	}
	return s.file.Sync()
}

// followMask keeps the file and the records within the cluster's mask. What that hides is gone for good.
func (k *Keeper) followMask(ctx context.Context) {
	obeyed, known := mask.None, false
	for range every(ctx, flushInterval) {
		m := k.policy().Mask
		if known && m == obeyed || !k.Metrics.Current().Mask.Covers(m) {
			continue
		}
		k.table().obey(m)
		err := k.Store.Save(k.table(), k.Overlay.Now())
		if err == nil {
			err = k.Store.Obey(ctx, m, k.withholder(m))
		}
		if err != nil && ctx.Err() == nil && m != mask.None {
			k.Log.Warn("history still holds addresses from before the mask", "cause", err)
			sleep.For(ctx, time.Minute)
		}
		obeyed, known = m, err == nil
	}
}

// withholder returns what takes from a row the keys that a mask hides, or nil if it hides none.
func (k *Keeper) withholder(m mask.Mask) func(*Row) *Row {
	if m == mask.None {
		return nil
	}
	hidden := func(key string) bool { return exceeds(key, m) }
	return func(r *Row) *Row {
		metrics := k.Metrics.Current()
		present := metrics.Find(r.GetAnswer().GetMetric())
		if present != nil && present.Hash() == specOf(r) && metrics.Mask.Covers(m) {
			return r
		}
		return withholdKeys(r, hidden)
	}
}
