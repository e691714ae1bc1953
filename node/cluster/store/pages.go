package store

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/treeline-net/treeline/node/cluster/store/boltfile"
)

// bbolt trusts its file. It follows page numbers and offsets through mapped memory,
// also in its own Check, so a wrong one ends in a memory fault or an endless loop
// that no caller can catch. This file follows them first, with bounds.

var errCutShort = errors.New("it is empty or cut short")

func badPage(number uint64) error { return fmt.Errorf("page %d cannot be read", number) }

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
	const leastPage = 512
	if info.Size() < leastPage {
		return errCutShort
	}
	first, valid := boltfile.ReadMeta(file, 0)
	if !valid {
		return badPage(0)
	}
	if uint64(info.Size()) < boltfile.MetaPages*first.PageSize {
		return errCutShort
	}
	return nil
}

// checkPages takes a file that has passed checkLength.
func checkPages(content []byte) error {
	file := boltfile.File{ReaderAt: bytes.NewReader(content), Pages: boltfile.MetaPages}
	first, _ := boltfile.ReadMeta(file, 0)
	file.PageSize = first.PageSize
	metas := file.Metas()
	// bbolt would go by the remaining meta page, and so might silently undo the last write.
	if len(metas) < boltfile.MetaPages {
		return badPage(1)
	}
	meta := metas[0]
	if meta.Pages > uint64(len(content))/file.PageSize {
		return errCutShort
	}
	file.Pages = meta.Pages
	w := walk{file: file, visited: map[uint64]bool{}}
	if err := w.freelist(meta.Freelist); err != nil {
		return err
	}
	return w.tree(meta.Root, true)
}

// A walk visits each page at most once.
type walk struct {
	file    boltfile.File
	visited map[uint64]bool
}

// page returns nil for one that is out of place.
func (w walk) page(number uint64) boltfile.Page {
	if w.visited[number] {
		return nil
	}
	w.visited[number] = true
	return w.file.Page(number)
}

func (w walk) freelist(number uint64) error {
	ids, ok := w.page(number).FreeIDs()
	if !ok {
		return badPage(number)
	}
	for _, free := range ids {
		if free < boltfile.MetaPages || free >= w.file.Pages {
			return badPage(number)
		}
	}
	return nil
}

// tree checks a page and all below it. The top tree holds tables, and those hold pairs.
func (w walk) tree(number uint64, top bool) error {
	page := w.page(number)
	if !page.Is(boltfile.Branch) {
		return w.leaf(number, page, top)
	}
	elements, all := page.Elements()
	if !all || len(elements) == 0 {
		return badPage(number)
	}
	for _, e := range elements {
		if err := w.tree(e.Child, top); err != nil {
			return err
		}
	}
	return nil
}

func (w walk) leaf(number uint64, page boltfile.Page, top bool) error {
	elements, all := page.Elements()
	if !all || !page.Is(boltfile.Leaf) {
		return badPage(number)
	}
	for _, e := range elements {
		table, isTable := e.Bucket()
		var err error
		switch {
		case len(e.Key) == 0, isTable != top, !isTable && e.Flags != 0:
			err = badPage(number)
		case !isTable:
		case table.Root != 0:
			err = w.tree(table.Root, false)
		default:
			err = w.leaf(number, table.Inline, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
