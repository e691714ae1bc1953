package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/node/feed"
)

const samplingRateUsage = "with --flows: one packet in `N` is sampled by exporters that state no rate"

// inputFlags choose a node's feed.
type inputFlags struct {
	read, flows           string
	interfaces, exporters []string
	shards                int
	rate                  uint32
}

func (f *inputFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceVar(&f.interfaces, "interface", nil, "capture from the interface of this `name`, on Linux; may be repeated")
	flags.IntVar(&f.shards, "shards", 0, "with --interface: the `number` of cores that follow flows (default: all but one, up to 8)")
	flags.StringVar(&f.read, "read", "", "play a capture `file` at its own pace, shifted to start now; - is standard input")
	flags.StringVar(&f.flows, "flows", "", "take NetFlow, IPFIX and sFlow at this UDP `address`")
	flags.StringSliceVar(&f.exporters, "exporters", nil, "with --flows: the `addresses` or prefixes to accept; needed beyond loopback")
	flags.Uint32Var(&f.rate, "sampling-rate", 0, samplingRateUsage)
}

// open gives a node with no feed an input that has no frames.
func (f *inputFlags) open(cmd *cobra.Command) (*feed.Input, error) {
	given := cmd.Flags().Changed
	switch live, read, flows := given("interface"), given("read"), given("flows"); {
	case read && f.read == "":
		return nil, errors.New("--read is empty; name a capture, or - for standard input")
	case live && read, live && flows, read && flows:
		return nil, errors.New("a site has one feed; give only one of --interface, --read and --flows")
	case !flows && (given("exporters") || given("sampling-rate")):
		return nil, errors.New("--exporters and --sampling-rate are about flow exports; give --flows too")
	case !live && given("shards"):
		return nil, errors.New("--shards is about live capture; give --interface too")
	case live && given("shards"):
		return feed.OpenInterfaces(f.interfaces, f.shards)
	case live:
		return feed.OpenInterfaces(f.interfaces, feed.DefaultShards())
	case flows:
		return feed.OpenExports(f.flows, f.exporters, f.rate)
	case read:
		return feed.OpenLive(cmd.Context(), f.read)
	}
	return &feed.Input{Start: time.Now()}, nil
}
