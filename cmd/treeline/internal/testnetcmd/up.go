package testnetcmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/control"
	"github.com/treeline-net/treeline/testnet/demo"
)

// testnetPort puts the first node where the client commands look by default.
const testnetPort = 7400

func upCommand() *cobra.Command {
	var calm demo.Calm
	var settings testnet.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run nodes with generated traffic, until interrupted",
		Long: `Up starts a node process for each site, on loopback, and feeds each with
generated traffic. It prints the nodes once all have joined, and runs until it
is interrupted or a node ends by itself. It leaves no process or file behind.

Meanwhile the other testnet commands can kill, freeze, delay and cut its nodes.`,
		Example: `  treeline testnet up
  treeline testnet up --sites 20 --zones 4 --window 30s
  treeline testnet up --port 0 --json`,
		Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if settings.Port < 0 || settings.Port > math.MaxUint16-2 {
				return fmt.Errorf("bad --port %d; give from 1 to %d, or 0 for any", settings.Port, math.MaxUint16-2)
			}
			if !cmd.Flags().Changed("zones") {
				calm.Zones = min(calm.Zones, calm.Sites)
			}
			settings.Start = time.Now().Truncate(time.Second)
			settings.Sites, err = calm.Plan(settings.Start)
			if err != nil {
				return err
			}
			cluster, err := testnet.Up(cmd.Context(), settings)
			if err != nil {
				return cli.UnlessInterrupted(cmd.Context(), err)
			}
			defer cluster.Close()
			return serveTestnet(cmd, cluster, asJSON)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&calm.Sites, "sites", 6, "how many sites to run")
	flags.IntVar(&calm.Zones, "zones", 2, "how many zones to deal them out to")
	flags.Float64Var(&calm.Flows, "rate", 1000, "new `flows` a second at each site")
	flags.Uint64Var(&calm.Seed, "seed", 1, "the seed of the traffic")
	config.DurationVar(flags, &settings.Window, "window", demo.Window, "how far back the built-in metrics count")
	flags.IntVar(&settings.Port, "port", testnetPort,
		"the first node's gRPC port, with gossip and HTTP on the next two; 0 is any")
	flags.BoolVar(&asJSON, "json", false, "print the nodes as one JSON object")
	return cmd
}

// serveTestnet prints the nodes, and takes faults until the testnet ends.
func serveTestnet(cmd *cobra.Command, cluster *testnet.Cluster, asJSON bool) error {
	nodes, port := cluster.Nodes(), control.Port(cluster)
	server, err := control.Listen(port)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	if server != nil {
		go server.Serve(ctx, cluster)
	}
	if err := printNodes(cmd.OutOrStdout(), port, nodes, asJSON); err != nil {
		return err
	}
	if !asJSON {
		if err := printHints(cmd.OutOrStdout(), port, nodes, server != nil); err != nil {
			return err
		}
	}
	return cli.UnlessInterrupted(ctx, cluster.Wait(ctx))
}

func printHints(w io.Writer, port int, nodes []testnet.Node, takesFaults bool) error {
	ask, which, fault, last := "", "", "", nodes[len(nodes)-1].Site
	if port != testnetPort {
		ask, which = " --node "+nodes[0].Listen, fmt.Sprint(" --port ", port)
	}
	if takesFaults {
		fault = fmt.Sprintf("  treeline testnet freeze %s%s\n", last, which)
	}
	return show.Printf(w, `
The web page is at %[4]s
Ctrl-C stops them all. Meanwhile, try in another terminal:
  treeline query traffic%[1]s
  treeline tree top_dst%[1]s
  treeline status --site %[2]s%[1]s
  treeline top%[1]s
%[3]s`, ask, last, fault, nodes[0].Page())
}
