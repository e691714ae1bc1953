// Package offlinecmd has the commands that need no node: analyze, sessions and doctor.
// It owns their flags and output; node/offline does the work.
package offlinecmd

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config/mask"
	"github.com/treeline-net/treeline/node/history/kept"
	"github.com/treeline-net/treeline/node/input/netflow"
	"github.com/treeline-net/treeline/node/offline"
)

type analyzeFlags struct {
	options               offline.Options
	judging               cli.JudgingFlags
	rates                 netflow.Rates
	keep, mask            string
	flows, asJSON, asHTML bool
}

// AnalyzeCommand returns "treeline analyze".
func AnalyzeCommand() *cobra.Command {
	var f analyzeFlags
	cmd := &cobra.Command{
		Use:   "analyze FILE...",
		Short: "Sum up a capture: traffic, top talkers, and congestion by the minute",
		Long: `Analyze reads captures and prints their traffic, their ten largest sources and
destinations, and each minute's congestion signs, state and raised areas. It
needs no node.

A FILE is pcap or pcapng, plain or compressed with gzip, zstd or lz4, and - is
standard input. Several are read as one stream in time order.`,
		Example: `  treeline analyze evening.pcap
  treeline analyze uplink.pcap.gz downlink.pcap.gz
  tcpdump -i eth0 -s 128 -c 1000000 -w - | treeline analyze -
  treeline analyze evening.pcap --html > evening.html
  treeline analyze evening.pcap --keep evening
  treeline analyze evening.pcap --json | jq '.minutes[] | select(.state == "congested")'`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	readsCaptures(cmd, &f.options)
	flags.BoolVar(&f.asJSON, "json", false, "print one JSON object")
	flags.BoolVar(&f.asHTML, "html", false, "print a web page, with plots")
	flags.BoolVar(&f.flows, "flows", false,
		"the captures hold NetFlow, IPFIX or sFlow datagrams; sum up the traffic that those tell of")
	cli.AddSamplingRate(flags, &f.rates)
	flags.StringVar(&f.keep, "keep", "",
		"also store the flows in this `folder`, for \"treeline ask --data\" or a node's --data")
	_ = cmd.MarkFlagDirname("keep") // it has just been added
	flags.StringVar(&f.mask, "mask", "",
		"store only so many `bits` of IPv4 and IPv6 addresses, like 24,48; by default, as the --keep folder has")
	f.judging.Register(flags)
	return cmd
}

func (f *analyzeFlags) run(cmd *cobra.Command, paths []string) (err error) {
	given := cmd.Flags().Changed
	switch {
	case f.asHTML && f.asJSON:
		return errors.New("--html and --json are both given; choose one")
	case given("mask") && !given("keep"):
		return errors.New("--mask applies to the flows that are stored, and not to the report; give --keep too")
	case given("keep") && f.keep == "":
		return errors.New("--keep is empty; name a folder")
	case given("sampling-rate") && !f.flows:
		return errors.New("--sampling-rate is about flow exports; give --flows too")
	}
	f.options.Judging, err = f.judging.Judging()
	if err != nil {
		return err
	}
	if f.keep != "" {
		return f.analyzeAndKeep(cmd, paths)
	}
	return f.analyze(cmd, paths)
}

// analyzeAndKeep stores the flows only if all else has gone well.
func (f *analyzeFlags) analyzeAndKeep(cmd *cobra.Command, paths []string) error {
	masks := cmd.Flags().Changed("mask")
	given, err := mask.Parse(f.mask)
	if masks && err != nil {
		return fmt.Errorf("bad --mask: %w", err)
	}
	flows, err := kept.NewImport(f.keep)
	if err != nil {
		return err
	}
	defer flows.Close()
	if masks {
		flows.Mask = given
	}
	f.options.Keep = flows.Begin
	if err := f.analyze(cmd, paths); err != nil {
		return fmt.Errorf("%w; no flows were kept", err)
	}
	return flows.Commit()
}

// analyze prints a report also if an error has cut it short.
func (f *analyzeFlags) analyze(cmd *cobra.Command, paths []string) error {
	if f.flows {
		return f.analyzeExports(cmd, paths)
	}
	bar := show.NewProgress(cmd.ErrOrStderr(), "reading")
	f.options.Progress = bar.Set
	report, err := offline.Analyze(cmd.Context(), paths, f.options)
	bar.Clear()
	if report == nil {
		return err
	}
	defer cli.PrintInputWarnings(cmd.ErrOrStderr(), &report.Input)
	if f.asHTML {
		return cmp.Or(printReportHTML(cmd.OutOrStdout(), paths, report, err), err)
	}
	if f.asJSON {
		return cmp.Or(show.JSON(cmd.OutOrStdout(), newReportJSON(report)), err)
	}
	return cmp.Or(printReport(cmd.OutOrStdout(), report), err)
}
