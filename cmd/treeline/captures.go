package main

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/flow"
)

// mostFlows keeps the flow table's places within 32 bits.
const mostFlows = 1 << 28

// readsCaptures gives cmd the arguments and flags that analyze and sessions share.
func readsCaptures(cmd *cobra.Command, options *offline.Options) {
	cmd.Args = func(cmd *cobra.Command, paths []string) error {
		if len(paths) == 0 {
			return fmt.Errorf("no capture given; name a pcap or pcapng file, or - for standard input; see %s --help", cmd.CommandPath())
		}
		return checkCaptureFlags(options)
	}
	captureFlags(cmd, options)
}

func captureFlags(cmd *cobra.Command, options *offline.Options) {
	cmd.Flags().BoolVar(&options.KeepDuplicates, "keep-duplicates", false, "count the copies that a mirror port makes")
	cmd.Flags().IntVar(&options.MaxFlows, "max-flows", flow.DefaultLimit, "the most flows to follow at once, at about 300 bytes each")
}

func checkCaptureFlags(options *offline.Options) error {
	if options.MaxFlows < 1 || options.MaxFlows > mostFlows {
		return fmt.Errorf("--max-flows is %d; give a number from 1 to %d", options.MaxFlows, mostFlows)
	}
	return nil
}

func printInputWarnings(w io.Writer, input *offline.Input) {
	for _, line := range input.Warnings {
		warn(w, "%s", line)
	}
}

// captureTime converts Unix nanoseconds.
func captureTime(nanoseconds int64) time.Time { return time.Unix(0, nanoseconds).UTC() }

// orNull is value if it is known, and else JSON's null.
func orNull[T any](value T, known bool) *T {
	if !known {
		return nil
	}
	return &value
}
