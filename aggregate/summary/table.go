package summary

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"unsafe"
)

// The secrets keep those who send traffic from choosing keys that collide. No
// result depends on them.
var (
	seed   = maphash.MakeSeed()
	secret = [2]uint64{maphash.Comparable(seed, 0), maphash.Comparable(seed, 1) | 1}
)

const (
	shortKey = 7                  // bytes that fit in a stamp beside their number
	hashed   = 0xff << 56         // marks the stamp of a longer key
	golden   = 0x9e3779b97f4a7c15 // 2^64 over the golden ratio, whose multiples spread well
	minCells = 1 << 4
)

// A Key is some bytes, ready to be found in any Table. It refers to them only
// if they are over seven: an IPv4 address, a prefix or a port is all in its stamp.
//
// At four words it travels in registers. With a slice it would not, and its copies would stall the processor.
type Key struct {
	stamp uint64
	hash  uint32
	long  string // a view of bytes that may change: never hand it out, or make a Key the key of a map
}

// KeyOf does not copy b.
func KeyOf(b []byte) Key {
	if len(b) > shortKey {
		return stamped(maphash.Bytes(seed, b)|hashed, b)
	}
	return stamped(pack(b), nil)
}

func stamped(stamp uint64, long []byte) Key {
	return Key{stamp, hashOf(stamp), unsafe.String(unsafe.SliceData(long), len(long))}
}

func pack(short []byte) uint64 {
	n := len(short)
	stamp := uint64(n) << 56
	if n >= 4 { // the two halves may overlap
		return stamp | uint64(binary.LittleEndian.Uint32(short)) | uint64(binary.LittleEndian.Uint32(short[n-4:]))<<(8*(n-4))
	}
	for i, c := range short {
		stamp |= uint64(c) << (8 * i)
	}
	return stamp
}

// Append adds the key's bytes to b.
func (k Key) Append(b []byte) []byte {
	if k.long != "" {
		return append(b, k.long...)
	}
	return binary.LittleEndian.AppendUint64(b, k.stamp)[:len(b)+int(k.stamp>>56)]
}

func (k Key) String() string { return string(k.Append(make([]byte, 0, 64))) }

func hashOf(stamp uint64) uint32 {
	hi, lo := bits.Mul64(stamp^secret[0], secret[1])
	return uint32((hi ^ lo) * golden >> 32)
}

// A Place is where a Table keeps a key, for as long as it does.
type Place uint32

// A Table is a map from keys to values, made for a site's busiest loop. Unlike
// a Go map it allocates nothing for a key, hashes it once for all tables, and
// leaves the collector nothing to scan. The zero value is empty.
// Invariant: at most half of the cells are in use.
type Table[V any] struct {
	cells []cell // an index with linear probing
	rows  []row[V]
	free  []Place
	texts texts
}

type cell struct {
	hash uint32
	row  uint32 // its place plus 1; 0 in an empty cell
}

type row[V any] struct {
	stamp uint64
	text  span
	value V
}

// Len counts the keys.
func (t *Table[V]) Len() int { return len(t.rows) - len(t.free) }

// End is past every place in use. Until the first deletion, places are given out
// in order from 0. One that is not in use holds the zero value.
func (t *Table[V]) End() Place { return Place(len(t.rows)) }

// At is valid until the next Insert.
func (t *Table[V]) At(p Place) *V { return &t.rows[p].value }

// Key is valid until the table next changes.
func (t *Table[V]) Key(p Place) Key {
	r := &t.rows[p]
	if r.text.size == 0 {
		return stamped(r.stamp, nil)
	}
	return stamped(r.stamp, t.texts.at(r.text))
}

// Find returns the place of a key, if it has one.
func (t *Table[V]) Find(k Key) (Place, bool) {
	if len(t.cells) == 0 {
		return 0, false
	}
	hash, mask := k.hash, uint32(len(t.cells)-1)
	for i := hash & mask; t.cells[i].row != 0; i = (i + 1) & mask {
		if c := t.cells[i]; c.hash == hash {
			if r := &t.rows[c.row-1]; r.stamp == k.stamp && (k.long == "" || k.long == string(t.texts.at(r.text))) {
				return Place(c.row - 1), true
			}
		}
	}
	return 0, false
}

// Insert adds a key that the table lacks, and copies its bytes.
func (t *Table[V]) Insert(k Key, value V) Place {
	if 2*t.Len() >= len(t.cells) {
		t.grow()
	}
	p := t.End()
	if last := len(t.free) - 1; last >= 0 {
		p, t.free = t.free[last], t.free[:last]
		t.expectFree()
	} else {
		t.rows = append(t.rows, row[V]{})
	}
	r := &t.rows[p]
	r.stamp, r.value = k.stamp, value
	if k.long != "" {
		r.text = t.texts.add(k.long)
	}
	t.index(cell{k.hash, uint32(p) + 1})
	return p
}

// grow doubles the rows along with the cells, where append would copy them
// several times as often.
func (t *Table[V]) grow() {
	old := t.cells
	t.cells = make([]cell, max(2*len(old), minCells))
	clear(t.cells) // a new page that is read before it is written faults twice
	t.rows = append(make([]row[V], 0, len(t.cells)/2), t.rows...)
	for _, c := range old {
		if c.row != 0 {
			t.index(c)
		}
	}
}

func (t *Table[V]) index(c cell) {
	mask := uint32(len(t.cells) - 1)
	i := c.hash & mask
	for t.cells[i].row != 0 {
		i = (i + 1) & mask
	}
	t.cells[i] = c
}

// delete moves later cells back over the gap, so that no tombstones build up.
func (t *Table[V]) delete(p Place) {
	r, mask := &t.rows[p], uint32(len(t.cells)-1)
	gap := hashOf(r.stamp) & mask
	for t.cells[gap].row != uint32(p)+1 {
		gap = (gap + 1) & mask
	}
	for i := (gap + 1) & mask; t.cells[i].row != 0; i = (i + 1) & mask {
		if strayed := (i - t.cells[i].hash) & mask; strayed >= (i-gap)&mask {
			t.cells[gap], gap = t.cells[i], i
		}
	}
	t.cells[gap] = cell{}
	t.texts.remove(r.text)
	*r, t.free = row[V]{}, append(t.free, p)
}

// Reset empties the table and keeps its memory.
func (t *Table[V]) Reset() {
	clear(t.cells)
	t.rows, t.free = t.rows[:0], t.free[:0]
	t.texts.reset()
}
