package offlinecmd

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/offline"
)

// keepsFlows gives analyze its --keep, around whatever else the command runs.
func keepsFlows(cmd *cobra.Command, options *offline.Options) {
	folder := cmd.Flags().String("keep", "",
		"also store the flows in this `folder`, for \"treeline ask --data\" or a node's --data")
	_ = cmd.MarkFlagDirname("keep") // it has just been added
	typedMask := cmd.Flags().String("mask", "",
		"store only so many `bits` of IPv4 and IPv6 addresses, like 24,48; by default, as the --keep folder has")
	analyze := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		masks := cmd.Flags().Changed("mask")
		if masks && !cmd.Flags().Changed("keep") {
			return errors.New("--mask applies to the flows that are stored, and not to the report; give --keep too")
		}
		if !cmd.Flags().Changed("keep") {
			return analyze(cmd, paths)
		}
		if *folder == "" {
			return errors.New("--keep is empty; name a folder")
		}
		given, err := mask.Parse(*typedMask)
		if masks && err != nil {
			return fmt.Errorf("bad --mask: %w", err)
		}
		flows, err := kept.NewImport(*folder)
		if err != nil {
			return err
		}
		defer flows.Close()
		if masks {
			flows.Mask = given
		}
		options.Keep = flows.Begin
		if err := analyze(cmd, paths); err != nil {
			return fmt.Errorf("%w; no flows were kept", err)
		}
		return flows.Commit()
	}
}
