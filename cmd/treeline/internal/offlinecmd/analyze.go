// Package offlinecmd has the commands that need no node: analyze, sessions and doctor.
// It owns their flags and output; node/offline does the work.
package offlinecmd

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/offline"
)

// AnalyzeCommand returns "treeline analyze".
func AnalyzeCommand() *cobra.Command {
	var options offline.Options
	var judging cli.JudgingFlags
	var asJSON, asHTML bool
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
		RunE: func(cmd *cobra.Command, paths []string) error {
			bar := show.NewProgress(cmd.ErrOrStderr(), "reading")
			options.Progress = bar.Set
			report, err := offline.Analyze(cmd.Context(), paths, options)
			bar.Clear()
			if report == nil {
				return err
			}
			defer cli.PrintInputWarnings(cmd.ErrOrStderr(), &report.Input)
			if asHTML {
				return cmp.Or(printReportHTML(cmd.OutOrStdout(), paths, report, err), err)
			}
			if asJSON {
				return cmp.Or(show.JSON(cmd.OutOrStdout(), newReportJSON(report)), err)
			}
			return cmp.Or(printReport(cmd.OutOrStdout(), report), err)
		},
	}
	readsCaptures(cmd, &options)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.Flags().BoolVar(&asHTML, "html", false, "print a web page, with plots")
	readsExports(cmd, &options, &asJSON, &asHTML)
	keepsFlows(cmd, &options)
	judging.Register(cmd.Flags())
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if asHTML && asJSON {
			return errors.New("--html and --json are both given; choose one")
		}
		options.Judging, err = judging.Judging()
		return err
	}
	return cmd
}

func printReport(w io.Writer, r *offline.Report) error {
	parts := []string{reportTotals(r)}
	if r.IPPackets > 0 {
		sources, destinations := talkerTable("SOURCE", r.TopSrc, r.IPBytes), talkerTable("DESTINATION", r.TopDst, r.IPBytes)
		parts = append(parts, sources, destinations, minuteTable(r.Minutes)+adviceText(r.Minutes))
	}
	if areas := areaTable(r.Minutes); !areas.Empty() {
		parts = append(parts, areas.String())
	}
	return show.Printf(w, "%s", strings.Join(parts, "\n"))
}

func reportTotals(r *offline.Report) string {
	var text strings.Builder
	line := func(label, value string) { fmt.Fprintf(&text, "%s %s\n", show.Bold.Width(13).Render(label), value) }
	if r.Frames > 0 {
		first, last := captureTime(r.First), captureTime(r.Last)
		length := last.Sub(first).Round(time.Millisecond)
		line("Time", fmt.Sprintf("%s to %s (%s)", first.Format(time.RFC3339), last.Format(time.RFC3339), length))
	}
	line("Frames", show.Count(r.Frames))
	line("IP packets", fmt.Sprintf("%s (%s)", show.Count(r.IPPackets), show.Bytes(r.IPBytes)))
	line("TCP sessions", show.Count(r.Sessions)+" opened")
	for _, other := range []struct {
		label string
		count uint64
		fate  string
	}{
		{"Duplicates", r.Duplicates, "dropped; --keep-duplicates counts them"},
		{"Fragments", r.TunnelFragments, "of tunnels, counted with the packets inside"},
		{"Not IP", r.NotIP, "skipped"},
		{"Malformed", r.Malformed, "skipped"},
		{"Bad TCP/UDP", r.BadTransport, "counted as traffic only; the header is damaged or was not captured"},
	} {
		if other.count > 0 {
			line(other.label, show.Count(other.count)+" "+other.fate)
		}
	}
	return text.String()
}

func talkerTable(heading string, top offline.Top, total uint64) string {
	t := show.NewTable(heading, ">BYTES", ">SHARE")
	for _, talker := range top.Talkers {
		size, share := show.Bytes(talker.Bytes.Hi), show.Percent(float64(talker.Bytes.Hi)/float64(total))
		if least := show.Bytes(talker.Bytes.Lo); least != size {
			size, share = least+" to "+size, "up to "+share
		}
		t.Add(talker.Addr.String(), size, share)
	}
	if top.Exact() {
		return t.String()
	}
	return fmt.Sprintf("%sNot exact: there were too many addresses. Any other has at most %s.\n", t, show.Bytes(top.Floor))
}
