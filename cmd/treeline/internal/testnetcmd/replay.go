package testnetcmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/aggregate"
	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config"
	"github.com/treeline-net/treeline/node/metric/builtin"
	"github.com/treeline-net/treeline/node/metric/serves"
	"github.com/treeline-net/treeline/testnet"
)

func replayCommand() *cobra.Command {
	var settings testnet.ReplayConfig
	var asJSON, incidents bool
	var servesFile string
	cmd := &cobra.Command{
		Use:   "replay FOLDER",
		Short: "Replay a capture for each site, and print every answer",
		Long: `Replay starts a node process for each capture under FOLDER, and plays them all in
capture time, as fast as they go. It prints every zone's answer for every metric
and second until the windows have drained, and skips stretches without traffic.

FOLDER/jp/chubu/nagaoka.pcap is the site jp/chubu/nagaoka. A capture ends in
.pcap or .pcapng, and may be compressed with gzip, zstd or lz4.

With --incidents it prints the floods and congestion that a live cluster would
have raised instead, once the replay has ended. To explain the floods, the sites
keep their flows in a temporary folder.`,
		Example: `  treeline testnet replay captures/
  treeline testnet replay captures/ --incidents
  treeline testnet replay captures/ --align --json | jq 'select(.metric == "rtt" and .zone == "/")'`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) != 1 {
				return errors.New("replay takes one folder, which holds a capture for each site; " +
					"see treeline testnet replay --help")
			}
			settings.Captures, err = testnet.FindCaptures(args[0])
			if err != nil {
				return err
			}
			if servesFile != "" {
				settings.Serves, err = cli.ReadDefinitions(cmd, []string{servesFile}, serves.Read)
				if err != nil {
					return err
				}
			}
			bar := show.NewProgress(cmd.ErrOrStderr(), "replaying")
			defer bar.Clear()
			if incidents || !show.IsTerminal(cmd.OutOrStdout()) { // there, the answers themselves show progress
				settings.Progress = bar.Set
			}
			settings.Warn = func(text string) {
				bar.Clear()
				show.Warn(cmd.ErrOrStderr(), "%s", text)
			}
			if incidents {
				var all []*treelinev1.Incident
				all, err = testnet.ReplayIncidents(cmd.Context(), settings)
				bar.Clear()
				if err == nil {
					return printIncidents(cmd.OutOrStdout(), all, asJSON)
				}
			} else {
				var text bytes.Buffer
				settings.Answers = func(answers []*aggregate.Answer) error {
					return printReplayed(cmd.OutOrStdout(), &text, answers, asJSON)
				}
				err = testnet.Replay(cmd.Context(), settings)
			}
			if errors.Is(err, context.Canceled) {
				return errors.New("interrupted before the captures ended")
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&settings.Align, "align", false, "shift every capture to begin when the earliest does")
	flags.BoolVar(&settings.Flows, "flows", false, "the captures hold NetFlow, IPFIX or sFlow datagrams")
	flags.BoolVar(&settings.KeepDuplicates, "keep-duplicates", false, "count the copies that a mirror port makes")
	config.DurationVar(flags, &settings.Window, "window", builtin.DefaultWindow,
		"how far back the built-in metrics count")
	flags.StringVar(&servesFile, "serves", "", "a `file` of the prefixes that the sites serve, as serves apply takes")
	flags.BoolVar(&asJSON, "json", false, "print a JSON line for each answer or incident")
	flags.BoolVar(&incidents, "incidents", false, "print the incidents in place of the answers")
	return cmd
}

func printIncidents(w io.Writer, all []*treelinev1.Incident, asJSON bool) error {
	if asJSON {
		for _, i := range all {
			if err := show.JSON(w, api.JSON(i)); err != nil {
				return err
			}
		}
		return nil
	}
	var pages []string
	for _, i := range all {
		i.Link = "" // no page has these flows
		pages = append(pages, show.Incident(i))
	}
	return show.Printf(w, "%s", cmp.Or(strings.Join(pages, "\n"), "No incidents.\n"))
}

func printReplayed(w io.Writer, text *bytes.Buffer, answers []*aggregate.Answer, asJSON bool) error {
	const keysOnALine = 3
	text.Reset()
	for _, answer := range answers {
		if !asJSON {
			a := api.EncodeAnswer(answer, keysOnALine)
			summary := show.AnswerSummary(a, answer.Tick.Time())
			fmt.Fprintf(text, "%s  %-15s  %-12s  %s\n", show.TickText(a), a.GetMetric(), a.GetZone(), summary)
		} else if err := show.JSON(text, api.JSON(api.EncodeAnswer(answer, 0))); err != nil {
			return err
		}
	}
	if asJSON {
		_, err := text.WriteTo(w)
		return err
	}
	return show.Printf(w, "%s", text)
}
