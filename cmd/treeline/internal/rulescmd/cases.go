package rulescmd

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/cases"
	"github.com/treeline-net/treeline/node/rules/lang"
)

func rulesTestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "test FILE...",
		Short: "Test rules against the events that you expect of them",
		Long: `Test runs the cases in files, and exits with 1 if one fails. - is standard input.
A file of cases looks like this:

  rules slow.rules

  case a slow session is reported
  10 Session client=10.0.0.7 rtt_ms=250
  expect 10 Slow client=10.0.0.7 rtt_ms=250

  case one at the limit is not
  10 Session client=10.0.0.7 rtt_ms=200
  expect nothing

An event is its time, its type and its fields, as "treeline rules run" prints it.
A case passes if just the expected events are derived, in that order. After its
last event, time runs on until no match waits.`,
		Example: "  treeline rules test slow.cases",
		Args:    someFiles("a file of cases", "edge.cases"),
		RunE:    testRules,
	}
}

func testRules(cmd *cobra.Command, files []string) error {
	var all []*cases.Case
	for _, name := range files {
		some, err := readCases(cmd, name)
		if err != nil {
			return err
		}
		all = append(all, some...)
	}
	failed := 0
	for _, c := range all {
		result, err := c.Run(rules.Options{})
		if err != nil {
			return err
		}
		if !result.Passed() {
			failed++
		}
		if err := show.Printf(cmd.OutOrStdout(), "%s", resultText(c, result)); err != nil {
			return err
		}
	}
	if failed > 0 {
		return fmt.Errorf("%d of %s failed", failed, show.Counted(len(all), "case"))
	}
	return show.Printf(cmd.OutOrStdout(), "%s passed\n", show.Counted(len(all), "case"))
}

func readCases(cmd *cobra.Command, name string) ([]*cases.Case, error) {
	input, err := cli.OpenInput(cmd, name)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	return cases.Read(cli.InputName(name), input, func(path string) (*lang.Program, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(name), path)
		}
		_, program, err := readRules(cmd, path)
		return program, err
	})
}

// maxResultRows is the most events that a failure shows.
const maxResultRows = 40

func resultText(c *cases.Case, result cases.Result) string {
	if result.Passed() {
		return fmt.Sprintf("%s    %s\n", lipgloss.NewStyle().Foreground(lipgloss.Green).Render("ok"), c.Name)
	}
	var text strings.Builder
	fmt.Fprintf(&text, "%s  %s (%s:%d)\n", show.Bold.Foreground(lipgloss.Red).Render("FAIL"), c.Name, c.File, c.Line)
	rows := result.Rows
	if len(rows) > maxResultRows {
		rows = slices.DeleteFunc(slices.Clone(rows), func(row cases.Row) bool { return row.Mark == cases.Agreed })
	}
	for _, row := range rows[:min(len(rows), maxResultRows)] {
		line, style := fmt.Sprintf("%-12s  %s", row.Mark, &row.Event), lipgloss.NewStyle()
		if row.Mark == cases.Agreed {
			style = show.Faint
		} else if row.Line > 0 {
			line += fmt.Sprintf("  (line %d)", row.Line)
		}
		fmt.Fprintf(&text, "      %s\n", style.Render(line))
	}
	if len(rows) > maxResultRows {
		fmt.Fprintf(&text, "      and %d more\n", len(rows)-maxResultRows)
	}
	for _, cost := range result.Costs {
		fmt.Fprintf(&text, "      %s\n", cost)
	}
	return text.String()
}
