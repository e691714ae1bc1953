// Package boltfile reads the pages of a bbolt file, within bounds and without bbolt.
//
// bbolt trusts every byte of its file, also in its own Check. A bad one can make it panic,
// loop, or write over a page that is in use. So a file is read with this package first.
package boltfile

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"io"
	"slices"
)

// The layout of a bbolt file, version 2, whose numbers are in the machine's byte order.
const (
	HeaderSize  = 16 // of a page: its number (8), kind (2), count of elements (2) and of overflow pages (4)
	ElementSize = 16
	MetaPages   = 2

	bucketHeaderSize = 16 // its root (8) and sequence (8)
	bucketFlag       = 0x01
	metaFields       = 8 // of 8 bytes each; the last is the checksum
)

// The kinds of page.
const (
	Branch   = 0x01
	Leaf     = 0x02
	Freelist = 0x10
)

var native = binary.NativeEndian

// A File reads nothing beyond its Pages, whatever they say.
type File struct {
	io.ReaderAt
	PageSize, Pages uint64
}

// A Page is a header and what follows it. The nil Page could not be read, and is of no kind.
type Page []byte

// Page gives one with its overflow pages, or nil.
func (f File) Page(id uint64) Page {
	p := f.span(id, 1)
	if p == nil || native.Uint64(p) != id {
		return nil
	}
	if overflow := native.Uint32(p[12:]); overflow > 0 {
		return f.span(id, 1+uint64(overflow))
	}
	return p
}

func (f File) span(id, count uint64) Page {
	if id >= f.Pages || count > f.Pages-id {
		return nil
	}
	p := make(Page, count*f.PageSize)
	if _, err := f.ReadAt(p, int64(id*f.PageSize)); err != nil {
		return nil
	}
	return p
}

// Is reports whether the page is of a kind.
func (p Page) Is(kind uint16) bool { return len(p) >= HeaderSize && native.Uint16(p[8:]) == kind }

// Count is how many elements the page says that it has.
func (p Page) Count() int { return int(native.Uint16(p[10:])) }

// An Element is a key, with a value in a leaf and a child in a branch.
type Element struct {
	Key, Value []byte
	Flags      uint32
	Child      uint64
}

// Elements gives those of a leaf or branch that lie within it, and whether that is all.
func (p Page) Elements() (elements []Element, all bool) {
	if !p.Is(Leaf) && !p.Is(Branch) {
		return nil, false
	}
	for i := range min(p.Count(), (len(p)-HeaderSize)/ElementSize) {
		at := p[HeaderSize+i*ElementSize:]
		field := func(n int) uint64 { return uint64(native.Uint32(at[4*n:])) }
		e := Element{Flags: native.Uint32(at)}
		start, keySize, valueSize := field(1), field(2), field(3)
		if p.Is(Branch) {
			e = Element{Child: native.Uint64(at[8:])}
			start, keySize, valueSize = field(0), field(1), 0
		}
		if start+keySize+valueSize <= uint64(len(at)) {
			e.Key, e.Value = at[start:][:keySize], at[start+keySize:][:valueSize]
			elements = append(elements, e)
		}
	}
	return elements, len(elements) == p.Count()
}

// A Bucket begins at its Root page. If that is 0, it is all in Inline.
type Bucket struct {
	Root, Sequence uint64
	Inline         Page
}

// Bucket gives the element's value as one, and whether it is.
func (e Element) Bucket() (Bucket, bool) {
	if e.Flags != bucketFlag || len(e.Value) < bucketHeaderSize {
		return Bucket{}, false
	}
	return Bucket{native.Uint64(e.Value), native.Uint64(e.Value[8:]), e.Value[bucketHeaderSize:]}, true
}

// FreeIDs gives the pages that a freelist names, and whether it is one.
func (p Page) FreeIDs() (ids []uint64, ok bool) {
	if !p.Is(Freelist) {
		return nil, false
	}
	count, list := uint64(p.Count()), p[HeaderSize:]
	if count == 0xffff { // too many for the header
		count, list = native.Uint64(list), list[8:]
	}
	if count > uint64(len(list)/8) {
		return nil, false
	}
	for i := range count {
		ids = append(ids, native.Uint64(list[8*i:]))
	}
	return ids, true
}

// A Meta describes the file as one of the last two transactions left it.
type Meta struct{ PageSize, Root, Freelist, Pages, Transaction uint64 }

// ReadMeta reads the meta page at an offset, and reports whether it passes its checksum.
func ReadMeta(file io.ReaderAt, offset uint64) (Meta, bool) {
	body := make([]byte, 8*metaFields)
	if _, err := file.ReadAt(body, int64(offset+HeaderSize)); err != nil {
		return Meta{}, false
	}
	field := func(n int) uint64 { return native.Uint64(body[8*n:]) }
	sum := fnv.New64a()
	sum.Write(body[:8*(metaFields-1)])
	m := Meta{Root: field(2), Freelist: field(4), Pages: field(5), Transaction: field(6)}
	m.PageSize = uint64(native.Uint32(body[8:]))
	return m, sum.Sum64() == field(metaFields-1)
}

// Metas gives those that pass their checksum, the latest first.
func (f File) Metas() (metas []Meta) {
	for id := range min(MetaPages, f.Pages) {
		if m, ok := ReadMeta(f, id*f.PageSize); ok {
			metas = append(metas, m)
		}
	}
	slices.SortFunc(metas, func(a, b Meta) int { return cmp.Compare(b.Transaction, a.Transaction) })
	return metas
}
