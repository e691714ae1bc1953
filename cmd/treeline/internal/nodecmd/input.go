package nodecmd

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/node/config/setting"
	"github.com/treeline-net/treeline/node/input"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/site/meter"
)

// inputFlags choose a node's feed.
type inputFlags struct {
	read, flows           string
	interfaces, exporters []string
	shards                int
	rates                 netflow.Rates
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.interfaces, "interface", nil,
		"capture from the interface of this `name`, on Linux; may be repeated")
	flags.IntVar(&f.shards, "shards", 0,
		"with --interface: the `number` of cores that follow flows (default: all but one, up to 8)")
	flags.StringVar(&f.read, "read", "",
		"play a capture `file` at its own pace, shifted to start now; - is standard input")
	flags.StringVar(&f.flows, "flows", "", "take NetFlow, IPFIX and sFlow at this UDP `address`")
	flags.StringSliceVar(&f.exporters, "exporters", nil,
		"with --flows: the `addresses` or prefixes to accept; needed beyond loopback")
	cli.AddSamplingRate(flags, &f.rates)
}

// agree says why the flags make no one feed, or else fills in their defaults.
func (f *inputFlags) agree(cmd *cobra.Command) error {
	given := cmd.Flags().Changed
	live, read, flows := given("interface"), given("read"), given("flows")
	switch {
	case read && f.read == "":
		return setting.Errorf("read", "--read is empty; name a capture, or - for standard input")
	case live && read, live && flows, read && flows:
		return setting.Errorf(cli.AnyGiven(cmd, "interface", "read"),
			"a site has one feed; give only one of --interface, --read and --flows")
	case !flows && (given("exporters") || given("sampling-rate")):
		return setting.Errorf(cli.AnyGiven(cmd, "exporters", "sampling-rate"),
			"--exporters and --sampling-rate are about flow exports; give --flows too")
	case !live && given("shards"):
		return setting.Errorf("shards", "--shards is about live capture; give --interface too")
	case !given("shards"):
		f.shards = meter.DefaultShards()
	}
	return nil
}

// check finds what it can of open's errors, beside a running node and with no privilege.
func (f *inputFlags) check(cmd *cobra.Command) error {
	if err := f.agree(cmd); err != nil {
		return err
	}
	given := cmd.Flags().Changed
	switch {
	case given("interface"):
		return input.CheckInterfaces(f.interfaces, f.shards)
	case given("flows"):
		return netflow.Check(f.flows, f.exporters)
	case given("read"):
		return input.CheckLive(f.read)
	}
	return nil
}

// open gives a node with no feed an input that leaves its site missing.
func (f *inputFlags) open(cmd *cobra.Command) (*input.Input, error) {
	if err := f.agree(cmd); err != nil {
		return nil, err
	}
	given := cmd.Flags().Changed
	switch {
	case given("interface"):
		return input.OpenInterfaces(f.interfaces, f.shards)
	case given("flows"):
		keep, _ := cmd.Flags().GetBool("keep-duplicates") // which every node has
		return input.OpenExports(f.flows, f.exporters, netflow.Config{Rates: f.rates, KeepCopies: keep})
	case given("read"):
		return input.OpenLive(cmd.Context(), f.read)
	}
	return &input.Input{Start: time.Now()}, nil
}
