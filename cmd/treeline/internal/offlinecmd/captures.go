package offlinecmd

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/node/offline"
)

// readsCaptures gives cmd the arguments and flags that analyze and sessions share.
func readsCaptures(cmd *cobra.Command, options *offline.Options) {
	cmd.Args = func(cmd *cobra.Command, paths []string) error {
		if len(paths) == 0 {
			const form = "no capture given; name a pcap or pcapng file, or - for standard input; see %s --help"
			return fmt.Errorf(form, cmd.CommandPath())
		}
		return cli.CheckCaptureFlags(options)
	}
	cli.CaptureFlags(cmd, options)
}

// captureTime converts Unix nanoseconds.
func captureTime(nanoseconds int64) time.Time { return time.Unix(0, nanoseconds).UTC() }
