package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// absent stands in a table for a value that cannot be known.
const absent = "-"

// Styled text must be printed with printf or table.print, which drop the
// styles unless they write to a terminal that wants them.
var (
	bold  = lipgloss.NewStyle().Bold(true)
	faint = lipgloss.NewStyle().Faint(true)
)

// stateStyle is the colour of a congestion state, by its name.
func stateStyle(state string) lipgloss.Style {
	switch state {
	case "normal":
		return lipgloss.NewStyle().Foreground(lipgloss.Green)
	case "warning":
		return lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	case "congested":
		return bold.Foreground(lipgloss.Red)
	}
	return faint
}

// printf is fmt.Fprintf for text that may be styled.
func printf(w io.Writer, format string, args ...any) error {
	_, err := lipgloss.Fprintf(w, format, args...)
	return err
}

// printJSON prints a value on one line.
func printJSON(w io.Writer, value any) error { return json.NewEncoder(w).Encode(value) }

// warn prints one line about something that does not stop the command.
func warn(w io.Writer, format string, args ...any) {
	fmt.Fprintf(w, "treeline: warning: "+format+"\n", args...)
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// humanBytes gives three figures in decimal units: 999 B, 1.00 kB, 30.7 MB.
func humanBytes(n uint64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	value, prefixes := float64(n)/1000, "kMGTPE"
	for ; value >= 999.5; prefixes = prefixes[1:] {
		value /= 1000
	}
	return fmt.Sprintf("%s %cB", threeFigures(value), prefixes[0])
}

// humanCount groups the digits: 1,234,567.
func humanCount(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// humanMillis prints milliseconds: 0.042 ms, 81.2 ms, 1250 ms.
func humanMillis(ms float64) string { return threeFigures(ms) + " ms" }

// humanPercent prints a ratio: 1.10%.
func humanPercent(ratio float64) string { return fmt.Sprintf("%.2f%%", 100*ratio) }

func threeFigures(value float64) string {
	decimals := 0
	for _, limit := range []float64{99.95, 9.995, 0.9995} {
		if value < limit {
			decimals++
		}
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// A table lines up cells, which may be styled, under their headings.
type table struct {
	right []bool
	rows  [][]string // the headings first
}

// newTable starts a table. A heading that begins with ">" aligns its column to the right.
func newTable(headings ...string) *table {
	t := &table{right: make([]bool, len(headings)), rows: [][]string{make([]string, len(headings))}}
	for i, heading := range headings {
		heading, t.right[i] = strings.CutPrefix(heading, ">")
		t.rows[0][i] = bold.Render(heading)
	}
	return t
}

// add appends a row of at most one cell for each heading.
func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

// String ends every row with a newline.
func (t *table) String() string {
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
			if cells[i] = cell + padding; t.right[i] {
				cells[i] = padding + cell
			}
		}
		text.WriteString(strings.TrimRight(strings.Join(cells, "  "), " "))
		text.WriteByte('\n')
	}
	return text.String()
}

func (t *table) print(w io.Writer) error { return printf(w, "%s", t) }

// progressDelay keeps a quick job from flashing a bar.
const progressDelay = 500 * time.Millisecond

// A progress is a bar of bytes that appears only on a terminal, and only once
// its job has proved long.
type progress struct {
	w     io.Writer // nil if it is no terminal
	label string
	start time.Time
	bar   *progressbar.ProgressBar
}

func newProgress(w io.Writer, label string) *progress {
	if !isTerminal(w) {
		w = nil
	}
	return &progress{w: w, label: label, start: time.Now()}
}

// set shows how much is done. A total of 0 is unknown.
func (p *progress) set(done, total int64) {
	if p.w == nil {
		return
	}
	if p.bar == nil {
		if total == 0 {
			total = -1
		}
		p.bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(p), progressbar.OptionSetDescription(p.label),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetSpinnerChangeInterval(0))
	}
	_ = p.bar.Set64(done) // a bar that cannot be drawn is no reason to stop
}

// Write hides the bar at first. It runs meanwhile, so its rate is true when it appears.
func (p *progress) Write(text []byte) (int, error) {
	if time.Since(p.start) < progressDelay {
		return len(text), nil
	}
	return p.w.Write(text)
}

// clear takes the bar off the screen. The next set draws it again.
func (p *progress) clear() {
	if p.bar != nil {
		_ = p.bar.Clear()
	}
}
