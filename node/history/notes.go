package history

import (
	"encoding/binary"
	"slices"
	"strconv"

	"go.etcd.io/bbolt"
)

// recordBucket has the records, and the notes. Their keys begin with a byte that no tick's does.
var recordBucket = []byte("records")

const notePrefix, recordPrefix = "\xfe", "\xff"

// A note is a text that the file keeps about itself. A salvage loses them all.
type note string

const (
	unfoldedNote note = "unfolded since"
	maskNote     note = "obeys the mask"
)

func (n note) key() []byte { return []byte(notePrefix + n) }

func (n note) text(tx *bbolt.Tx) string {
	value := tx.Bucket(recordBucket).Get(n.key())
	if !sealed(n.key(), value) {
		return ""
	}
	return string(value[:len(value)-checksumSize])
}

func (n note) set(tx *bbolt.Tx, text string) error {
	value := binary.BigEndian.AppendUint32([]byte(text), checksum(n.key(), []byte(text)))
	return store(tx.Bucket(recordBucket), n.key(), value)
}

func (n note) erase(tx *bbolt.Tx) error { return remove(tx.Bucket(recordBucket), n.key()) }

func (n note) tick(tx *bbolt.Tx) (tick int64, noted bool) {
	tick, err := strconv.ParseInt(n.text(tx), 10, 64)
	return tick, err == nil
}

func (n note) setTick(tx *bbolt.Tx, tick int64) error { return n.set(tx, strconv.FormatInt(tick, 10)) }

func (t tier) horizonNote() note { return note(slices.Concat([]byte("dropped from "), t.name)) }

// horizon is the latest step that the tier has dropped for its age. An older row that arrives
// late stays out, since the rows that are lacking after it would pass for lost.
func (t tier) horizon(tx *bbolt.Tx) int64 {
	tick, _ := t.horizonNote().tick(tx)
	return tick
}
