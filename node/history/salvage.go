package history

import (
	"bytes"
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/bbolt"

	"github.com/treeline-net/treeline/node/cluster/store/boltfile"
)

// salvage copies all the sound rows of a damaged file into a new one. Each row has
// its own checksum, so it is found in its leaf even if nothing leads to that any more.
func (s *Store) salvage(old *survey) (draft string, err error) {
	draft = s.path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return "", err
	}
	db, err := s.openBolt(draft)
	if err == nil {
		db.NoSync = true
		err = errors.Join(s.restore(db, old), db.Sync(), db.Close())
	}
	if err != nil {
		_ = os.Remove(draft) // it would keep a disk full
	}
	return draft, err
}

// damagedInfix stands between the file's name and a time, in the name of a damaged copy.
const damagedInfix = ".damaged-"

// replaceWith keeps the damaged file under another name.
func (s *Store) replaceWith(draft string) error {
	aside := s.path + damagedInfix + time.Now().UTC().Format("20060102T150405.000Z")
	if err := os.Rename(s.path, aside); err != nil {
		return err
	}
	if err := os.Rename(draft, s.path); err != nil {
		return err
	}
	s.log.Error("history was damaged; its sound answers are kept, and the rest is a gap",
		"file", s.path, "cause", s.damage, "damaged_copy", aside)
	s.damage = nil
	return nil
}

// removeDamaged removes the files that replaceWith has kept.
func (s *Store) removeDamaged() error {
	if s.scratch != nil {
		return nil
	}
	folder, name := filepath.Split(s.path)
	entries, err := os.ReadDir(filepath.Clean(folder))
	for _, e := range entries {
		if strings.HasPrefix(e.Name(), name+damagedInfix) {
			s.log.Info("removing a damaged copy of history, since no mask can be applied to it", "file", folder+e.Name())
			err = errors.Join(err, os.Remove(folder+e.Name()))
		}
	}
	return err
}

func (s *Store) restore(db *bbolt.DB, old *survey) error {
	const leavesAtOnce = 1024
	if err := db.Update(s.stamp); err != nil {
		return err
	}
	strays := old.strays()
	for i, t := range slices.Backward(tiers) { // the coarser first, for the finer fill in what they lack
		leaves, oldest := old.leavesOf(t, strays)
		if oldest == nil && int64(old.file.Pages)*pageSize < s.limit/2 {
			oldest = make([]byte, tickSize) // the file has had no need to drop anything
		}
		for batch := range slices.Chunk(leaves, leavesAtOnce) {
			if err := db.Update(func(tx *bbolt.Tx) error { return old.copyLeaves(tx, batch, t, tiers[i+1:]) }); err != nil {
				return err
			}
		}
		if err := db.Update(func(tx *bbolt.Tx) error { return t.markOldest(tx, oldest) }); err != nil {
			return err
		}
	}
	return db.Update(func(tx *bbolt.Tx) error {
		return errors.Join(old.restoreRecords(tx.Bucket(recordBucket)), unfoldedNote.setTick(tx, 0))
	})
}

// restoreRecords copies the latest version of each record that is found, in its bucket or in any page astray.
func (s *survey) restoreRecords(bucket *bbolt.Bucket) error {
	var leaves []leaf
	if known := s.tiers[string(recordBucket)]; known != nil {
		leaves = known.leaves
	}
	for id := uint64(boltfile.MetaPages); id < s.file.Pages; id++ {
		if !s.reached[id] {
			leaves = append(leaves, leaf{id: id})
		}
	}
	for _, l := range leaves {
		for _, e := range s.elementsOf(l) {
			r, held := unsealRecord(e.Key, e.Value), unsealRecord(e.Key, bucket.Get(e.Key))
			if r == nil || held != nil && held.GetStamp().GetVersion() >= r.GetStamp().GetVersion() {
				continue
			}
			if err := store(bucket, e.Key, e.Value); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *survey) elementsOf(l leaf) []boltfile.Element {
	p := l.inline
	if p == nil {
		p = s.file.Page(l.id)
	}
	elements, _ := p.Elements()
	return elements
}

// A stray is a leaf that was not reached: one under a bad page, or an old one that is free.
type stray struct {
	leaf
	fits map[string]bool // the tiers that could hold all its rows
}

func (s *survey) strays() (strays []stray) {
	for id := uint64(boltfile.MetaPages); id < s.file.Pages; id++ {
		if s.reached[id] {
			continue
		}
		found := stray{leaf: leaf{id: id}, fits: map[string]bool{}}
		for _, t := range tiers {
			found.fits[string(t.name)] = true
		}
		elements, _ := s.file.Page(id).Elements()
		for _, e := range elements {
			r := unseal(e.Key, e.Value)
			if r == nil {
				continue
			}
			if found.first == nil {
				found.first = bytes.Clone(e.Key)
			}
			for _, t := range tiers {
				if !t.suits(e.Key, r) {
					delete(found.fits, string(t.name))
				}
			}
		}
		if found.first != nil {
			strays = append(strays, found)
		}
	}
	return strays
}

// suits reports whether the tier could have a row under a key.
func (t tier) suits(key []byte, r *Row) bool {
	within := lastTickOf(r) < tickOfKey(key)+max(t.step, CopyStep)
	return isOfStep(key, t.keyOf(r)) && len(r.GetAnswer().GetTop()) <= t.keys && within
}

// leavesOf gives a tier's leaves in order, and its first key if that is known. It leaves
// out the strays that the tier had dropped, for there would be gaps between those.
func (s *survey) leavesOf(t tier, strays []stray) (leaves []leaf, oldest []byte) {
	known := s.tiers[string(t.name)]
	if known != nil {
		leaves, oldest = known.leaves, known.oldest
	}
	for _, found := range strays {
		dropped := known == nil && s.free[found.id] || bytes.Compare(found.first, oldest) < 0
		if found.fits[string(t.name)] && !dropped {
			leaves = append(leaves, found.leaf)
		}
	}
	slices.SortStableFunc(leaves, func(a, b leaf) int { return bytes.Compare(a.first, b.first) })
	return leaves, oldest
}

func (s *survey) copyLeaves(tx *bbolt.Tx, leaves []leaf, t tier, coarser []tier) error {
	for _, l := range leaves {
		for _, e := range s.elementsOf(l) {
			if err := t.restore(tx, e, coarser); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t tier) restore(tx *bbolt.Tx, e boltfile.Element, coarser []tier) error {
	bucket := t.bucket(tx)
	if !sealed(e.Key, e.Value) || !isRowKey(e.Key) {
		return nil
	}
	// Strays can hold one step twice, with more keys or ticks and with fewer.
	if held := unseal(e.Key, bucket.Get(e.Key)); held != nil && !outdoes(unseal(e.Key, e.Value), held) {
		return nil
	}
	if err := store(bucket, e.Key, e.Value); err != nil {
		return err
	}
	tick := tickOfKey(e.Key)
	for _, c := range coarser {
		if tx.Bucket(c.name).Get(append(tickKey(tick-tick%c.step), e.Key[tickSize:]...)) != nil {
			continue // as for nearly all, which so need no decoding
		}
		if err := c.put(tx, unseal(e.Key, e.Value)); err != nil {
			return err
		}
	}
	return nil
}

func outdoes(r, held *Row) bool {
	return cmp.Or(cmp.Compare(runsOf(r).seconds(), runsOf(held).seconds()), inOrder(held, r)) > 0
}

// markOldest notes how far back a tier reached, if it has lost its first rows.
// Their loss would otherwise pass for thinning.
func (t tier) markOldest(tx *bbolt.Tx, oldest []byte) error {
	bucket := tx.Bucket(t.name)
	first, _ := bucket.Cursor().First()
	if len(oldest) < tickSize || first != nil && bytes.Compare(first, oldest) <= 0 {
		return nil
	}
	return store(bucket, oldest[:tickSize], []byte{})
}

// isMark reports whether an element is markOldest's: a tick with no topic and no row.
func isMark(key, value []byte) bool { return len(key) == tickSize && len(value) == 0 }
