// Package testnetcmd has the commands that try Treeline on one machine: testnet, demo,
// sim and bench. It owns their flags and output; the folder testnet does the work.
package testnetcmd

import (
	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/testnet"
)

// Command returns "treeline testnet".
func Command() *cobra.Command {
	cmd := &cobra.Command{
		Use:   testnet.SiteCommand[0],
		Short: "Run many node processes on this machine, and rehearse faults",
		Example: `  treeline testnet up --sites 8
  treeline testnet partition zone2
  treeline testnet heal
  treeline testnet replay captures/ --json`,
	}
	site := &cobra.Command{
		Use:    testnet.SiteCommand[1],
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return testnet.RunSite(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	}
	cmd.AddCommand(faultCommands()...)
	return cli.Group(cmd, upCommand(), replayCommand(), site)
}
