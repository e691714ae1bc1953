package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"os"
)

// bbolt trusts its file. It follows page numbers and offsets through mapped memory,
// also in its own Check, so a wrong one ends in a memory fault or an endless loop
// that no caller can catch. This file follows them first, with bounds.

// The layout of a bbolt file, version 2.
const (
	// A page begins with its number (8 bytes), kind (2), count of elements (2) and
	// count of further pages that it runs over (4).
	pageHeader = 16
	// A branch's element is its key's offset (4) and length (4), and a page number (8).
	// A leaf's is its flags (4), its key's offset (4) and length (4), and its value's length (4).
	elementSize = 16
	// A table's value begins with its root page (8) and a counter (8). If the root is 0,
	// a leaf follows in place.
	tableHeader = 16

	branchPage, leafPage, freelistPage = 0x01, 0x02, 0x10
	tableFlag                          = 0x01
	longFreelist                       = 0xffff // the true count is then the first element

	// Offsets in the two meta pages that begin the file.
	metaPageSize, metaRoot, metaFreelist, metaPages, metaTransaction, metaChecksum = 24, 32, 48, 56, 64, 72
	metaEnd                                                                        = 80
)

var errCutShort = errors.New("it is empty or cut short")

func read16(b []byte) uint64 { return uint64(binary.NativeEndian.Uint16(b)) }
func read32(b []byte) uint64 { return uint64(binary.NativeEndian.Uint32(b)) }
func read64(b []byte) uint64 { return binary.NativeEndian.Uint64(b) }

// checkLength makes sure that the file has both its meta pages.
func checkLength(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if info.Size() < metaEnd {
		return errCutShort
	}
	meta := make([]byte, metaEnd)
	if _, err := file.ReadAt(meta, 0); err != nil {
		return err
	}
	if !validMeta(meta) {
		return badPage(0)
	}
	if uint64(info.Size()) < 2*read32(meta[metaPageSize:]) {
		return errCutShort
	}
	return nil
}

func validMeta(meta []byte) bool {
	hash := fnv.New64a()
	hash.Write(meta[pageHeader:metaChecksum])
	return hash.Sum64() == read64(meta[metaChecksum:])
}

func badPage(number uint64) error { return fmt.Errorf("page %d cannot be read", number) }

// checkPages takes a file that has passed checkLength.
func checkPages(file []byte) error {
	size := read32(file[metaPageSize:])
	meta, other := file, file[size:]
	// bbolt would go by the remaining meta page, and so might silently undo the last write.
	if !validMeta(other) {
		return badPage(1)
	}
	if read64(other[metaTransaction:]) > read64(meta[metaTransaction:]) {
		meta = other
	}
	count := read64(meta[metaPages:])
	if count > uint64(len(file))/size {
		return errCutShort
	}
	w := walk{file: file, size: size, visited: make([]bool, count)}
	if err := w.freelist(read64(meta[metaFreelist:])); err != nil {
		return err
	}
	return w.tree(read64(meta[metaRoot:]), true)
}

// A walk visits each page at most once.
type walk struct {
	file    []byte
	size    uint64 // of a page
	visited []bool
}

// page returns nil for one that is out of place.
func (w walk) page(number uint64) []byte {
	count := uint64(len(w.visited))
	if number >= count || w.visited[number] {
		return nil
	}
	w.visited[number] = true
	page := w.file[number*w.size:]
	length := 1 + read32(page[12:])
	if read64(page) != number || number+length > count {
		return nil
	}
	return page[:length*w.size]
}

func (w walk) freelist(number uint64) error {
	page := w.page(number)
	if page == nil || read16(page[8:]) != freelistPage {
		return badPage(number)
	}
	count, list := read16(page[10:]), page[pageHeader:]
	if count == longFreelist {
		count, list = read64(list), list[8:]
	}
	if count > uint64(len(list))/8 {
		return badPage(number)
	}
	for i := range count {
		if free := read64(list[8*i:]); free < 2 || free >= uint64(len(w.visited)) {
			return badPage(number)
		}
	}
	return nil
}

// tree checks a page and all below it. The top tree holds tables, and those hold records.
func (w walk) tree(number uint64, top bool) error {
	page := w.page(number)
	if page == nil || read16(page[8:]) != branchPage {
		return w.leaf(number, page, top)
	}
	count := read16(page[10:])
	if count == 0 || pageHeader+count*elementSize > uint64(len(page)) {
		return badPage(number)
	}
	for i := range count {
		element := page[pageHeader+i*elementSize:]
		if read32(element)+read32(element[4:]) > uint64(len(element)) {
			return badPage(number)
		}
		if err := w.tree(read64(element[8:]), top); err != nil {
			return err
		}
	}
	return nil
}

func (w walk) leaf(number uint64, page []byte, top bool) error {
	if len(page) < pageHeader || read16(page[8:]) != leafPage {
		return badPage(number)
	}
	count := read16(page[10:])
	if pageHeader+count*elementSize > uint64(len(page)) {
		return badPage(number)
	}
	for i := range count {
		element := page[pageHeader+i*elementSize:]
		isTable, keyLength := read32(element)&tableFlag != 0, read32(element[8:])
		start := read32(element[4:]) + keyLength
		end := start + read32(element[12:])
		if isTable != top || keyLength == 0 || end > uint64(len(element)) {
			return badPage(number)
		}
		if !isTable {
			continue
		}
		if err := w.table(number, element[start:end]); err != nil {
			return err
		}
	}
	return nil
}

func (w walk) table(number uint64, value []byte) error {
	if len(value) < tableHeader {
		return badPage(number)
	}
	if root := read64(value); root != 0 {
		return w.tree(root, false)
	}
	return w.leaf(number, value[tableHeader:], false)
}
