package rulescmd

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// eventSilence outlasts a failover. A healthy watch has a message each second.
const eventSilence = 10 * time.Second

func rulesWatchCommand() *cobra.Command {
	var flags cli.ClientFlags
	request := &treelinev1.WatchEventsRequest{}
	cmd := &cobra.Command{
		Use:   "watch [RULES]",
		Short: "Print the events that the cluster's rules derive",
		Long: `Watch prints the events that one file of rules derives, or that all do, at a zone
and beneath it, until it is interrupted. It also says when a stretch begins in
which matches may be missed, and when that ends. With --json, those lines have
"gap" in place of "type".`,
		Example: `  treeline rules watch --recent
  treeline rules watch default --zone jp --type SiteCongested,Flood
  treeline rules watch --json | jq -c 'select(.type)'`,
		Args: oneFileOrAll,
		RunE: func(cmd *cobra.Command, args []string) error {
			request.Rules = strings.Join(args, "")
			return cli.UnlessInterrupted(cmd.Context(), printEventTicks(cmd, &flags, request))
		},
	}
	cli.ZoneFlag(cmd, &request.Zone)
	cmd.Flags().StringSliceVar(&request.Types, "type", nil, "print only events of these `types`")
	cmd.Flags().BoolVar(&request.Recent, "recent", false,
		"begin with the events of the last hour that the cluster still has")
	flags.Register(cmd, "print a line of JSON for each event")
	return cmd
}

func printEventTicks(cmd *cobra.Command, flags *cli.ClientFlags, request *treelinev1.WatchEventsRequest) error {
	client, err := flags.Dial()
	if err != nil {
		return err
	}
	defer client.Close()
	// A stream has no deadline, so one call shows first that the node answers.
	_, err = cli.CallInTime(cmd.Context(), client, (*api.Client).ListRules, &treelinev1.ListRulesRequest{})
	if err != nil {
		return err
	}
	silence := time.AfterFunc(eventSilence, func() {
		const form = "no tick from %s for %v, so events may be missed; still waiting"
		show.Warn(cmd.ErrOrStderr(), form, flags.Address, eventSilence)
	})
	defer silence.Stop()
	told := map[string]time.Time{} // by file, when the last gap that it told of began
	for tick, err := range client.WatchEvents(cmd.Context(), request) {
		if err != nil {
			return err
		}
		silence.Stop()
		if gap := tick.GetGap(); gap != nil && (gap.Through != nil || !gap.GetAfter().AsTime().Equal(told[tick.GetRules()])) {
			told[tick.GetRules()], err = gap.GetAfter().AsTime(), printGap(cmd, tick, flags.AsJSON)
		}
		for _, m := range tick.GetEvents() {
			if err == nil {
				err = printEvent(cmd.OutOrStdout(), catalog.Decode(m), flags.AsJSON)
			}
		}
		if err != nil {
			return fmt.Errorf("cannot print the events: %w", err)
		}
		silence.Reset(eventSilence)
	}
	return nil
}

func printGap(cmd *cobra.Command, tick *treelinev1.EventTick, asJSON bool) error {
	gap, out := tick.GetGap(), cmd.OutOrStdout()
	after := show.Time(gap.GetAfter())
	switch {
	case asJSON:
		return show.JSON(out, map[string]any{"gap": api.JSON(gap), "rules": tick.GetRules()})
	case gap.Through == nil:
		label := show.Caution.Render("gap:")
		return show.Printf(out, "%s %s may miss matches from %s on: %s\n", label, tick.GetRules(), after, gap.GetCause())
	}
	return show.Printf(out, "%s %s may have missed matches from %s to %s: %s\n",
		show.Caution.Render("gap:"), tick.GetRules(), after, show.Time(gap.GetThrough()), gap.GetCause())
}
