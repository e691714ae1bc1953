package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.etcd.io/bbolt"
	"google.golang.org/protobuf/proto"

	"github.com/treeline-net/treeline/api/peerv1"
)

// errDamaged marks a failure that lies in the file's contents, and not in the disk or its permissions.
var errDamaged = errors.New("the file is damaged")

// guard makes an error of a panic, or of a fault in mapped memory. bbolt has no
// other way to tell of a bad page.
func guard(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errDamaged, cause)
		}
	}()
	return use()
}

// use runs work on the file. If that proves damaged, it is salvaged and the work runs again.
func (s *Store) use(work func() error) error {
	db, err := s.try(work)
	if db != nil && !errors.Is(err, errDamaged) {
		return err
	}
	s.recoverFrom(db, err)
	_, err = s.try(work)
	return err
}

// try also returns the database that it used, or nil if none is open.
func (s *Store) try(work func() error) (*bbolt.DB, error) {
	s.replacing.RLock()
	defer s.replacing.RUnlock()
	if s.db == nil {
		return nil, s.broken
	}
	return s.db, guard(work)
}

// recoverFrom gives up a damaged database, and opens the file anew if it is time to.
func (s *Store) recoverFrom(db *bbolt.DB, cause error) {
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if db != nil && db == s.db {
		// A panic may have left bbolt's locks held, so that closing it would never return.
		// Its map of the file stays until the process ends.
		_ = s.file.Close()
		s.db, s.damage, s.broken = nil, cause, cause
	}
	if s.db == nil && s.scratch == nil && time.Now().After(s.retry) {
		s.reopen()
	}
}

// bbolt does not check its values, and a changed bit would make a range false. So each
// ends in a checksum, of its key too.
const checksumSize = 4

func checksum(key, value []byte) uint32 {
	return uint32(xxhash.Sum64(key)*31 + xxhash.Sum64(value))
}

func seal(key []byte, m proto.Message) ([]byte, error) {
	value, err := proto.Marshal(m)
	return binary.BigEndian.AppendUint32(value, checksum(key, value)), err
}

func sealed(key, value []byte) bool {
	end := len(value) - checksumSize
	return len(key) > tickSize && end >= 0 && binary.BigEndian.Uint32(value[end:]) == checksum(key, value[:end])
}

func unsealInto(m proto.Message, key, value []byte) bool {
	return sealed(key, value) && proto.Unmarshal(value[:len(value)-checksumSize], m) == nil
}

// unseal returns nil for a value that has been damaged, or is no row.
func unseal(key, value []byte) *Row {
	r := &Row{}
	if !isRowKey(key) || !unsealInto(r, key, value) {
		return nil
	}
	return r
}

// peek is unseal for whoever needs only a row's times. It skips the rest, and so is several times as fast.
func peek(key, value []byte) (tick, unbrokenSince int64, found bool) {
	if !sealed(key, value) {
		return 0, 0, false
	}
	var head peerv1.RowHead
	err := proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(value[:len(value)-checksumSize], &head)
	return head.GetAnswer().GetTime().GetSeconds(), head.GetUnbrokenSince(), err == nil
}

func isRowKey(key []byte) bool { return len(key) > 0 && key[0] < notePrefix[0] }
