package rows

import "slices"

// A Row has a cell for each column.
type Row [Columns]uint64

// A Vector is one column of some rows. Most columns have the same value in all of them,
// often 0, and those take no memory and no time.
type Vector struct {
	Same   uint64   // every row's value, if there are no Values
	Values []uint64 // one for each row, or none
}

// Varies reports whether the rows have values of their own.
func (v *Vector) Varies() bool { return len(v.Values) > 0 }

// At is the value of a row.
func (v *Vector) At(row int) uint64 {
	if v.Varies() {
		return v.Values[row]
	}
	return v.Same
}

// Spread gives each of n rows a value of its own, and returns those.
func (v *Vector) Spread(n int) []uint64 {
	if !v.Varies() {
		v.Values = appendCopies(v.Values, v.Same, n)
	}
	return v.Values
}

// fill makes value that of every row, and keeps the memory.
func (v *Vector) fill(value uint64) { v.Same, v.Values = value, v.Values[:0] }

// resize gives the vector n values, which the caller must set.
func (v *Vector) resize(n int) []uint64 {
	v.Values = sized(v.Values, n)
	return v.Values
}

func appendCopies(to []uint64, value uint64, n int) []uint64 {
	start := len(to)
	to = slices.Grow(to, n)[:start+n]
	for i := start; i < len(to); i++ {
		to[i] = value
	}
	return to
}

// sized returns n elements of any value, in the memory of s if that will do.
func sized[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// A Batch is some rows, by column. The zero Batch is empty.
type Batch struct {
	Len int
	Of  [Columns]Vector
}

// Rows makes a Batch a Table.
func (b *Batch) Rows() int { return b.Len }

// Column makes a Batch a Table.
func (b *Batch) Column(c Column) *Vector { return &b.Of[c] }

// Reset empties the batch, and keeps its memory.
func (b *Batch) Reset() {
	b.Len = 0
	for c := range b.Of {
		b.Of[c].fill(0)
	}
}

// Append adds the rows of other.
func (b *Batch) Append(other *Batch) {
	if other.Len == 0 {
		return
	}
	for c := range b.Of {
		to, from := &b.Of[c], &other.Of[c]
		switch {
		case from.Varies():
			to.Values = append(to.Spread(b.Len), from.Values...)
		case b.Len == 0:
			to.fill(from.Same)
		case to.Varies() || to.Same != from.Same:
			to.Values = appendCopies(to.Spread(b.Len), from.Same, other.Len)
		}
	}
	b.Len += other.Len
}

// Size is the memory that the rows take, in bytes.
func (b *Batch) Size() (size int) {
	for c := range b.Of {
		size += 8 * len(b.Of[c].Values)
	}
	return size
}

// Date gives a span to the rows that have none, and reports whether there were any.
func (b *Batch) Date(from, until int64) (some bool) {
	starts, seconds := &b.Of[Start], &b.Of[Seconds]
	if !seconds.Varies() && seconds.Same == 0 {
		starts.fill(uint64(from))
		seconds.fill(uint64(until - from))
		return true
	}
	for row, length := range seconds.Values {
		if length == 0 {
			starts.Spread(b.Len)[row], seconds.Values[row], some = uint64(from), uint64(until-from), true
		}
	}
	return some
}
