package rows

import (
	"slices"

	"github.com/treeline-net/treeline/aggregate/summary/prefetch"
	"github.com/treeline-net/treeline/node/metric/flowkey"
)

// gathered divides PageRows.
const gathered = 32

// A Builder adds rows to a Batch. It gathers a few and then moves them column by column, since
// writing to dozens of columns at once would overrun the processor's cache. The zero Builder is ready.
type Builder struct {
	rows   [gathered]Row
	held   int
	routed bool // some row has a route; if none has, half of the columns need no look
}

// Next returns a row that has only its path, for the caller to fill. The builder must not be Full.
func (b *Builder) Next(p *flowkey.Path) *Row {
	row := &b.rows[b.held]
	row.SetPath(p)
	b.held++
	b.routed = b.routed || p.Route != nil
	return row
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
	routed := b.routed || *same.route() != routeCells{}
	for i := range rows {
		if rows[i].sameButRoute(&same) && (!routed || *rows[i].route() == *same.route()) {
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
	for i := range b.held {
		row := &b.rows[i]
		*row.beforeRoute(), *row.afterRoute() = earlyCells{}, lateCells{}
		if b.routed {
			*row.route() = routeCells{}
		}
	}
	b.held, b.routed = 0, false
}

// The parts of a row, as arrays, which the compiler compares and clears many cells at a time.
type (
	earlyCells = [Exporter]uint64
	routeCells = [Left - Exporter]uint64
	lateCells  = [Columns - Left]uint64
)

func (r *Row) beforeRoute() *earlyCells { return (*earlyCells)(r[:]) }
func (r *Row) route() *routeCells       { return (*routeCells)(r[Exporter:]) }
func (r *Row) afterRoute() *lateCells   { return (*lateCells)(r[Left:]) }

func (r *Row) sameButRoute(other *Row) bool {
	return *r.beforeRoute() == *other.beforeRoute() && *r.afterRoute() == *other.afterRoute()
}

// moveColumn leaves zeros behind.
func moveColumn(to *Vector, rows []Row, c Column) {
	start := len(to.Values)
	to.Values = slices.Grow(to.Values, len(rows))[:start+len(rows)]
	cells := to.Values[start:][:len(rows)]
	for i := range rows {
		cells[i], rows[i][c] = rows[i][c], 0
	}
	if next := to.Values[len(to.Values):cap(to.Values)]; len(next) >= gathered {
		prefetch.Of((*[gathered]uint64)(next))
	}
}
