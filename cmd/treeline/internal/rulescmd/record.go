package rulescmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

func rulesRecordCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:   "record [EVENT...]",
		Short: "Hand an application's events to the rules of a site",
		Long: `Record hands events to the rules at the site of the node that it asks. Each is a
JSON object with a "type" that an installed file declares. The node gives it the
time at which it arrives.

With no event among the arguments, record reads one from each line of standard
input, and sends them as they come. It reports a line that is wrong, goes on, and
fails at the end.`,
		Example: `  treeline rules record '{"type": "Login", "user": "u17", "ok": false}'
  tail -F logins.jsonl | treeline rules record`,
		RunE: func(cmd *cobra.Command, args []string) error {
			client, err := flags.Dial()
			if err != nil {
				return err
			}
			defer client.Close()
			name, input := "standard input", cmd.InOrStdin()
			if len(args) > 0 {
				name, input = "argument", oneALine(args)
			}
			total, skipped := &treelinev1.RecordEventsResponse{}, 0
			err = catalog.SendLines(cmd.Context(), name, input, func(events []*treelinev1.Event) error {
				request := &treelinev1.RecordEventsRequest{Events: events}
				response, err := cli.CallInTime(cmd.Context(), client, (*api.Client).RecordEvents, request)
				if err == nil {
					total.Site, total.Events = response.GetSite(), total.GetEvents()+response.GetEvents()
				}
				return err
			}, func(err error) {
				skipped++
				show.Warn(cmd.ErrOrStderr(), "%v", err)
			})
			err = cli.UnlessInterrupted(cmd.Context(), err)
			recorded := show.Counted(total.GetEvents(), "event")
			switch {
			case err != nil && total.GetEvents() > 0:
				return fmt.Errorf("stopped after %s: %w", recorded, err)
			case err != nil:
				return err
			case flags.AsJSON:
				err = show.JSON(cmd.OutOrStdout(), api.JSON(total))
			default:
				err = show.Printf(cmd.OutOrStdout(), "recorded %s at %s\n", recorded, total.GetSite())
			}
			if err == nil && skipped > 0 {
				return fmt.Errorf("%s could not be recorded; correct and send only those", show.Counted(skipped, "event"))
			}
			return err
		},
	}
	flags.Register(cmd, "print the site and the count of events as JSON")
	return cmd
}

func oneALine(args []string) io.Reader {
	var lines strings.Builder
	for _, arg := range args {
		lines.WriteString(strings.ReplaceAll(arg, "\n", " ") + "\n")
	}
	return strings.NewReader(lines.String())
}
