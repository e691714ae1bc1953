package main

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/demo"
)

func upCommand() *cobra.Command {
	var calm demo.Calm
	var config testnet.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run nodes with generated traffic, until interrupted",
		Long: `Up starts a node process for each site, on loopback, and feeds each with
generated traffic. It prints the nodes once all have joined, and runs until it
is interrupted or a node ends. It leaves no process behind.`,
		Example: `  treeline testnet up
  treeline testnet up --sites 20 --zones 4 --window 30s
  treeline testnet up --port 0 --json`,
		Args: onlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if config.Port < 0 || config.Port >= math.MaxUint16 {
				return fmt.Errorf("bad --port %d; give from 1 to %d, or 0 for any", config.Port, math.MaxUint16-1)
			}
			if !cmd.Flags().Changed("zones") {
				calm.Zones = min(calm.Zones, calm.Sites)
			}
			config.Start = time.Now().Truncate(time.Second)
			if config.Sites, err = calm.Plan(config.Start); err != nil {
				return err
			}
			cluster, err := testnet.Up(cmd.Context(), config)
			if err != nil {
				return unlessInterrupted(cmd.Context(), err)
			}
			defer cluster.Close()
			if err := printNodes(cmd.OutOrStdout(), cluster.Nodes(), asJSON); err != nil {
				return err
			}
			return unlessInterrupted(cmd.Context(), cluster.Wait(cmd.Context()))
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&calm.Sites, "sites", 6, "how many sites to run")
	flags.IntVar(&calm.Zones, "zones", 2, "how many zones to deal them out to")
	flags.Float64Var(&calm.Flows, "rate", 1000, "new `flows` a second at each site")
	flags.Uint64Var(&calm.Seed, "seed", 1, "the seed of the traffic")
	flags.DurationVar(&config.Window, "window", demo.Window, "the window of the built-in metrics")
	flags.IntVar(&config.Port, "port", 7400, "the first node's gRPC port, with gossip on the next; 0 is any")
	flags.BoolVar(&asJSON, "json", false, "print the nodes as one JSON object")
	return cmd
}

func printNodes(w io.Writer, nodes []testnet.Node, asJSON bool) error {
	type nodeJSON struct {
		Site   string `json:"site"`
		Listen string `json:"listen"`
		Gossip string `json:"gossip"`
		PID    int    `json:"pid"`
	}
	var list []nodeJSON
	t := newTable("SITE", "LISTEN", "GOSSIP", ">PID")
	for _, n := range nodes {
		list = append(list, nodeJSON{string(n.Site), n.Listen, n.Gossip, n.PID})
		t.add(string(n.Site), n.Listen, n.Gossip, strconv.Itoa(n.PID))
	}
	if asJSON {
		return printJSON(w, map[string]any{"nodes": list})
	}
	ask := ""
	if nodes[0].Listen != api.DefaultAddress {
		ask = " --node " + nodes[0].Listen
	}
	return printf(w, `%s
Ctrl-C stops them all. Meanwhile, try in another terminal:
  treeline query traffic%[2]s
  treeline tree top_dst%[2]s
  treeline status --site %[3]s%[2]s
  treeline top%[2]s
`, t, ask, nodes[len(nodes)-1].Site)
}
