package testnetcmd

import (
	"cmp"
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config"
	"github.com/treeline-net/treeline/testnet/demo"
)

// DemoCommand returns "treeline demo".
func DemoCommand() *cobra.Command {
	var settings demo.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Watch 12 sites on the evening of a festival",
		Long: `Demo runs 12 node processes in 3 regions on this machine, with generated traffic.
Within 45 s three base stations turn congested and then their site, a heavy
hitter appears that is in no site's own top ten, and a flood that no site sees
whole is found and explained. Each range stands beside the exact value, which
only the generator knows, and the bytes sent beside what central collection
would send.

It runs until q or Ctrl-C, or for --duration. It fails if any exact value was
outside its range, or if none was checked. Without a terminal it prints plain lines.`,
		Example: `  treeline demo
  treeline demo --duration 60s | tee demo.log
  treeline demo --duration 45s --json | tail -1 | jq .bytes`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, out := cmd.Context(), cmd.OutOrStdout()
			switch {
			case asJSON:
				return demo.Run(ctx, settings, func(s *demo.Scene) error { return show.JSON(out, newSceneJSON(s)) })
			case show.IsTerminal(out):
				return showDemo(ctx, out, settings)
			}
			log := demoLog{w: out}
			err := demo.Run(ctx, settings, log.add)
			return cmp.Or(err, log.end())
		},
	}
	config.DurationVar(cmd.Flags(), &settings.Duration, "duration", 0, "how long to run; 0 is until interrupted")
	cmd.Flags().Uint64Var(&settings.Seed, "seed", 1, "the seed of the traffic")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print a line of JSON each second")
	return cmd
}

// showDemo leaves the last scene on the terminal, since the live view vanishes.
func showDemo(ctx context.Context, w io.Writer, settings demo.Config) error {
	var last *demo.Scene
	starting := func(int, int) string {
		return demoTitle + "\n" + show.Faint.Render("Starting a node process for each site.")
	}
	err := show.Live(ctx, w, starting, func(ctx context.Context, show func(show.Page)) error {
		return demo.Run(ctx, settings, func(s *demo.Scene) error {
			last = s
			show(func(width, height int) string { return demoPage(s, width, height) })
			return nil
		})
	})
	if last == nil {
		return err
	}
	return cmp.Or(err, show.Printf(w, "%s", demoSummary(last)))
}
