package testnetcmd

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/config"
	"github.com/treeline-net/treeline/node/config/spelling"
	"github.com/treeline-net/treeline/testnet/sim"
	"github.com/treeline-net/treeline/testnet/sim/report"
	"github.com/treeline-net/treeline/testnet/sim/scenario"
)

type simFlags struct {
	sites, fullNodes      int
	seed                  uint64
	duration              time.Duration
	scale                 float64
	policies              []string
	links, sweep, plot    string
	asJSON, asCSV, source bool
}

// SimCommand returns "treeline sim".
func SimCommand() *cobra.Command {
	var f simFlags
	cmd := &cobra.Command{
		Use:   "sim SCENARIO",
		Short: "Simulate a cluster, and compare its cost with the alternatives",
		Long: `Sim runs a node's own code for every site of a scenario, in one process and in
simulated time. It checks every answer against the traffic that passed, and counts
what other policies would send on the same work. For a scenario of rules, it
compares the ways to place them, on each kind of link. The same seed prints the
same bytes.

SCENARIO is a YAML file, or one of ` + strings.Join(scenario.Builtins(), ", ") + ".",
		Example: `  treeline sim backbone
  treeline sim churn --sites 1000 --policies treeline --json
  treeline sim volatile --sweep tolerance=0.25,1,4 --plot cost.svg
  treeline sim selective --links backbone --sweep share=0.1,1,10
  treeline sim churn --print > mine.yaml`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return fmt.Errorf("sim takes one scenario: a YAML file, or one of %s", strings.Join(scenario.Builtins(), ", "))
			}
			if f.source {
				return printBuiltin(cmd, args[0])
			}
			s, err := cli.Interruptibly(cmd.Context(), func() (*scenario.Scenario, error) { return f.load(cmd, args[0]) })
			if err != nil {
				return err
			}
			results, err := f.run(cmd, s)
			if errors.Is(err, context.Canceled) {
				return errors.New("interrupted before the simulation ended")
			} else if err != nil {
				return err
			}
			return f.finish(cmd, results)
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&f.sites, "sites", 0, "the number of sites, in place of the scenario's")
	flags.IntVar(&f.fullNodes, "full-nodes", 0, "how many of the sites gossip, while the others dial out (default: all)")
	flags.Uint64Var(&f.seed, "seed", 1, "the seed of the workload, the links and the faults")
	config.DurationVar(flags, &f.duration, "duration", 0, "the simulated time, in place of the scenario's")
	flags.Float64Var(&f.scale, "scale", 1, "multiply the duration, the window and the times of the faults")
	flags.StringVar(&f.links, "links", "",
		"the kind of link, in place of the scenario's: datacentre, backbone, internet, 4g or 3g")
	flags.StringSliceVar(&f.policies, "policies", nil,
		"run only some of "+strings.Join(sim.Policies(), ",")+"; for rules, distributed,central")
	flags.StringVar(&f.sweep, "sweep", "", "run once for each value of tolerance (a multiple), flows, "+
		"share (a percentage), sites or seed: `KNOB=1,2,4` or KNOB=1..20")
	flags.StringVar(&f.plot, "plot", "", "also draw the costs in this SVG `FILE`")
	flags.BoolVar(&f.asJSON, "json", false, "print a JSON line for each run")
	flags.BoolVar(&f.asCSV, "csv", false, "print a CSV row for each run and policy")
	flags.BoolVar(&f.source, "print", false, "print a built-in scenario's file, to start your own from")
	cmd.MarkFlagsMutuallyExclusive("json", "csv", "print")
	return cmd
}

func printBuiltin(cmd *cobra.Command, name string) error {
	text, ok := scenario.Builtin(name)
	if !ok {
		return fmt.Errorf("%s is no built-in scenario; choose from %s", name, strings.Join(scenario.Builtins(), ", "))
	}
	_, err := cmd.OutOrStdout().Write(text)
	return err
}

// load reads the scenario, and lays the flags over it.
func (f *simFlags) load(cmd *cobra.Command, name string) (*scenario.Scenario, error) {
	s, err := scenario.Load(name)
	if err != nil {
		return nil, err
	}
	if folder, err := os.Stat(filepath.Dir(f.plot)); err != nil || !folder.IsDir() {
		return nil, fmt.Errorf("%s is no folder; make it, or give --plot another file", filepath.Dir(f.plot))
	}
	if f.plot != "" && s.HasRules() {
		return nil, errors.New("--plot draws the costs of metrics, and this scenario has rules; use --csv")
	}
	if valid := 0 < f.scale && f.scale <= 1000; !valid {
		return nil, fmt.Errorf("--scale is %g; give a factor over 0 and up to 1000, like 0.5", f.scale)
	}
	s.ScaleTime(f.scale)
	if cmd.Flags().Changed("sites") {
		s.Sites = f.sites
	}
	if cmd.Flags().Changed("full-nodes") {
		s.FullNodes = f.fullNodes
	}
	if cmd.Flags().Changed("duration") {
		s.Duration = scenario.Duration(f.duration)
	}
	if f.links != "" {
		s.Links = scenario.Link{Preset: strings.ToLower(f.links)}
	}
	if f.policies != nil {
		s.Policies = nil
	}
	for _, typed := range f.policies {
		policy := spelling.Tidy(typed)
		if !slices.Contains(sim.PoliciesOf(s), policy) {
			return nil, fmt.Errorf("unknown policy %q; choose from %s", typed, strings.Join(sim.PoliciesOf(s), ", "))
		}
		s.Policies = append(s.Policies, policy)
	}
	if err := s.Recheck(); err != nil {
		return nil, fmt.Errorf("with these flags, %w", err)
	}
	return s, nil
}

// run does the one run, or those of the sweep.
func (f *simFlags) run(cmd *cobra.Command, s *scenario.Scenario) ([]*sim.Result, error) {
	trials, err := sim.Trials(s, f.seed, f.sweep)
	if err != nil {
		return nil, err
	}
	bar := show.NewShareBar(cmd.ErrOrStderr(), s.Name)
	defer bar.Clear()
	return sim.RunAll(cmd.Context(), trials, bar.Set)
}

func (f *simFlags) finish(cmd *cobra.Command, results []*sim.Result) error {
	var err error
	switch out := cmd.OutOrStdout(); {
	case f.asCSV:
		err = report.CSV(out, results)
	case f.asJSON:
		for _, r := range results {
			err = cmp.Or(err, show.JSON(out, r))
		}
	case results[0].Placements != nil:
		err = printPlacements(out, results)
	default:
		err = printSim(out, results)
	}
	if err == nil && f.plot != "" {
		var svg bytes.Buffer
		err = report.Plot(&svg, results)
		if err == nil {
			err = os.WriteFile(f.plot, svg.Bytes(), 0o644)
		}
	}
	for _, r := range results {
		err = cmp.Or(err, r.Broken())
	}
	return err
}
