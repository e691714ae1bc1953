package history

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/cespare/xxhash/v2"
	"google.golang.org/protobuf/proto"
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

// use runs work on the file. If that proves damaged, it is replaced by an empty one.
func (s *Store) use(work func() error) error {
	s.replacing.RLock()
	db, err := s.db, s.broken
	if err == nil {
		err = guard(work)
	}
	s.replacing.RUnlock()
	if !errors.Is(err, errDamaged) {
		return err
	}
	s.replacing.Lock()
	defer s.replacing.Unlock()
	if s.db == db && s.broken == nil {
		s.broken = s.startAfresh(err)
	}
	return err
}

// startAfresh keeps a damaged file under another name. Past answers are no reason
// to stop measuring.
func (s *Store) startAfresh(cause error) error {
	if s.scratch != nil {
		return cause
	}
	// A panic may have left bbolt's locks held, so that closing it would never return.
	// Its map of the file stays until the process ends.
	aside := s.path + ".damaged-" + time.Now().UTC().Format("20060102T150405.000Z")
	_ = s.file.Close() // bbolt has done so if it refused the file
	if err := os.Rename(s.path, aside); err != nil {
		return fmt.Errorf("%s is damaged, and cannot be set aside: %w; remove it to start with no history", s.path, err)
	}
	s.log.Error("history is damaged, so it is set aside and starts empty", "file", aside, "cause", cause)
	return s.open()
}

// bbolt does not check its values, and a changed bit would make a range false. So each
// ends in a checksum, of its key too.
const checksumSize = 4

func checksum(key, value []byte) uint32 {
	return uint32(xxhash.Sum64(key)*31 + xxhash.Sum64(value))
}

func seal(key []byte, r *Record) ([]byte, error) {
	value, err := proto.Marshal(r)
	return binary.BigEndian.AppendUint32(value, checksum(key, value)), err
}

// unseal returns nil for a value that has been damaged.
func unseal(key, value []byte) *Record {
	r, end := &Record{}, len(value)-checksumSize
	if end < 0 || binary.BigEndian.Uint32(value[end:]) != checksum(key, value[:end]) || proto.Unmarshal(value[:end], r) != nil {
		return nil
	}
	return r
}
