package history

import (
	"bytes"
	"errors"
	"os"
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

// replaceWith keeps the damaged file under another name.
func (s *Store) replaceWith(draft string) error {
	aside := s.path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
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
	return nil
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
				if !bytes.Equal(t.keyOf(r), e.Key) || len(r.GetAnswer().GetTop()) > t.keys {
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
		p := l.inline
		if p == nil {
			p = s.file.Page(l.id)
		}
		elements, _ := p.Elements()
		for _, e := range elements {
			if err := t.restore(tx, e, coarser); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t tier) restore(tx *bbolt.Tx, e boltfile.Element, coarser []tier) error {
	bucket := tx.Bucket(t.name)
	// Strays can hold one answer twice, with more keys and with fewer.
	if !sealed(e.Key, e.Value) || len(bucket.Get(e.Key)) >= len(e.Value) {
		return nil
	}
	if err := store(bucket, e.Key, e.Value); err != nil {
		return err
	}
	metric, zone, _ := strings.Cut(string(e.Key[tickSize:]), " ")
	for _, c := range coarser {
		if tx.Bucket(c.name).Get(c.key(tickOfKey(e.Key), metric, zone)) != nil {
			continue // as for nearly all, which so need no decoding
		}
		if _, err := c.put(tx.Bucket(c.name), unseal(e.Key, e.Value)); err != nil {
			return err
		}
	}
	return nil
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
