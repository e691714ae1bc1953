package securitycmd

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/mask"
)

// MaskCommand returns "treeline mask".
func MaskCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mask",
		Short: "Hide the last bits of every address that the cluster stores or sends",
		Long: `Mask manages the cluster's one mask, through any node. It covers the keys of all
metrics, kept flows, the answers to questions, and the events of rules. A change
needs no restart, and survives one.`,
	}
	set := privacyCommand("set IPV4_BITS[,IPV6_BITS]", "Set the mask, and rewrite the kept flows under it, for good",
		func(cmd *cobra.Command, flags *cli.ClientFlags, args []string) error {
			if len(args) == 0 {
				return errors.New("give the bits to keep of IPv4 and of IPv6, like 24,48")
			}
			return setMask(cmd, flags, strings.Join(args, " "))
		})
	set.Args, set.Example = cobra.ArbitraryArgs, "  treeline mask set 24,48"
	lift := privacyCommand("lift", "Have whole addresses from now on",
		func(cmd *cobra.Command, flags *cli.ClientFlags, _ []string) error {
			return setMask(cmd, flags, mask.None.String())
		})
	return cli.Group(cmd, set, lift, showCommand("Print the mask, and the metrics and rules that are finer", maskText))
}

func setMask(cmd *cobra.Command, flags *cli.ClientFlags, typed string) error {
	if _, err := mask.Parse(typed); err != nil {
		return err
	}
	request := &treelinev1.SetMaskRequest{Mask: typed}
	return cli.AskAndPrint(cmd, flags, (*api.Client).SetMask, request, reporter(cmd, maskText))
}

// KeepCommand returns "treeline keep".
func KeepCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "keep",
		Short: "Turn the keeping of flows off or on at every site",
		Long: `Keep says whether the cluster's sites keep their flows, through any node. They do
unless told otherwise. To turn one node off, start it with --keep-mb 0.`,
	}
	var request treelinev1.SetKeepingRequest
	set := func(cmd *cobra.Command, flags *cli.ClientFlags, _ []string) error {
		request.On = cmd.Name() == "on"
		return cli.AskAndPrint(cmd, flags, (*api.Client).SetKeeping, &request, keepingText)
	}
	off := privacyCommand("off", "Keep no more flows, and answer no questions about them", set)
	off.Flags().BoolVar(&request.Delete, "delete", false, "also remove all the flows that the sites have kept")
	on := privacyCommand("on", "Keep flows again", set)
	return cli.Group(cmd, off, on, showCommand("Say whether flows are kept", keepingText))
}

func privacyCommand(use, short string, run func(*cobra.Command, *cli.ClientFlags, []string) error) *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cli.OnlyFlags,
		RunE: func(cmd *cobra.Command, args []string) error { return run(cmd, &flags, args) },
	}
	flags.Register(cmd, "print one JSON object")
	return cmd
}

type describer = func(*treelinev1.PrivacyResponse) string

func showCommand(short string, describe describer) *cobra.Command {
	return privacyCommand("show", short, func(cmd *cobra.Command, flags *cli.ClientFlags, _ []string) error {
		request := &treelinev1.ShowPrivacyRequest{}
		return cli.AskAndPrint(cmd, flags, (*api.Client).ShowPrivacy, request, reporter(cmd, describe))
	})
}

// reporter also prints the warnings.
func reporter(cmd *cobra.Command, describe describer) describer {
	return func(r *treelinev1.PrivacyResponse) string {
		for _, warning := range r.GetWarnings() {
			show.Warn(cmd.ErrOrStderr(), "%s", warning)
		}
		if r.GetUnsure() {
			show.Warn(cmd.ErrOrStderr(), "this node hides all addresses until it has heard from its cluster")
		}
		return describe(r)
	}
}

func maskText(r *treelinev1.PrivacyResponse) string {
	if r.Mask == nil {
		return "The cluster has no mask: it stores and sends whole addresses.\n"
	}
	return fmt.Sprintf("The cluster's mask is %s: no more of an address is stored or leaves a site.\n", r.GetMask())
}

func keepingText(r *treelinev1.PrivacyResponse) string {
	switch {
	case r.GetKeeping():
		return "Sites keep their flows.\n"
	case r.GetDeleted():
		return "Sites keep no flows, and remove those that they have kept.\n"
	}
	return "Sites keep no flows. Those from before cannot be asked, and stay until they expire.\n"
}
