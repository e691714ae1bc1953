// Package rulescmd has the command rules: checking, testing and running files of rules
// on this machine, and managing a cluster's through the api client.
package rulescmd

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/rules/event"
)

// Command returns "treeline rules".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rules",
		Short: "Write, test, install and watch rules that derive events from events",
		Long: `Rules find patterns in events, such as a subscriber whose sessions time out three
times in a minute while its site is congested. A file of them looks like this:

  DERIVE Slow(s.client, s.rtt_ms)
  PATTERN Session s
  WHERE s.rtt_ms > 200;`,
	}
	return cli.Group(cmd,
		rulesCheckCommand(), rulesRunCommand(), rulesTestCommand(), rulesExplainCommand(),
		rulesApplyCommand(), rulesListCommand(), rulesShowCommand(), rulesDeleteCommand(),
		rulesRecordCommand(), rulesWatchCommand(),
	)
}

func oneFileOrAll(_ *cobra.Command, args []string) error {
	if len(args) > 1 {
		return errors.New("name one file of rules, or none for all; a zone goes after --zone, and types after --type")
	}
	return nil
}

// printEvent prints an event on one line.
func printEvent(w io.Writer, ev *event.Event, asJSON bool) error {
	if asJSON {
		return show.JSON(w, ev)
	}
	_, err := io.WriteString(w, ev.String()+"\n")
	return err
}
