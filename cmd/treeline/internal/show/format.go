// Package show writes values, tables and answers for a person at a terminal. It owns how
// things look, and knows nothing of flags or of how to reach a node.
package show

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"

	"charm.land/lipgloss/v2"
	"golang.org/x/term"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/treeline-net/treeline/api/treelinev1"
)

// Absent stands in a table for a value that cannot be known.
const Absent = "-"

// Styled text must be printed with Printf or Table.Print, which drop the
// styles unless they write to a terminal that wants them.
var (
	Bold  = lipgloss.NewStyle().Bold(true)
	Faint = lipgloss.NewStyle().Faint(true)
)

// StateStyle is the colour of a congestion state, by its name.
func StateStyle(state string) lipgloss.Style {
	switch state {
	case "normal":
		return lipgloss.NewStyle().Foreground(lipgloss.Green)
	case "warning":
		return lipgloss.NewStyle().Foreground(lipgloss.Yellow)
	case "congested":
		return Bold.Foreground(lipgloss.Red)
	}
	return Faint
}

// Printf is fmt.Fprintf for text that may be styled.
func Printf(w io.Writer, format string, args ...any) error {
	_, err := lipgloss.Fprintf(w, format, args...)
	return err
}

// JSON prints a value on one line.
func JSON(w io.Writer, value any) error { return json.NewEncoder(w).Encode(value) }

// Warn prints one line about something that does not stop the command.
func Warn(w io.Writer, format string, args ...any) {
	fmt.Fprintf(w, "treeline: warning: "+format+"\n", args...)
}

// IsTerminal reports whether a person is watching w.
func IsTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// Bytes gives three figures in decimal units: 999 B, 1.00 kB, 30.7 MB.
func Bytes(n uint64) string {
	if n < 1000 {
		return fmt.Sprintf("%d B", n)
	}
	value, prefixes := float64(n)/1000, "kMGTPE"
	for ; value >= 999.5; prefixes = prefixes[1:] {
		value /= 1000
	}
	return fmt.Sprintf("%s %cB", ThreeFigures(value), prefixes[0])
}

// Count groups the digits: 1,234,567.
func Count(n uint64) string {
	digits := strconv.FormatUint(n, 10)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Counted writes "1 site" or "1,200 sites".
func Counted[N int | uint32 | uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(uint64(n)) + " " + noun
}

// Time writes a moment in UTC: 2026-05-01T21:07:00Z.
func Time(t *timestamppb.Timestamp) string { return t.AsTime().Format(time.RFC3339) }

// Millis prints milliseconds: 0.042 ms, 81.2 ms, 1250 ms.
func Millis(ms float64) string { return ThreeFigures(ms) + " ms" }

// Percent prints a ratio: 1.10%.
func Percent(ratio float64) string { return fmt.Sprintf("%.2f%%", 100*ratio) }

// ThreeFigures writes a number with the decimals that give it three figures.
func ThreeFigures(value float64) string {
	decimals := 0
	for _, limit := range []float64{99.95, 9.995, 0.9995} {
		if value < limit {
			decimals++
		}
	}
	return strconv.FormatFloat(value, 'f', decimals, 64)
}

// Printable quotes text from elsewhere, such as a file's name, if a terminal
// could take any of it for a command.
func Printable(text string) string {
	if strings.ContainsFunc(text, func(r rune) bool { return !strconv.IsPrint(r) }) {
		return strconv.Quote(text)
	}
	return text
}

// OutcomeLines says what an apply did with each item.
func OutcomeLines(applied []*treelinev1.Applied) string {
	var text strings.Builder
	for _, a := range applied {
		fmt.Fprintln(&text, Bold.Render(a.GetName()), a.GetOutcome())
	}
	return text.String()
}

// OrNull is value if it is known, and else JSON's null.
func OrNull[T any](value T, known bool) *T {
	if !known {
		return nil
	}
	return &value
}
