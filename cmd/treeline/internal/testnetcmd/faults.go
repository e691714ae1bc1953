package testnetcmd

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/node/config"
	"github.com/treeline-net/treeline/testnet"
	"github.com/treeline-net/treeline/testnet/control"
)

func faultCommands() []*cobra.Command {
	return []*cobra.Command{
		faultCommand(&control.Request{Action: control.Nodes}, &cobra.Command{
			Short:   "List a running testnet's nodes, and the faults that they are under",
			Example: "  treeline testnet nodes --json",
			Args:    cli.OnlyFlags,
		}),
		faultCommand(&control.Request{Action: control.Kill}, &cobra.Command{
			Short:   "End nodes of a running testnet, as a crash does",
			Long:    "Kill ends nodes with no warning. Their traffic goes on unseen, until a restart.",
			Example: "  treeline testnet kill zone2/site6\n  treeline testnet kill zone2",
		}),
		faultCommand(&control.Request{Action: control.Freeze}, &cobra.Command{
			Short:   "Stop nodes where they are, with their sockets open",
			Long:    "Freeze stops nodes' processes, as a hung machine is stopped, until a thaw.",
			Example: "  treeline testnet freeze zone2/site6",
		}),
		faultCommand(&control.Request{Action: control.Thaw}, &cobra.Command{
			Short:   "Let frozen nodes go on",
			Example: "  treeline testnet thaw zone2/site6\n  treeline testnet thaw /",
		}),
		restartCommand(),
		partitionCommand(),
		timedFaultCommand(control.Delay, "200ms", &cobra.Command{
			Short: "Slow the paths between some nodes and the others",
			Long: `Delay holds up all that nodes send to other nodes, and all that they get from
them, so a round trip takes twice as long as --by. Clients are not delayed.`,
			Example: "  treeline testnet delay zone2/site6 --by 200ms\n  treeline testnet delay zone2/site6 --by 0s",
		}),
		timedFaultCommand(control.Skew, "-3s", &cobra.Command{
			Short:   "Set the clocks of nodes wrong",
			Long:    "Skew sets nodes' clocks ahead of this machine's, or behind it if --by is negative.",
			Example: "  treeline testnet skew zone2/site6 --by 1h\n  treeline testnet skew zone2/site6 --by -3s",
		}),
		faultCommand(&control.Request{Action: control.Heal}, &cobra.Command{
			Short:   "End every partition, delay and skew",
			Long:    "Heal ends every partition, delay and skew. Killed and frozen nodes stay so, until\na restart or a thaw.",
			Example: "  treeline testnet heal",
			Args:    cli.OnlyFlags,
		}),
	}
}

func restartCommand() *cobra.Command {
	request := &control.Request{Action: control.Restart}
	cmd := faultCommand(request, &cobra.Command{
		Short: "Start nodes afresh, at the same or a new address",
		Long: `Restart starts a new process for each site, and first kills any that still runs.
The new node is under the same partitions, delay and skew as the old.`,
		Example: "  treeline testnet restart zone2/site6\n  treeline testnet restart zone2 --new-address",
	})
	cmd.Flags().BoolVar((*bool)(&request.At), "new-address", false, "come back on other ports")
	return cmd
}

func partitionCommand() *cobra.Command {
	request := &control.Request{Action: control.Partition}
	cmd := faultCommand(request, &cobra.Command{
		Short: "Cut some nodes off from the rest",
		Long: `Partition puts the named sites and zones on one side of a cut, and the rest on the
other, until a heal. Cuts add up. Clients still reach every node.

  --cut both   nothing crosses
  --cut out    nothing that the named send reaches the rest
  --cut in     nothing that the rest send reaches the named
  --cut dial   the named gossip and dial, but no node can dial them`,
		Example: `  treeline testnet partition zone2
  treeline testnet partition zone1/site1 zone2/site6 --cut out
  treeline testnet partition zone1/site1 --cut dial`,
	})
	cmd.Flags().StringVar((*string)(&request.Cut), "cut", string(testnet.BothWays),
		"the `kind` of cut: both, out, in or dial")
	return cmd
}

func timedFaultCommand(action control.Action, example string, cmd *cobra.Command) *cobra.Command {
	request := &control.Request{Action: action}
	config.DurationVar(cmd.Flags(), &request.By, "by", 0, fmt.Sprintf("how much, like %s; 0s ends it", example))
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if !cmd.Flags().Changed("by") {
			return fmt.Errorf("say how much, as in \"%s SITE --by %s\"", cmd.CommandPath(), example)
		}
		return nil
	}
	return faultCommand(request, cmd)
}

// faultCommand completes a command that sends a request to a running testnet.
// Unless the command checks its arguments itself, they are sites and zones.
func faultCommand(request *control.Request, cmd *cobra.Command) *cobra.Command {
	port := cmd.Flags().Int("port", testnetPort, "which testnet: the port at which its first node began")
	asJSON := cmd.Flags().Bool("json", false, "print the nodes as one JSON object")
	cmd.Use = string(request.Action)
	if cmd.Args == nil {
		cmd.Use += " SITE|ZONE..."
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		request.Names = names
		nodes, err := control.Send(cmd.Context(), *port, *request)
		if err != nil {
			return err
		}
		return printNodes(cmd.OutOrStdout(), *port, nodes, *asJSON)
	}
	return cmd
}
