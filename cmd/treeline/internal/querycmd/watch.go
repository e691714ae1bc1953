package querycmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
)

// WatchCommand returns "treeline watch".
func WatchCommand() *cobra.Command {
	var flags questionFlags
	cmd := &cobra.Command{
		Use:   "watch METRIC",
		Short: "Print a metric's answer every second",
		Long: `Watch prints the latest answer of a metric, and then one line each second,
until it is interrupted. A reader that is slow skips some.`,
		Example: `  treeline watch traffic
  treeline watch congested_sites --zone jp
  treeline watch top_dst -n 3 --class bulk
  treeline watch rtt --json | jq -c '[.time, .values.p95_ms.hi]'`,
		Args:              cli.OneMetric,
		ValidArgsFunction: cli.CompleteMetric,
		RunE: func(cmd *cobra.Command, args []string) error {
			return cli.UnlessInterrupted(cmd.Context(), printTicks(cmd, &flags.ClientFlags, flags.request(cmd, args[0])))
		},
	}
	flags.register(cmd, "print a line of JSON for each answer")
	return cmd
}

func printTicks(cmd *cobra.Command, flags *cli.ClientFlags, request *treelinev1.QueryRequest) error {
	client, err := flags.Dial()
	if err != nil {
		return err
	}
	defer client.Close()
	// A stream has no deadline, so one call shows first that the node answers.
	first, err := cli.CallInTime(cmd.Context(), client, (*api.Client).Query, request)
	if err != nil {
		return err
	}

	silence := time.AfterFunc(show.OldAge(first), func() {
		show.Warn(cmd.ErrOrStderr(), "no answer from %s for %v; still waiting", flags.Address, show.OldAge(first))
	})
	defer silence.Stop()
	for answer, err := range client.Watch(cmd.Context(), request) {
		if err != nil {
			return err
		}
		silence.Stop() // a reader that holds up the printing is not the node's silence
		if flags.AsJSON {
			err = show.JSON(cmd.OutOrStdout(), api.JSON(answer))
		} else {
			err = show.Printf(cmd.OutOrStdout(), "%s\n", show.AnswerLine(answer, time.Now()))
		}
		if err != nil {
			return fmt.Errorf("cannot print the answer: %w", err)
		}
		silence.Reset(show.OldAge(first))
	}
	return nil
}
