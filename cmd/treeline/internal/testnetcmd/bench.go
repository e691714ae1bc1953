package testnetcmd

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/testnet/bench"
)

// BenchCommand returns "treeline bench".
func BenchCommand() *cobra.Command {
	var config bench.Config
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "bench",
		Short: "Measure this machine's packet speed and memory, beside argus and nfpcapd",
		Long: `Bench makes four captures, and runs analyze and a whole node on each. Where argus
and nfpcapd are installed, it runs them on the usual one too. It prints the CPU
time and peak memory of each, and fails if Treeline's counts are wrong.

  usual    five minutes of a busy site
  small    the same five minutes with a tenth of the sessions
  longer   the small one's load for ten times as long
  flood    SYNs, each from a new address

The captures take about 240 bytes for each of --packets in the temporary folder.`,
		Example: `  treeline bench
  treeline bench --packets 500000 --rounds 1 --json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Step = func(step string) { fmt.Fprintln(cmd.ErrOrStderr(), step) }
			results, err := bench.Run(cmd.Context(), config)
			return reportBench(cmd.OutOrStdout(), results, err, asJSON, printBench)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&config.Packets, "packets", 5_000_000, "about how many packets the large captures have")
	flags.IntVar(&config.Rounds, "rounds", 5, "how often each program runs; times are medians")
	flags.Uint64Var(&config.Seed, "seed", 1, "the seed of the traffic")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	cmd.AddCommand(benchRulesCommand(), benchFloodsCommand())
	return cmd
}

// reportBench takes what a benchmark returned.
func reportBench[R any](w io.Writer, results []R, err error, asJSON bool, asTable func(io.Writer, []R) error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted before the last round")
	case err != nil:
		return err
	case asJSON:
		return show.JSON(w, map[string]any{"results": results})
	}
	return asTable(w, results)
}

func printBench(w io.Writer, results []*bench.Result) error {
	t := show.NewTable("CAPTURE", "PROGRAM", ">PACKETS", ">CPU", ">PACKETS/CPU-S", ">PEAK", ">SPEED/PEER", ">TIME/SMALL")
	for _, r := range results {
		t.Add(r.Capture, r.Program, show.Count(r.Packets), show.ThreeFigures(r.Seconds)+" s",
			figure("%.2f M", show.OrNull(float64(r.Packets)/1e6/r.Seconds, r.Seconds > 0)),
			figure("%.0f MB", r.PeakMB), figure("%.1fx", r.TimesPeer), figure("%.1fx", r.TimesSmall))
	}
	if results[0].TimesPeer == nil {
		return show.Printf(w, "%s\nNo peer is installed. Debian has them in argus-server and nfdump.\n", t)
	}
	return t.Print(w)
}

func figure(format string, value *float64) string {
	if value == nil {
		return show.Absent
	}
	return fmt.Sprintf(format, *value)
}
