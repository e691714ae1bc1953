package rows

import (
	"hash/crc32"
	"io"
	"math"
	"slices"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding"
)

const (
	// GroupRows is the most rows that are sorted together, and make one row group.
	GroupRows = 1 << 16
	// PageRows is the most rows in a page. All columns break their pages at the same rows,
	// but for those with one value throughout a group, which have a single page.
	PageRows = 1 << 13
)

func (w *Writer) schema() *parquet.Schema {
	group := parquet.Group{}
	for c := range columns {
		f := &w.feeders[c]
		f.column = &columns[c]
		kind, with := f.column.storage()
		leaf := parquet.Encoded(parquet.Leaf(fedType{kind.Type(), f}), with)
		group[f.column.name] = parquet.Compressed(leaf, quickSnappy{&parquet.Snappy})
	}
	return parquet.NewSchema("flows", inOrder{group})
}

// inOrder is a group whose fields come in the order of the columns, and not of their names.
type inOrder struct{ parquet.Group }

func (g inOrder) Fields() []parquet.Field {
	byName, fields := g.Group.Fields(), make([]parquet.Field, Columns)
	for i, c := range columns {
		fields[i] = byName[slices.IndexFunc(byName, func(f parquet.Field) bool { return f.Name() == c.name })]
	}
	return fields
}

func (c *column) storage() (parquet.Node, encoding.Encoding) {
	switch c.form {
	case float:
		return parquet.Leaf(parquet.DoubleType), &parquet.RLEDictionary
	case instant: // as milliseconds, the differences would take ten bits more
		return parquet.Timestamp(parquet.Millisecond), &parquet.RLEDictionary
	case text:
		return parquet.String(), &parquet.RLEDictionary
	}
	return parquet.Uint(c.bits), &parquet.DeltaBinaryPacked
}

func (c *column) value(cell uint64) parquet.Value {
	switch {
	case c.form == float:
		return parquet.DoubleValue(math.Float64frombits(cell))
	case c.form == instant:
		return parquet.Int64Value(int64(cell) * 1000)
	case c.form == text:
		return parquet.ByteArrayValue([]byte(nameText(cell)))
	case c.bits <= 32:
		return parquet.Int32Value(int32(cell))
	}
	return parquet.Int64Value(int64(cell))
}

// A Writer writes Parquet files, one after another, in the same memory. The zero Writer is ready.
type Writer struct {
	parquet *parquet.GenericWriter[any]
	out     checksummed
	feeders [Columns]feeder
}

// checksummed sums up what is written through it.
type checksummed struct {
	io.Writer
	sum uint32
}

func (c *checksummed) Write(p []byte) (int, error) {
	c.sum = crc32.Update(c.sum, crc32.IEEETable, p)
	return c.Writer.Write(p)
}

// Begin starts a file. What was left of the last one is dropped.
func (w *Writer) Begin(out io.Writer) {
	w.out.Writer = out
	if w.parquet != nil {
		w.parquet.Reset(&w.out)
		return
	}
	w.parquet = parquet.NewGenericWriter[any](&w.out, w.schema(),
		parquet.WriteBufferSize(0),
		parquet.DataPageStatistics(false),                               // the page index has them
		parquet.ColumnIndexSizeLimit(func([]string) int { return 256 }), // whole names
	)
}

// A Table gives its columns one by one. Each is good until the next.
type Table interface {
	Rows() int
	Column(Column) *Vector
}

// Write adds a row group.
func (w *Writer) Write(t Table) error {
	none := make([]parquet.Value, 0, 1) // the library takes an offset from its address, which nil has not
	for c, to := range w.parquet.ColumnWriters() {
		if _, err := to.WriteRowValues(none); err != nil { // it then has its feeder
			return err
		}
		if err := w.feeders[c].write(to, t.Column(Column(c)), t.Rows()); err != nil {
			return err
		}
	}
	return w.parquet.Flush()
}

func (f *feeder) write(to *parquet.ColumnWriter, v *Vector, rows int) error {
	if !v.Varies() && rows > 0 {
		f.feedSame(v.Same, rows)
		return to.Flush()
	}
	for cells := range slices.Chunk(v.Values[:rows], PageRows) {
		if err := f.feed(cells); err != nil {
			return err
		}
		if err := to.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// End writes the footer, with some notes. Parquet has checksums for pages alone, so
// End returns one for the rest: the page index and the footer.
func (w *Writer) End(notes map[string]string) (checksum uint32, err error) {
	for key, value := range notes {
		w.parquet.SetKeyValueMetadata(key, value)
	}
	w.out.sum = 0
	err = w.parquet.Close()
	return w.out.sum, err
}
