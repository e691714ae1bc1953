package show

import (
	"io"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
)

// gap stands between two columns.
const gap = "  "

// A Table lines up cells, which may be styled, under their headings.
type Table struct {
	right []bool
	rows  [][]string // the headings first
}

// NewTable starts a table. A heading that begins with ">" aligns its column to the right.
func NewTable(headings ...string) *Table {
	t := &Table{right: make([]bool, len(headings)), rows: [][]string{make([]string, len(headings))}}
	for i, heading := range headings {
		heading, t.right[i] = strings.CutPrefix(heading, ">")
		t.rows[0][i] = Bold.Render(heading)
	}
	return t
}

// Add appends a row of at most one cell for each heading.
func (t *Table) Add(cells ...string) { t.rows = append(t.rows, cells) }

// Empty reports whether the table has only its headings.
func (t *Table) Empty() bool { return len(t.rows) == 1 }

// WithoutBlanks removes the columns that have nothing under their heading, and returns the table.
func (t *Table) WithoutBlanks() *Table {
	for i := range slices.Backward(t.right) {
		filled := func(row []string) bool { return i < len(row) && row[i] != "" }
		if !slices.ContainsFunc(t.rows[1:], filled) {
			t.remove(i)
		}
	}
	return t
}

// Within removes the columns, but for the first two, that would be cut at a width. It returns the table.
func (t *Table) Within(width int) *Table {
	end, kept := -len(gap), 0
	for i, column := range t.widths() {
		end += len(gap) + column
		if i < 2 || end <= width {
			kept++
		}
	}
	for len(t.right) > kept {
		t.remove(kept)
	}
	return t
}

func (t *Table) remove(column int) {
	t.right = slices.Delete(t.right, column, column+1)
	for i, row := range t.rows {
		if column < len(row) {
			t.rows[i] = slices.Concat(row[:column], row[column+1:])
		}
	}
}

func (t *Table) widths() []int {
	widths := make([]int, len(t.right))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], widthOf(cell))
		}
	}
	return widths
}

// widthOf spares plain cells the search for styles and graphemes, which would be a third of a long listing's time.
func widthOf(cell string) int {
	if strings.ContainsFunc(cell, func(r rune) bool { return r < ' ' || r > '~' }) {
		return lipgloss.Width(cell)
	}
	return len(cell)
}

// String ends every row with a newline.
func (t *Table) String() string {
	widths := t.widths()
	var text strings.Builder
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-widthOf(cell))
			if t.right[i] {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		text.WriteString(strings.TrimRight(strings.Join(cells, gap), " "))
		text.WriteByte('\n')
	}
	return text.String()
}

// Print writes the table, with its styles only to a terminal.
func (t *Table) Print(w io.Writer) error { return Printf(w, "%s", t) }
