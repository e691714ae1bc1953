package history

import (
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"io"
	"slices"
)

// This file reads bbolt's pages without bbolt, which trusts every byte of them: a bad
// one can make it panic, loop, or write over a page that is in use.

// The layout of a bbolt file, whose numbers are in the machine's byte order.
const (
	pageSize         = 4096
	pageHeaderSize   = 16
	elementSize      = 16
	bucketHeaderSize = 16
	metaPages        = 2

	branchPage   = 0x01
	leafPage     = 0x02
	freelistPage = 0x10
)

var native = binary.NativeEndian

// A pageFile reads nothing beyond its end, whatever the pages say.
type pageFile struct {
	io.ReaderAt
	pages uint64
}

// A page is a header and what follows it. The nil page could not be read, and is of no kind.
type page []byte

// read gives a page with its overflow pages, or nil.
func (f pageFile) read(id uint64) page {
	p := f.span(id, 1)
	if p == nil || native.Uint64(p) != id {
		return nil
	}
	if overflow := native.Uint32(p[12:]); overflow > 0 {
		return f.span(id, 1+uint64(overflow))
	}
	return p
}

func (f pageFile) span(id, count uint64) page {
	if id >= f.pages || count > f.pages-id {
		return nil
	}
	p := make(page, count*pageSize)
	if _, err := f.ReadAt(p, int64(id*pageSize)); err != nil {
		return nil
	}
	return p
}

func (p page) is(kind uint16) bool { return len(p) >= pageHeaderSize && native.Uint16(p[8:]) == kind }
func (p page) count() int          { return int(native.Uint16(p[10:])) }

// An element is a key, with a value in a leaf and a child in a branch.
type element struct {
	key, value []byte
	flags      uint32
	child      uint64
}

// elements gives those of a leaf or branch that lie within it, and whether that is all.
func (p page) elements() (elements []element, all bool) {
	if !p.is(leafPage) && !p.is(branchPage) {
		return nil, false
	}
	for i := range min(p.count(), (len(p)-pageHeaderSize)/elementSize) {
		at := p[pageHeaderSize+i*elementSize:]
		field := func(n int) uint64 { return uint64(native.Uint32(at[4*n:])) }
		e := element{flags: native.Uint32(at)}
		start, keySize, valueSize := field(1), field(2), field(3)
		if p.is(branchPage) {
			e = element{child: native.Uint64(at[8:])}
			start, keySize, valueSize = field(0), field(1), 0
		}
		if start+keySize+valueSize <= uint64(len(at)) {
			e.key, e.value = at[start:][:keySize], at[start+keySize:][:valueSize]
			elements = append(elements, e)
		}
	}
	return elements, len(elements) == p.count()
}

// freeIDs gives the pages that a freelist names, and whether it is one.
func (p page) freeIDs() (ids []uint64, ok bool) {
	if !p.is(freelistPage) {
		return nil, false
	}
	count, list := uint64(p.count()), p[pageHeaderSize:]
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

// A meta describes the file as one of the last two transactions left it.
type meta struct{ root, freelist, pages, transaction uint64 }

// metas gives those that pass their checksum, the latest first.
func (f pageFile) metas() (metas []meta) {
	for id := range uint64(metaPages) {
		p := f.span(id, 1)
		if p == nil {
			continue
		}
		body := p[pageHeaderSize:]
		field := func(n int) uint64 { return native.Uint64(body[8*n:]) }
		sum := fnv.New64a()
		sum.Write(body[:7*8])
		if sum.Sum64() == field(7) {
			metas = append(metas, meta{root: field(2), freelist: field(4), pages: field(5), transaction: field(6)})
		}
	}
	slices.SortFunc(metas, func(a, b meta) int { return cmp.Compare(b.transaction, a.transaction) })
	return metas
}
