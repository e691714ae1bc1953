package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/offline"
	"github.com/treeline-net/treeline/node/site/flow"
)

// mostFlows keeps the flow table's places within 32 bits.
const mostFlows = 1 << 28

// CaptureFlags gives cmd the flags of every command that reads captures.
func CaptureFlags(cmd *cobra.Command, options *offline.Options) {
	cmd.Flags().BoolVar(&options.KeepDuplicates, "keep-duplicates", false, "count the copies that a mirror port makes")
	cmd.Flags().IntVar(&options.MaxFlows, "max-flows", flow.DefaultLimit,
		"the most flows to follow at once, at about 400 bytes each")
}

// CheckCaptureFlags says which of them is out of range, or returns nil.
func CheckCaptureFlags(options *offline.Options) error {
	if options.MaxFlows < 1 || options.MaxFlows > mostFlows {
		return fmt.Errorf("--max-flows is %d; give a number from 1 to %d", options.MaxFlows, mostFlows)
	}
	return nil
}

// PrintInputWarnings names whatever makes the results less than the whole truth.
func PrintInputWarnings(w io.Writer, input *offline.Input) {
	for _, line := range input.Warnings {
		show.Warn(w, "%s", line)
	}
}
