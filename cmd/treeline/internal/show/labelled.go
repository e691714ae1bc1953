package show

import (
	"fmt"
	"strings"

	"charm.land/lipgloss/v2"
)

// Labelled is lines that each begin with a label.
type Labelled struct{ strings.Builder }

// LineWidth is the column at which prose wraps.
const LineWidth = 80

const labelWidth = 12

// Line wraps its text, and indents the further lines.
func (l *Labelled) Line(label, format string, args ...any) {
	text := lipgloss.Wrap(fmt.Sprintf(format, args...), LineWidth-labelWidth, "")
	indented := strings.ReplaceAll(text, "\n", "\n"+strings.Repeat(" ", labelWidth))
	fmt.Fprintf(l, "%s%s\n", Bold.Width(labelWidth).Render(label), indented)
}
