package testnetcmd

import (
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/testnet/bench/floodbench"
)

func benchFloodsCommand() *cobra.Command {
	config := floodbench.Config{Calm: floodbench.DefaultCalm}
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "floods",
		Short: "Count the generated attacks that are caught, how fast, and the false alarms",
		Long: `Bench floods writes captures of attacks and of innocent surges at four sites, as
packets and as sFlow at 1 in 1,000, and replays them. It sends no such traffic.
The packets take over 1 GB in the temporary folder.

With --fastnetmon it also plays the same sFlow to that program over loopback, at
several settings. That needs a network namespace with nothing else in it.`,
		Example: `  treeline bench floods
  treeline bench floods --scenes carpet,tide --feeds sflow --keep captures
  unshare -rn sh -c 'ip link set lo up && treeline bench floods --fastnetmon'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, feed := range config.Feeds {
				if feed != floodbench.Packets && feed != floodbench.SFlow {
					return fmt.Errorf("unknown feed %.40q; give %s or %s", feed, floodbench.Packets, floodbench.SFlow)
				}
			}
			config.Step = func(step string) { fmt.Fprintln(cmd.ErrOrStderr(), step) }
			results, err := floodbench.Run(cmd.Context(), config)
			return reportBench(cmd.OutOrStdout(), results, err, asJSON, printFloodBench)
		},
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&config.Scenes, "scenes", nil, "play only the scenes of these `names`")
	flags.StringSliceVar(&config.Feeds, "feeds", []string{floodbench.Packets, floodbench.SFlow},
		"the `forms` in which Treeline gets the traffic")
	flags.BoolVar(&config.Fastnetmon, "fastnetmon", false, "try fastnetmon too, which takes over three minutes")
	flags.StringVar(&config.Folder, "keep", "", "leave the captures in this `folder`, for testnet replay")
	flags.Uint64Var(&config.Seed, "seed", 1, "the seed of the traffic")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func printFloodBench(w io.Writer, results []*floodbench.Result) error {
	if len(results) == 0 {
		return nil
	}
	of := func(some, all int) string { return fmt.Sprintf("%d of %d", some, all) }
	headings := []string{"SCENE", "TARGET"}
	sums := show.NewTable("", "PROGRAM", "SETTING", ">CAUGHT", ">NAMED", ">MEDIAN", ">SLOWEST", ">INNOCENT RAISED",
		">FALSE ALARMS")
	for i, r := range results {
		letter := string(rune('A' + i))
		headings = append(headings, ">"+letter)
		sums.Add(letter, r.Program, r.Setting, of(r.Caught, r.Attacks), strconv.Itoa(r.Named),
			figure("%.1f s", r.Median), figure("%.1f s", r.Slowest), of(r.Raised, r.Innocents), strconv.Itoa(r.FalseAlarms))
	}
	scenes := show.NewTable(headings...)
	for i, scene := range results[0].Scenes {
		cells := []string{scene.Scene, "innocent"}
		if scene.Target != nil {
			cells[1] = scene.Target.String()
		}
		for _, r := range results {
			cells = append(cells, outcomeText(&r.Scenes[i]))
		}
		scenes.Add(cells...)
	}
	const legend = "A * marks an attack that had several alarms, or one for another prefix."
	return show.Printf(w, "%s\n%s\n%s\n", sums, scenes, legend)
}

func outcomeText(o *floodbench.Outcome) string {
	switch {
	case o.Target == nil && o.Seconds == nil:
		return "quiet"
	case o.Target == nil:
		return "RAISED"
	case o.Seconds == nil:
		return "MISSED"
	case o.IsNamed():
		return figure("%.1f s", o.Seconds)
	}
	return figure("*%.1f s", o.Seconds)
}
