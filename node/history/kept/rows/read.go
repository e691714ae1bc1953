package rows

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/parquet-go/parquet-go"
)

// A Page is some rows whose columns are decoded only on demand. It is good until the next one.
type Page interface {
	// Bounds sets the least and the greatest value of some columns, without decoding them.
	Bounds(of Set, lo, hi *Row) error
	// Load returns the rows. Only these columns, and those loaded before, mean anything.
	Load(of Set) (*Batch, error)
}

// Bounds makes a Batch a Page.
func (b *Batch) Bounds(of Set, lo, hi *Row) error {
	b.BoundsOf(0, b.Len, of, lo, hi)
	return nil
}

// BoundsOf is Bounds for some of the rows.
func (b *Batch) BoundsOf(from, until int, of Set, lo, hi *Row) {
	for c := range of.All() {
		least, most := b.Of[c].At(from), b.Of[c].At(from)
		if b.Of[c].Varies() {
			for _, value := range b.Of[c].Values[from:until] {
				least, most = min(least, value), max(most, value)
			}
		}
		lo[c], hi[c] = least, most
	}
}

// Load makes a Batch a Page.
func (b *Batch) Load(Set) (*Batch, error) { return b, nil }

// A File is a Parquet file whose footer has been read.
type File struct{ parquet *parquet.File }

// Open reads a file's footer.
func Open(r io.ReaderAt, size int64) (f *File, err error) {
	defer survive(&err)
	file, err := parquet.OpenFile(r, size,
		parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true), parquet.SkipMagicBytes(true))
	return &File{file}, err
}

// A ReadError says that a file could not be read or decoded.
type ReadError struct{ error }

func (e *ReadError) Unwrap() error { return e.error }

// survive makes any failure a ReadError. The library trusts some numbers that damage can change, and may panic.
func survive(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("it cannot be decoded: %v", cause)
	}
	if *err != nil {
		*err = &ReadError{*err}
	}
}

// Note returns what the writer was given under a key, if anything.
func (f *File) Note(key string) string {
	value, _ := f.parquet.Lookup(key)
	return value
}

// Check says why the file is not the one for which Writer.End gave this checksum, or returns nil.
func (f *File) Check(checksum uint32) error {
	var tail int64
	if groups := f.parquet.Metadata().RowGroups; len(groups) > 0 && len(groups[0].Columns) > 0 {
		tail = groups[0].Columns[0].ColumnIndexOffset
	}
	sum := crc32.NewIEEE()
	_, err := io.Copy(sum, io.NewSectionReader(f.parquet, tail, f.parquet.Size()-tail))
	if err == nil && sum.Sum32() != checksum {
		return errors.New("its footer does not match the checksum in its name")
	}
	return err
}

// A Reader reads files page by page, in memory that it uses again. The zero Reader is ready.
type Reader struct {
	chunks  []parquet.ColumnChunk // of the row group at hand
	cursors [Columns]cursor
	page    int // in the group
	loaded  Set
	batch   Batch
}

// A cursor is what has been read of one column of a row group. Each part is nil until it is needed.
type cursor struct {
	index parquet.ColumnIndex
	pages parquet.Pages
	next  int // the page that pages would give

	dictionary []uint64
}

func (c *cursor) cells(kind *column, dictionary parquet.Dictionary) []uint64 {
	for i := len(c.dictionary); i < dictionary.Len(); i++ {
		c.dictionary = append(c.dictionary, kind.cell(dictionary.Index(int32(i))))
	}
	return c.dictionary
}

// Each calls visit for each page of a file, and stops at its first error.
func (r *Reader) Each(f *File, visit func(Page) error) error {
	defer r.closeGroup()
	for _, group := range f.parquet.RowGroups() {
		r.closeGroup()
		r.chunks = group.ColumnChunks()
		rows := int(group.NumRows())
		for r.page = 0; r.page*PageRows < rows; r.page++ {
			r.batch.Len, r.loaded = min(rows-r.page*PageRows, PageRows), 0
			if err := visit(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *Reader) closeGroup() {
	for c := range r.cursors {
		if pages := r.cursors[c].pages; pages != nil {
			_ = pages.Close() // it only gives buffers back
		}
		r.cursors[c] = cursor{}
	}
}

// Bounds makes a Reader a Page.
func (r *Reader) Bounds(of Set, lo, hi *Row) (err error) {
	defer survive(&err)
	for c := range of.All() {
		lo[c], hi[c], err = r.bounds(c)
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Reader) bounds(c Column) (lo, hi uint64, err error) {
	chunk, at, kind := r.chunks[c].(*parquet.FileColumnChunk), &r.cursors[c], &columns[c]
	if at.index == nil {
		least, most, ok := chunk.Bounds()
		if ok && kind.cell(least) == kind.cell(most) {
			return kind.cell(least), kind.cell(most), nil
		}
		at.index, err = chunk.ColumnIndex()
		if err != nil {
			return 0, 0, err
		}
	}
	page := r.page
	if at.index.NumPages() == 1 { // it may be that of a whole group
		page = 0
	}
	return kind.cell(at.index.MinValue(page)), kind.cell(at.index.MaxValue(page)), nil
}

func (c *column) cell(v parquet.Value) uint64 {
	switch {
	case c.form == float:
		return math.Float64bits(math.Abs(v.Double())) // the least of zeros is written as -0
	case c.form == instant:
		return v.Uint64() / 1000
	case c.form == text:
		number, ok := nameNumber(string(v.ByteArray()))
		if !ok {
			panic(errTooManyNames) // which survive reports
		}
		return number
	case c.bits <= 32:
		return uint64(v.Uint32())
	}
	return v.Uint64()
}

// Load makes a Reader a Page.
func (r *Reader) Load(of Set) (b *Batch, err error) {
	defer survive(&err)
	for c := range (of &^ r.loaded).All() {
		lo, hi, err := r.bounds(c)
		if err == nil && lo != hi {
			err = r.decode(c)
		} else {
			r.batch.Of[c].fill(lo)
		}
		if err != nil {
			return nil, err
		}
	}
	r.loaded |= of
	return &r.batch, nil
}

func (r *Reader) decode(c Column) error {
	page, err := r.readPage(c)
	if err != nil {
		return err
	}
	defer parquet.Release(page)
	if page.NumValues() != int64(r.batch.Len) {
		return fmt.Errorf("a page of %s has %d rows in place of %d", c, page.NumValues(), r.batch.Len)
	}
	data, out := page.Data(), r.batch.Of[c].resize(r.batch.Len)
	switch kind := &columns[c]; {
	case page.Dictionary() != nil:
		cells := r.cursors[c].cells(kind, page.Dictionary())
		for i, index := range data.Int32()[:len(out)] {
			out[i] = cells[index]
		}
	case kind.bits <= 32:
		for i, value := range data.Int32()[:len(out)] {
			out[i] = uint64(uint32(value))
		}
	default:
		for i, value := range data.Int64()[:len(out)] {
			out[i] = uint64(value)
		}
	}
	return nil
}

func (r *Reader) readPage(c Column) (parquet.Page, error) {
	at := &r.cursors[c]
	if at.pages == nil {
		at.pages = r.chunks[c].Pages()
	}
	if at.next != r.page {
		// Without the offsets at hand, a seek would decode every page on its way.
		if _, err := r.chunks[c].OffsetIndex(); err != nil {
			return nil, err
		}
		if err := at.pages.SeekToRow(int64(r.page) * PageRows); err != nil {
			return nil, err
		}
	}
	at.next = r.page + 1
	return at.pages.ReadPage()
}
