package show

import (
	"io"
	"strings"

	"charm.land/lipgloss/v2"
)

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

// String ends every row with a newline.
func (t *Table) String() string {
	widths := make([]int, len(t.right))
	for _, row := range t.rows {
		for i, cell := range row {
			widths[i] = max(widths[i], lipgloss.Width(cell))
		}
	}
	var text strings.Builder
	for _, row := range t.rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			padding := strings.Repeat(" ", widths[i]-lipgloss.Width(cell))
			if t.right[i] {
				cells[i] = padding + cell
			} else {
				cells[i] = cell + padding
			}
		}
		text.WriteString(strings.TrimRight(strings.Join(cells, "  "), " "))
		text.WriteByte('\n')
	}
	return text.String()
}

// Print writes the table, with its styles only to a terminal.
func (t *Table) Print(w io.Writer) error { return Printf(w, "%s", t) }
