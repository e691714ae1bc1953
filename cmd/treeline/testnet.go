package main

import (
	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/testnet"
)

func testnetCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   testnet.SiteCommand[0],
		Short: "Run many node processes on this machine",
		Example: `  treeline testnet up --sites 8
  treeline testnet replay captures/ --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(upCommand(), replayCommand(), &cobra.Command{
		Use:    testnet.SiteCommand[1],
		Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return testnet.RunSite(cmd.Context(), cmd.InOrStdin(), cmd.OutOrStdout())
		},
	})
	return cmd
}
