package rows

import (
	"encoding/binary"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/encoding"
)

// The library's writer takes one parquet.Value for each cell, which costs more than all the rest
// of keeping a flow. The types here hand it whole pages, through its own interfaces. Most
// columns have one value throughout, and their pages are encoded without going through the rows.

// A feeder stands in for the buffer of one column, and holds a page in its place.
type feeder struct {
	parquet.ColumnBuffer // stays empty
	column               *column
	pages                parquet.Type // makes them
	page                 parquet.Page

	encoded encodedPage
	narrow  []int32
	value   [1]parquet.Value // for insert, which so allocates nothing
	place   [1]int32
}

func (f *feeder) Len() int {
	if f.page == nil {
		return 0
	}
	return int(f.page.NumRows())
}

func (f *feeder) Page() parquet.Page { return f.page }

func (f *feeder) Reset() { f.page = nil }

// WriteValues is given only an empty slice, of which the library would make a bad pointer.
func (f *feeder) WriteValues([]parquet.Value) (int, error) { return 0, nil }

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
func (f *feeder) feed(cells []uint64) (err error) {
	f.narrow = sized(f.narrow, len(cells))
	if f.Dictionary() != nil {
		f.lookUp(cells)
		f.page = f.pages.NewPage(f.Column(), len(cells), encoding.Int32Values(f.narrow))
		return nil
	}
	lo, hi, narrow := cells[0], cells[0], f.narrow[:len(cells)]
	for i, cell := range cells {
		lo, hi, narrow[i] = min(lo, cell), max(hi, cell), int32(cell)
	}
	data := f.encoded.data[:0]
	switch {
	case lo == hi:
		f.feedSame(lo, len(cells))
		return nil
	case f.column.bits <= 32 || hi < 1<<30: // no difference wraps, so either width reads it, and this one is faster
		data, err = parquet.DeltaBinaryPacked.EncodeInt32(data, narrow)
	default:
		data, err = encoding.EncodeInt64(data, encoding.Uint64Values(cells), &parquet.DeltaBinaryPacked)
	}
	f.feedEncoded(data, len(cells), lo, hi)
	return err
}

// lookUp puts the cells' places in the dictionary into narrow. Few of them differ, so it seldom has to ask.
func (f *feeder) lookUp(cells []uint64) {
	var recent [256]struct {
		cell  uint64
		place int32
		known bool
	}
	narrow := f.narrow[:len(cells)]
	for i, cell := range cells {
		r := &recent[cell*0x9e3779b97f4a7c15>>56]
		if r.cell != cell || !r.known {
			r.cell, r.place, r.known = cell, f.insert(cell), true
		}
		narrow[i] = r.place
	}
}

func (f *feeder) insert(cell uint64) int32 {
	f.value[0] = f.column.value(cell)
	f.Dictionary().Insert(f.place[:], f.value[:])
	return f.place[0]
}

// feedSame takes a page of n cells that are all the same. With a dictionary, it must be the group's only page.
func (f *feeder) feedSame(cell uint64, n int) {
	data := f.encoded.data[:0]
	switch {
	case f.Dictionary() != nil:
		data = appendRun(data, byte(f.insert(cell)), n)
	case f.column.bits <= 32:
		data = appendNoDeltas(data, int64(int32(cell)), n)
	default:
		data = appendNoDeltas(data, int64(cell), n)
	}
	f.feedEncoded(data, n, cell, cell)
}

func (f *feeder) feedEncoded(data []byte, n int, lo, hi uint64) {
	empty := f.ColumnBuffer.Page()
	f.encoded = encodedPage{empty, data, int64(n), f.column.value(lo), f.column.value(hi)}
	f.page = &f.encoded
}

// appendRun encodes n copies of a place as RLE_DICTIONARY.
func appendRun(to []byte, place byte, n int) []byte {
	const width = 8
	to = binary.AppendUvarint(append(to, width), uint64(n)<<1)
	return append(to, place)
}

// appendNoDeltas encodes n copies of a number as DELTA_BINARY_PACKED.
func appendNoDeltas(to []byte, number int64, n int) []byte {
	const blockSize, miniblocks = 128, 4
	for _, word := range []int{blockSize, miniblocks, n} {
		to = binary.AppendUvarint(to, uint64(word))
	}
	to = binary.AppendVarint(to, number)
	blocks := (n - 1 + blockSize - 1) / blockSize
	return append(to, make([]byte, blocks*(1+miniblocks))...) // each has a least delta and widths, all 0
}

// An encodedPage comes with all that the library would work out from its cells.
type encodedPage struct {
	parquet.Page // an empty one of its type
	data         []byte
	rows         int64
	lo, hi       parquet.Value
}

func (p *encodedPage) NumRows() int64 { return p.rows }

func (p *encodedPage) NumValues() int64 { return p.rows }

func (p *encodedPage) Bounds() (lo, hi parquet.Value, ok bool) { return p.lo, p.hi, true }

func (p *encodedPage) Type() parquet.Type { return encodedType{p.Page.Type(), p} }

type encodedType struct {
	parquet.Type
	page *encodedPage
}

func (t encodedType) Encode(dst []byte, _ encoding.Values, _ encoding.Encoding) ([]byte, error) {
	return append(dst[:0], t.page.data...), nil
}

// quickSnappy does not search hard, since packed differences repeat only where they are 0.
type quickSnappy struct{ compress.Codec }

func (quickSnappy) Encode(dst, src []byte) ([]byte, error) { return s2.EncodeSnappy(dst, src), nil }
