package show

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
)

// A Page draws itself for a terminal of some size. What does not fit is cut off.
type Page func(width, height int) string

// Live fills the terminal with the latest page that work has shown, until
// work returns. The keys q, Esc and Ctrl-C cancel work's context.
func Live(ctx context.Context, w io.Writer, first Page, work func(ctx context.Context, show func(Page)) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	model := &screen{page: first, stop: cancel}
	program := tea.NewProgram(model, tea.WithOutput(w), tea.WithoutSignalHandler(), tea.WithFPS(10))
	done := make(chan error, 1)
	go func() {
		done <- work(ctx, func(p Page) { program.Send(p) })
		program.Quit()
	}()
	_, err := program.Run()
	cancel()
	return cmp.Or(err, <-done)
}

type screen struct {
	page          Page
	width, height int
	stop          func()
}

// redraw keeps the ages on a page true while no new page comes.
type redraw struct{}

func (s *screen) Init() tea.Cmd {
	return tea.Tick(time.Second, func(time.Time) tea.Msg { return redraw{} })
}

func (s *screen) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch message := message.(type) {
	case Page:
		s.page = message
	case redraw:
		return s, s.Init()
	case tea.WindowSizeMsg:
		s.width, s.height = message.Width, message.Height
	case tea.KeyPressMsg:
		switch message.String() {
		case "q", "esc", "ctrl+c":
			s.stop()
		}
	}
	return s, nil
}

func (s *screen) View() tea.View {
	text := strings.TrimSuffix(s.page(s.width, s.height), "\n")
	view := tea.NewView(lipgloss.NewStyle().MaxWidth(s.width).MaxHeight(s.height).Render(text))
	view.AltScreen = true
	return view
}

// Spread puts left and right at the two ends of a line.
func Spread(left, right string, width int) string {
	return left + strings.Repeat(" ", max(width-lipgloss.Width(left)-lipgloss.Width(right), 2)) + right + "\n"
}

// Section is the line that opens a part of a page, with a note at its end.
func Section(title, note string, width int) string {
	if note != "" {
		note = " " + note
	}
	rule := strings.Repeat("─", max(width-lipgloss.Width(title+note)-1, 1))
	return Bold.Foreground(lipgloss.Cyan).Render(title) + " " + Faint.Render(rule) + note + "\n"
}

// Flowed joins phrases with a gap, and starts a new line for one that does not fit.
func Flowed(phrases []string, gap string, width int) string {
	var lines []string
	for _, phrase := range phrases {
		if last := len(lines) - 1; last >= 0 && lipgloss.Width(lines[last]+gap+phrase) <= width {
			lines[last] += gap + phrase
		} else {
			lines = append(lines, phrase)
		}
	}
	return strings.Join(lines, "\n")
}
