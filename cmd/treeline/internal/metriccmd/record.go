package metriccmd

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/treeline-net/treeline/api"
	"github.com/treeline-net/treeline/api/treelinev1"
	"github.com/treeline-net/treeline/cmd/treeline/internal/cli"
	"github.com/treeline-net/treeline/cmd/treeline/internal/show"
	"github.com/treeline-net/treeline/node/metric"
)

// RecordCommand returns "treeline record".
func RecordCommand() *cobra.Command {
	var flags cli.ClientFlags
	cmd := &cobra.Command{
		Use:   "record METRIC [[KEY] NUMBER...]",
		Short: "Feed an application's numbers into a metric",
		Long: `Record counts numbers at the site of the node that it asks, in the second in which
they arrive. The metric's YAML file must say "input: record".

A point is a key, if the metric has one, and then a number for each of its
values. With no point among the arguments, record reads one from each line of
standard input, and sends them as they come. It reports a line that is wrong,
goes on, and fails at the end.`,
		Example: `  treeline record checkout_time 12.5
  treeline record bytes_by_page /index.html 5120
  tail -F access.log | awk '{print $7, $10; fflush()}' | treeline record bytes_by_page`,
		ValidArgsFunction: cli.CompleteMetric,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New(`name a metric, as in "treeline record checkout_time 12.5"; ` +
					`"treeline metric list" shows them`)
			}
			client, err := flags.Dial()
			if err != nil {
				return err
			}
			defer client.Close()
			r := recorder{cmd: cmd, client: client, metric: args[0]}
			if err := r.run(args[1:]); err != nil && r.total.Points > 0 {
				return fmt.Errorf("stopped after %s: %w", show.Counted(r.total.Points, "point"), err)
			} else if err != nil {
				return err
			}
			return r.finish(flags.AsJSON)
		},
	}
	flags.Register(cmd, "print the site and the count of points as JSON")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
			if _, notNumber := strconv.ParseFloat(unknown.GetSpecifiedShortnames(), 64); notNumber == nil {
				return fmt.Errorf("-%s is negative; record numbers from 0 up", unknown.GetSpecifiedShortnames())
			}
		}
		return cmd.Root().FlagErrorFunc()(cmd, err)
	})
	return cmd
}

type recorder struct {
	cmd     *cobra.Command
	client  *api.Client
	metric  string
	total   treelinev1.RecordResponse
	skipped int
}

func (r *recorder) run(words []string) error {
	// With no points, this shows whether the metric takes any before input is read.
	if err := r.send(nil); err != nil {
		return err
	}
	request := &treelinev1.ShowRequest{Name: r.metric}
	shown, err := cli.CallInTime(r.cmd.Context(), r.client, (*api.Client).ShowMetric, request)
	if err != nil {
		return err
	}
	m, err := metric.Compile(shown.GetSpec())
	if err != nil {
		return err
	}
	if len(words) == 0 {
		return r.readInput(m)
	}
	point, err := m.ParsePoint(strings.Join(words, " "))
	if err != nil {
		return err
	}
	return r.send([]*treelinev1.Point{point})
}

func (r *recorder) readInput(m *metric.Metric) error {
	input, err := cli.OpenInput(r.cmd, "-")
	if err != nil {
		return err
	}
	defer input.Close()
	return cli.UnlessInterrupted(r.cmd.Context(), m.ReadPoints(input, r.send, func(err error) {
		r.skipped++
		show.Warn(r.cmd.ErrOrStderr(), "%v", err)
	}))
}

func (r *recorder) send(points []*treelinev1.Point) error {
	request := &treelinev1.RecordRequest{Metric: r.metric, Points: points}
	response, err := cli.CallInTime(r.cmd.Context(), r.client, (*api.Client).Record, request)
	if err == nil {
		r.total.Site, r.total.Points = response.GetSite(), r.total.Points+response.GetPoints()
	}
	return err
}

func (r *recorder) finish(asJSON bool) (err error) {
	if asJSON {
		err = show.JSON(r.cmd.OutOrStdout(), api.JSON(&r.total))
	} else {
		err = show.Printf(r.cmd.OutOrStdout(), "recorded %s at %s\n", show.Counted(r.total.Points, "point"), r.total.Site)
	}
	if err == nil && r.skipped > 0 {
		return fmt.Errorf("%s could not be recorded; correct and send only those", show.Counted(r.skipped, "line"))
	}
	return err
}
