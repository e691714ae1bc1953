package rulescmd

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"charm.land/lipgloss/v2"
	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/rules"
	"github.com/treeline-net/treeline/node/rules/event"
	"github.com/treeline-net/treeline/node/rules/lang"
)

func rulesCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE...",
		Short: "Find the mistakes in files of rules",
		Long: `Check reads files of rules, and shows each mistake with its line, its column and
a fix. - is standard input. It asks no node, and exits with 1 if a file has a mistake.`,
		Example: "  treeline rules check edge.rules",
		Args:    someFiles("a file of rules", "edge.rules"),
		RunE: func(cmd *cobra.Command, files []string) error {
			var failures []string
			for _, name := range files {
				_, program, err := readRules(cmd, name)
				if err != nil {
					failures = append(failures, err.Error())
					continue
				}
				title := show.Bold.Render(cli.InputName(name))
				err = show.Printf(cmd.OutOrStdout(), "%s is valid: %s\n", title, programSummary(program))
				if err != nil {
					return err
				}
			}
			if failures != nil {
				return errors.New(strings.Join(failures, "; "))
			}
			return nil
		},
	}
}

func someFiles(what, example string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return fmt.Errorf("name %s, as in \"%s %s\"", what, cmd.CommandPath(), example)
		}
		return nil
	}
}

func oneRulesFile(cmd *cobra.Command, args []string) error {
	if len(args) > 1 {
		const form = "unexpected argument %q; %s takes one file of rules; see %s --help"
		return fmt.Errorf(form, args[1], cmd.Name(), cmd.CommandPath())
	}
	return someFiles("a file of rules", "edge.rules")(cmd, args)
}

// readRules reads a file of rules, and shows its mistakes on standard error.
func readRules(cmd *cobra.Command, name string) (source string, program *lang.Program, err error) {
	input, err := cli.OpenInput(cmd, name)
	if err != nil {
		return "", nil, err
	}
	defer input.Close()
	text, err := io.ReadAll(io.LimitReader(input, lang.MaxSource+1))
	if err != nil {
		return "", nil, err
	}
	name = cli.InputName(name)
	if len(text) > lang.MaxSource {
		const form = "%s is longer than %d KiB, the limit for a file of rules; split it"
		return "", nil, fmt.Errorf(form, name, lang.MaxSource>>10)
	}
	program, err = lang.Parse(name, text)
	if err != nil {
		return "", nil, showMistakes(cmd.ErrOrStderr(), name, string(text), err)
	}
	return string(text), program, nil
}

// showMistakes prints each above its line, and returns an error that counts them.
func showMistakes(w io.Writer, name, source string, err error) error {
	joined, ok := err.(interface{ Unwrap() []error })
	if !ok {
		return err
	}
	lineEnds := strings.NewReplacer("\r\n", "\n", "\r", "\n")
	lines := strings.Split(lineEnds.Replace(strings.TrimPrefix(source, "\uFEFF")), "\n")
	mistakes := joined.Unwrap()
	for _, err := range mistakes {
		fmt.Fprintln(w, err)
		if m, ok := errors.AsType[*lang.Mistake](err); ok && m.Line <= len(lines) {
			fmt.Fprint(w, pointAt(lines[m.Line-1], m.Column))
		}
	}
	if len(mistakes) == lang.MaxMistakes {
		return fmt.Errorf("%s has at least %d mistakes", name, len(mistakes))
	}
	return fmt.Errorf("%s has %s", name, show.Counted(len(mistakes), "mistake"))
}

// pointAt shows the part of a line around a column, with a caret under that.
func pointAt(line string, column int) string {
	const around = 80
	chars := []rune(strings.Map(func(r rune) rune {
		if !unicode.IsGraphic(r) {
			return ' '
		}
		return r
	}, line))
	at := min(column-1, len(chars))
	before, after := string(chars[max(at-around, 0):at]), string(chars[at:min(at+around, len(chars))])
	padding := strings.Repeat(" ", lipgloss.Width(before))
	return fmt.Sprintf("%s\n    %s^\n", strings.TrimRight("    "+before+after, " "), padding)
}

func programSummary(program *lang.Program) string {
	summary := show.Counted(len(program.Rules), "rule")
	if len(program.Contexts) > 0 {
		summary += ", " + show.Counted(len(program.Contexts), "context")
	}
	var reads, derives []string
	for _, t := range program.Types {
		if t.Origin == event.Derived {
			derives = append(derives, t.Name)
		} else if slices.ContainsFunc(program.Rules, func(r *lang.Rule) bool { return rules.Reads(r, t) }) {
			reads = append(reads, t.Name)
		}
	}
	return summary + listed("; reads ", reads, ", ") + listed("; derives ", derives, ", ")
}

// listed joins items after a prefix, or is empty if there are none.
func listed(prefix string, items []string, separator string) string {
	if len(items) == 0 {
		return ""
	}
	return prefix + strings.Join(items, separator)
}
