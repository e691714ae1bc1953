package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
)

func watchCommand() *cobra.Command {
	var flags questionFlags
	cmd := &cobra.Command{
		Use:   "watch METRIC",
		Short: "Print a metric's answer at every tick",
		Long: `Watch prints the latest answer of a metric, and then one line for each tick,
until it is interrupted. A reader that is slow skips ticks.`,
		Example: `  treeline watch traffic
  treeline watch congested_sites --zone jp
  treeline watch top_dst -n 3 --class bulk
  treeline watch rtt --json | jq -c '[.time, .values.p95_ms.hi]'`,
		Args: oneMetric,
		RunE: func(cmd *cobra.Command, args []string) error {
			return unlessInterrupted(cmd.Context(), printTicks(cmd, &flags.clientFlags, flags.request(cmd, args[0])))
		},
	}
	flags.register(cmd, "print a line of JSON for each tick")
	return cmd
}

func printTicks(cmd *cobra.Command, flags *clientFlags, request *treelinev1.QueryRequest) error {
	client, err := flags.dial()
	if err != nil {
		return err
	}
	defer client.Close()
	// A stream has no deadline, so one call shows first that the node answers.
	first, err := callInTime(cmd.Context(), client, (*api.Client).Query, request)
	if err != nil {
		return err
	}

	silence := time.AfterFunc(oldAge(first), func() {
		warn(cmd.ErrOrStderr(), "no answer from %s for %v; still waiting", flags.address, oldAge(first))
	})
	defer silence.Stop()
	for answer, err := range client.Watch(cmd.Context(), request) {
		if err != nil {
			return err
		}
		silence.Stop() // a reader that holds up the printing is not the node's silence
		if flags.asJSON {
			err = printJSON(cmd.OutOrStdout(), api.JSON(answer))
		} else {
			err = printf(cmd.OutOrStdout(), "%s\n", answerLine(answer, time.Now()))
		}
		if err != nil {
			return fmt.Errorf("cannot print the answer: %w", err)
		}
		silence.Reset(oldAge(first))
	}
	return nil
}
