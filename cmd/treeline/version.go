package main

import (
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/cluster/store"
	"github.com/treeline-net/treeline/node/history"
)

// A buildInfo is what Go stamped into the binary, and the formats of the files that it reads.
type buildInfo struct {
	Version       string `json:"version"`
	Go            string `json:"go"`
	Platform      string `json:"platform"`
	StoreFormat   int    `json:"store_format"`
	HistoryFormat int    `json:"history_format"`
}

func thisBuild() buildInfo {
	build := buildInfo{"(devel)", runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH, store.Format, history.FileFormat}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		build.Version = info.Main.Version
	}
	return build
}

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, _ []string) error {
			b := thisBuild()
			if asJSON {
				return show.JSON(cmd.OutOrStdout(), b)
			}
			return show.Printf(cmd.OutOrStdout(), "treeline %s, %s, %s, store format %d, history format %d\n",
				b.Version, b.Go, b.Platform, b.StoreFormat, b.HistoryFormat)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}
