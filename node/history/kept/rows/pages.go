package rows

import (
	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"
)

// The library's writer takes one parquet.Value for each cell, which costs more than all the rest
// of keeping a flow. The types here hand it whole pages, through its own interfaces. Most
// columns have one value throughout, and such a page is encoded and compressed only once.

// A feeder stands in for the buffer of one column, and holds a page in its place.
type feeder struct {
	parquet.ColumnBuffer // takes the values of a dictionary's column, unless there is a page
	column               *column
	pages                parquet.Type // makes them
	page                 parquet.Page

	uniform uniformPage // the last
	narrow  []uint32
	values  []parquet.Value
}

func (f *feeder) Len() int {
	if f.page != nil {
		return int(f.page.NumRows())
	}
	return f.ColumnBuffer.Len()
}

func (f *feeder) Page() parquet.Page {
	if f.page != nil {
		return f.page
	}
	return f.ColumnBuffer.Page()
}

// WriteValues keeps an empty slice from the library, which would make a bad pointer of it.
func (f *feeder) WriteValues(values []parquet.Value) (int, error) {
	if len(values) == 0 {
		return 0, nil
	}
	return f.ColumnBuffer.WriteValues(values)
}

func (f *feeder) Reset() {
	f.page = nil
	f.ColumnBuffer.Reset()
}

// fedType is a column's type, whose buffer is a feeder.
type fedType struct {
	parquet.Type
	feeder *feeder
}

func (t fedType) NewColumnBuffer(column, _ int) parquet.ColumnBuffer {
	t.feeder.ColumnBuffer, t.feeder.pages = t.Type.NewColumnBuffer(column, 0), t.Type
	return t.feeder
}

func (t fedType) NewDictionary(column, n int, data encoding.Values) parquet.Dictionary {
	return fedDictionary{t.Type.NewDictionary(column, n, data), t.feeder}
}

type fedDictionary struct {
	parquet.Dictionary
	feeder *feeder
}

func (d fedDictionary) Type() parquet.Type { return fedType{d.Dictionary.Type(), d.feeder} }

// feed takes the cells of the next page.
func (f *feeder) feed(cells []uint64) error {
	if f.Dictionary() == nil {
		lo, hi := cells[0], cells[0]
		for _, cell := range cells {
			lo, hi = min(lo, cell), max(hi, cell)
		}
		f.page = boundedPage{f.pageOf(cells), f.column.value(lo), f.column.value(hi)}
		return nil
	}
	f.values = sized(f.values, len(cells))
	for i, cell := range cells {
		f.values[i] = f.column.value(cell)
	}
	_, err := f.WriteValues(f.values)
	return err
}

// A boundedPage has had its bounds found in one pass.
type boundedPage struct {
	parquet.Page
	lo, hi parquet.Value
}

func (p boundedPage) Bounds() (lo, hi parquet.Value, ok bool) { return p.lo, p.hi, true }

// pageOf takes a dictionary's indexes for its cells.
func (f *feeder) pageOf(cells []uint64) parquet.Page {
	data := encoding.Uint64Values(cells)
	if f.column.bits <= 32 || f.Dictionary() != nil {
		narrow := sized(f.narrow, len(cells))
		for i, cell := range cells {
			narrow[i] = uint32(cell)
		}
		f.narrow, data = narrow, encoding.Uint32Values(narrow)
	}
	return f.pages.NewPage(f.Column(), len(cells), data)
}

// feedSame takes a page whose cells are all the same. It uses scratch, which has one for each.
func (f *feeder) feedSame(cell uint64, scratch []uint64) {
	value := f.column.value(cell)
	if dictionary := f.Dictionary(); dictionary != nil {
		var index [1]int32
		dictionary.Insert(index[:], []parquet.Value{value})
		cell = uint64(index[0])
	}
	if u := &f.uniform; u.encoded == nil || u.cell != cell || u.NumRows() != int64(len(scratch)) {
		*u = uniformPage{Page: f.pageOf(appendCopies(scratch[:0], cell, len(scratch))), cell: cell}
	}
	f.uniform.value, f.page = value, &f.uniform
}

// A uniformPage has one value in all its rows. Its data is read only the first time that it is written.
type uniformPage struct {
	parquet.Page
	cell    uint64
	value   parquet.Value
	encoded []byte
}

func (p *uniformPage) Bounds() (lo, hi parquet.Value, ok bool) { return p.value, p.value, true }

func (p *uniformPage) Type() parquet.Type { return uniformType{p.Page.Type(), p} }

type uniformType struct {
	parquet.Type
	page *uniformPage
}

func (t uniformType) Encode(dst []byte, src encoding.Values, with encoding.Encoding) (_ []byte, err error) {
	if t.page.encoded == nil {
		t.page.encoded, err = t.Type.Encode(nil, src, with)
	}
	return append(dst[:0], t.page.encoded...), err
}

// A repeatCodec compresses the pages of one column, and does not compress the same one twice in a row.
type repeatCodec struct {
	compress.Codec
	feeder     *feeder
	last, made []byte
}

func (c *repeatCodec) Encode(dst, src []byte) (_ []byte, err error) {
	if c.feeder.page != &c.feeder.uniform {
		return c.Codec.Encode(dst, src)
	}
	if c.made == nil || string(src) != string(c.last) {
		c.last = append(c.last[:0], src...)
		c.made, err = c.Codec.Encode(c.made, src)
	}
	return append(dst[:0], c.made...), err
}

// quickSnappy does not search hard, since packed differences repeat only where they are 0.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil }
