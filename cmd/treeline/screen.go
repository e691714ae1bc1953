package main

import (
	"cmp"
	"context"
	"io"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
)

// A page draws itself for a terminal of some size. What does not fit is cut off.
type page func(width, height int) string

// showLive fills the terminal with the latest page that work has shown, until
// work returns. The keys q, Esc and Ctrl-C cancel work's context.
func showLive(ctx context.Context, w io.Writer, first page, work func(ctx context.Context, show func(page)) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	program := tea.NewProgram(&screen{page: first, stop: cancel}, tea.WithOutput(w), tea.WithoutSignalHandler(), tea.WithFPS(10))
	done := make(chan error, 1)
	go func() {
		done <- work(ctx, func(p page) { program.Send(p) })
		program.Quit()
	}()
	_, err := program.Run()
	cancel()
	return cmp.Or(err, <-done)
}

type screen struct {
	page          page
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
	case page:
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

// spread puts left and right at the two ends of a line.
func spread(left, right string, width int) string {
	return left + strings.Repeat(" ", max(width-lipgloss.Width(left)-lipgloss.Width(right), 2)) + right + "\n"
}

// section is the line that opens a part of a page, with a note at its end.
func section(title, note string, width int) string {
	if note != "" {
		note = " " + note
	}
	rule := strings.Repeat("─", max(width-lipgloss.Width(title+note)-1, 1))
	return bold.Foreground(lipgloss.Cyan).Render(title) + " " + faint.Render(rule) + note + "\n"
}

// flowed joins phrases with a gap, and starts a new line for one that does not fit.
func flowed(phrases []string, gap string, width int) string {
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
