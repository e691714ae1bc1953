package querycmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/sleep"
)

// TopCommand returns "treeline top".
func TopCommand() *cobra.Command {
	var flags cli.ClientFlags
	var zone string
	cmd := &cobra.Command{
		Use:   "top",
		Short: "Show congested sites and areas, heavy hitters and traffic, live",
		Long: `Top shows a zone's traffic, its congested sites with the signs that raised them,
its congested areas and the destinations that fill it, each with its coverage. It
asks again every second, until q or Ctrl-C. Without a terminal it prints plain lines.`,
		Example: `  treeline top
  treeline top --zone jp/chubu
  treeline top | tee evening.log`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return cli.UnlessInterrupted(cmd.Context(), runTop(cmd, &flags, zone))
		},
	}
	flags.Register(cmd, "print a line of JSON each second")
	cli.ZoneFlag(cmd, &zone)
	return cmd
}

func runTop(cmd *cobra.Command, flags *cli.ClientFlags, zone string) error {
	client, err := flags.Dial()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, out := cmd.Context(), cmd.OutOrStdout()
	live, keys := show.IsTerminal(out) && !flags.AsJSON, uint32(defaultKeys)
	if live {
		keys = topKeys
	}
	fetch := func(ctx context.Context) (*overview, error) { return fetchOverview(ctx, client, zone, keys) }
	last, err := fetch(ctx)
	if err != nil {
		return err
	}

	if live {
		return show.Live(ctx, out, last.page(nil), func(ctx context.Context, show func(show.Page)) error {
			// A node that is lost may come back, so the view stays, and says so.
			for nextSecond(ctx) {
				next, err := fetch(ctx)
				if err == nil {
					last = next
				}
				show(last.page(cli.UnlessInterrupted(ctx, err)))
			}
			return nil
		})
	}
	for printed := ""; ; {
		switch tick := show.TickText(last.traffic); {
		case tick == printed && time.Since(last.traffic.GetTime().AsTime()) <= show.OldAfter:
		case flags.AsJSON:
			printed, err = tick, show.JSON(out, last.json())
		default:
			printed, err = tick, show.Printf(out, "%s", last.lines(time.Now()))
		}
		if err != nil || !nextSecond(ctx) {
			return err
		}
		last, err = fetch(ctx)
		if err != nil {
			return err
		}
	}
}

// nextSecond waits for the clock's next second, and reports false if ctx ends first.
func nextSecond(ctx context.Context) bool {
	return sleep.For(ctx, time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}
