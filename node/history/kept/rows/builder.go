package rows

import "slices"

// A Builder adds rows to a Batch. It gathers a few and then moves them column by column, since
// writing to dozens of columns at once would overrun the processor's cache. The zero Builder is ready.
type Builder struct {
	rows [32]Row // the number divides PageRows
	held int
}

// Next returns a row of zeros for the caller to fill. The builder must not be Full.
func (b *Builder) Next() *Row {
	b.held++
	return &b.rows[b.held-1]
}

// Full reports whether the rows must be moved before the next.
func (b *Builder) Full() bool { return b.held == len(b.rows) }

// Empty reports whether it holds no row.
func (b *Builder) Empty() bool { return b.held == 0 }

// MoveTo appends the rows to a batch. It spends time only on the columns that vary there.
func (b *Builder) MoveTo(to *Batch) {
	rows := b.rows[:b.held]
	var same Row // 0 in the columns that vary
	for c := range Columns {
		v := &to.Of[c]
		if to.Len == 0 {
			v.fill(b.rows[0][c])
		}
		if v.Varies() {
			moveColumn(v, rows, c)
		} else {
			same[c] = v.Same
		}
	}
	for i := range rows {
		if rows[i] == same {
			continue
		}
		for c := range Columns {
			if rows[i][c] != same[c] {
				to.Of[c].Spread(to.Len)
				moveColumn(&to.Of[c], rows, c)
				same[c] = 0
			}
		}
	}
	to.Len += len(rows)
	b.Drop()
}

// Drop forgets the rows.
func (b *Builder) Drop() {
	clear(b.rows[:b.held])
	b.held = 0
}

// moveColumn leaves zeros behind.
func moveColumn(to *Vector, rows []Row, c Column) {
	start := len(to.Values)
	to.Values = slices.Grow(to.Values, len(rows))[:start+len(rows)]
	cells := to.Values[start:][:len(rows)]
	for i := range rows {
		cells[i], rows[i][c] = rows[i][c], 0
	}
}
