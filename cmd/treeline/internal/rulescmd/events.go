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
	"github.com/treeline-net/treeline/node/config/units"
	"github.com/treeline-net/treeline/node/rules/catalog"
)

// EventsCommand is "treeline events".
func EventsCommand() *cobra.Command {
	var flags cli.ClientFlags
	request := &treelinev1.PastEventsRequest{}
	cmd := &cobra.Command{
		Use:   "events [RULES]",
		Short: "Print the events that rules derived in a past period",
		Long: `Events prints what one file of rules derived in a period, or what all did, at a
zone and beneath it. The cluster keeps events through restarts, within a limit.
It also prints the stretches in which matches may have been missed. With --json,
those lines have "gap" in place of "type". "treeline rules watch" follows new events.`,
		Example: `  treeline events
  treeline events default --since 12h --zone jp --type SiteCongested,Flood
  treeline events --since 7d --until 6d --json | jq -c 'select(.type)'`,
		Args: oneFileOrAll,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			request.Rules = strings.Join(args, "")
			request.Since, request.Until, err = units.Localize(request.GetSince(), request.GetUntil(), time.Now())
			if err != nil {
				return err
			}
			return printPastEvents(cmd, &flags, request)
		},
	}
	cli.ZoneFlag(cmd, &request.Zone)
	cmd.Flags().StringSliceVar(&request.Types, "type", nil, "print only events of these `types`")
	cmd.Flags().StringVar(&request.Since, "since", "",
		"begin at this `time`, like 21:07, 12h or 7d (default an hour before the end)")
	cmd.Flags().StringVar(&request.Until, "until", "", "end at this `time` (default now)")
	cmd.Flags().Uint32VarP(&request.Limit, "limit", "n", 0,
		"stop at the second that has this `number` of the latest events, up to 10000 (default 1000)")
	flags.Register(cmd, "print a line of JSON for each event")
	return cmd
}

func printPastEvents(cmd *cobra.Command, flags *cli.ClientFlags, request *treelinev1.PastEventsRequest) error {
	past, err := cli.Ask(cmd, flags, (*api.Client).PastEvents, request)
	if err != nil {
		return err
	}
	var events, leftOut uint64
	for _, tick := range past.GetTicks() {
		events += uint64(len(tick.GetEvents()))
		leftOut += tick.GetLeftOut()
		if err := printPastTick(cmd, tick, flags.AsJSON); err != nil {
			return fmt.Errorf("cannot print the events: %w", err)
		}
	}
	notes := cmd.ErrOrStderr()
	if past.GetMore() && len(past.GetTicks()) > 0 {
		before := past.GetTicks()[0].GetTime().AsTime().Add(-time.Second).Format(time.RFC3339)
		show.Warn(notes, "the period has more; ask again with --until %s", before)
	} else if events == 0 {
		since, until := show.Time(past.GetSince()), show.Time(past.GetUntil())
		fmt.Fprintf(notes, "No such events are kept from %s to %s.\n", since, until)
	}
	if leftOut > 0 {
		show.Warn(notes, "those seconds had %s more, of any type, than could be kept", show.Counted(leftOut, "event"))
	}
	if len(past.GetUnheard()) > 0 {
		show.Warn(notes, "%s could not be asked, and may keep more", strings.Join(past.GetUnheard(), " and "))
	}
	return nil
}

func printPastTick(cmd *cobra.Command, tick *treelinev1.EventTick, asJSON bool) error {
	if tick.GetGap() != nil {
		return printGap(cmd, tick, asJSON)
	}
	for _, m := range tick.GetEvents() {
		if err := printEvent(cmd.OutOrStdout(), catalog.Decode(m), asJSON); err != nil {
			return err
		}
	}
	return nil
}
