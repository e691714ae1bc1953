package testnetcmd

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/testnet/bench/rulebench"
)

func benchRulesCommand() *cobra.Command {
	var config rulebench.Config
	var asJSON bool
	var plot string
	cmd := &cobra.Command{
		Use:   "rules",
		Short: "Measure the rule engine, beside plans without push-down or sharing",
		Long: `Rules runs three benchmarks on generated events in memory, and prints their CPU
time. It fails if a baseline derives other events than the default plan does.

  contexts  a road's rules, against evaluating every rule always
  sharing   30 overlapping context windows, against an operator for each rule
  tolls     two chained rules, in a context that holds half the time`,
		Example: `  treeline bench rules
  treeline bench rules --rounds 1 --json --plot gain.svg`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config.Step = func(step string) { fmt.Fprintln(cmd.ErrOrStderr(), step) }
			results, err := rulebench.Run(cmd.Context(), config)
			if err := reportBench(cmd.OutOrStdout(), results, err, asJSON, printBenchRules); err != nil || plot == "" {
				return err
			}
			var svg bytes.Buffer
			if err := rulebench.Plot(&svg, results); err != nil {
				return err
			}
			return os.WriteFile(plot, svg.Bytes(), 0o644)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&config.Segments, "segments", 50, "how many segments the road has; all workloads grow with it")
	flags.IntVar(&config.Rounds, "rounds", 5, "how often each plan runs; times are medians")
	flags.Uint64Var(&config.Seed, "seed", 1, "the seed of the traffic")
	flags.StringVar(&plot, "plot", "", "draw the gain against the share of time that contexts hold, in this SVG `file`")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func printBenchRules(w io.Writer, results []rulebench.Result) error {
	t := show.NewTable("BENCHMARK", "WORKLOAD", ">TIME HELD", ">REPORTS HELD",
		">EVENTS", ">DERIVED", ">EVENTS/CPU-S", ">BASELINE", ">GAIN")
	for _, r := range results {
		rate := func(seconds *float64) string {
			if seconds == nil || *seconds == 0 {
				return show.Absent
			}
			return show.ThreeFigures(float64(r.Events)/1e6 / *seconds) + " M"
		}
		if r.Headline {
			r.Benchmark += " *"
		}
		t.Add(r.Benchmark, r.Workload, show.Percent(r.TimeShare), show.Percent(r.ReportShare), show.Count(uint64(r.Events)),
			show.Count(r.Derived), rate(&r.Seconds), rate(r.BaselineSeconds), figure("%.1fx", r.Gain))
	}
	return show.Printf(w, "%s\n* is a headline workload. Held is in a context other than the default.\n", t)
}
