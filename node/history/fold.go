package history

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"go.etcd.io/bbolt"
)

// Folding brings rows into the summaries of their steps. That rewrites the last pages of every tier,
// so it is not done at each write. A note in the file says from which tick it is still to be done, and
// the finer tiers have those rows. So a kill loses none, and a file of format 1 is merely one in which
// nothing has been folded yet.

// A folding has the steps that one transaction changes.
type folding struct {
	tx    *bbolt.Tx
	steps map[place]*step
}

type place struct {
	tier int
	key  string
	spec uint64
}

func newFolding(tx *bbolt.Tx) *folding { return &folding{tx, map[place]*step{}} }

// add merges a row into its step in a tier and in all coarser ones, but for those
// that have dropped that time.
func (f *folding) add(r *Row, finest int) {
	of := summaryOf(r)
	for i, t := range tiers {
		if i < finest {
			continue
		}
		key := t.keyOf(r)
		at := place{i, string(key), specOf(r)}
		if f.steps[at] == nil {
			_, held := t.find(f.tx, key, specOf(r))
			if held == nil && tickOfKey(key) <= t.horizon(f.tx) {
				continue
			}
			if held == nil {
				held = r
			}
			f.steps[at] = stepOf(held)
		}
		f.steps[at].add(r, of)
	}
}

// save writes the steps that have changed.
func (f *folding) save() error {
	earliestFirst := func(a, b place) int { return inOrder(f.steps[a].first, f.steps[b].first) }
	for _, at := range slices.SortedFunc(maps.Keys(f.steps), earliestFirst) {
		t := tiers[at.tier]
		key, _ := t.find(f.tx, []byte(at.key), at.spec)
		value, err := seal(key, f.steps[at].row(t.keys))
		if err != nil {
			return err
		}
		if bucket := t.bucket(f.tx); !bytes.Equal(bucket.Get(key), value) {
			if err := store(bucket, key, value); err != nil {
				return err
			}
		}
	}
	return nil
}

// find gives the key and the row of a spec in a step. A step's first spec has the step's
// own key, and any other has that with its hash.
func (t tier) find(tx *bbolt.Tx, key []byte, spec uint64) ([]byte, *Row) {
	bucket := t.bucket(tx)
	held := unseal(key, bucket.Get(key))
	if held == nil || specOf(held) == spec {
		return key, held
	}
	key = fmt.Appendf(slices.Clip(key), " %x", spec)
	return key, unseal(key, bucket.Get(key))
}

// fold merges rows into the file, each from the tier that finest names.
func (s *Store) fold(rows []*Row, finest func(*Row) int) error {
	return s.inBatches(rows, func(tx *bbolt.Tx, batch []*Row) error {
		f := newFolding(tx)
		for _, r := range batch {
			f.add(s.conceal(r), finest(r))
		}
		return f.save()
	})
}

// foldWritten folds the rows that have been written since it last ran.
func (s *Store) foldWritten() error {
	if len(s.unfolded) == 0 {
		return nil
	}
	// A copy may add to what the finest tier had of its tick.
	err := s.fold(s.unfolded, func(r *Row) int { return count(r.GetSummary() == nil) })
	s.unfolded = nil
	if err != nil {
		s.behind = true
		return err
	}
	if s.behind {
		return s.refold()
	}
	return s.db.Update(unfoldedNote.erase)
}

// refold folds what the note says is left, from the file itself.
func (s *Store) refold() error {
	for {
		var left bool
		err := s.db.View(func(tx *bbolt.Tx) error {
			_, left = unfoldedNote.tick(tx)
			return nil
		})
		if err != nil || !left {
			s.behind = err != nil
			return err
		}
		if err := s.db.Update(s.refoldSome); err != nil {
			return err
		}
		// The summaries may take some of the spare room, so that a full file opens whole.
		if err := s.dropDownTo(s.limit/8*7, 0); err != nil {
			return err
		}
	}
}

// refoldSome folds whole steps of the coarsest tier, as many as suit one transaction.
func (s *Store) refoldSome(tx *bbolt.Tx) error {
	since, _ := unfoldedNote.tick(tx)
	f, read := newFolding(tx), 0
	for read < s.batchBytes() {
		next, _ := tiers[len(tiers)-1].bucket(tx).Cursor().Seek(tickKey(since - since%coarsestStep))
		if next == nil {
			if err := f.save(); err != nil {
				return err
			}
			return unfoldedNote.erase(tx)
		}
		since = max(since, tickOfKey(next))
		end := tickOfKey(next) + coarsestStep
		read += f.addStored(since, end)
		since = end
	}
	if err := f.save(); err != nil {
		return err
	}
	return unfoldedNote.setTick(tx, since)
}

// addStored adds each tier's rows of a stretch to the coarser ones, and returns their size.
func (f *folding) addStored(from, to int64) (size int) {
	for i, t := range tiers[:len(tiers)-1] {
		cursor := t.bucket(f.tx).Cursor()
		for key, value := cursor.Seek(tickKey(from)); key != nil && tickOfKey(key) < to; key, value = cursor.Next() {
			if r := unseal(key, value); r != nil {
				f.add(r, i+1)
			}
			size += len(value)
		}
	}
	return size
}

func tickKey(tick int64) []byte { return binary.BigEndian.AppendUint64(nil, uint64(tick)) }
